"""The text of a file or a page, as an agent sees it."""

import json
import os
import pickle
import queue
import re
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cachetools

from retinue.errors import BadInput
from retinue.files.decoding import read_bytes, text_from, unix_lines
from retinue.files.workspace import without_keys
from retinue.processes import IMPORT_ROOT, keyless_environment, module_command

_SECONDS = 60
_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_PDF = re.compile(rb"\W{0,1024}%PDF-\d")
_SMALL = 200_000
_PRINTABLE = bytes([9, 10, 13, *range(32, 256)])
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Document:
    text: str
    links: dict[str, str] = field(default_factory=dict)


def document_from(
    data: bytes, name: str, *, html: bool, url: str | None = None, charset: str | None = None
) -> Document:
    """A file's first bytes say what it is, because names and content types are often wrong."""
    if data.startswith(b"PK\x03\x04") or _PDF.match(data):
        return _EXTRACTORS.extract(data, name, None)
    if data.startswith(_OLD_OFFICE):
        raise BadInput(f"{name} is in an old Office format, or has a password. Save it as docx or xlsx, without one.")
    text = text_from(data, name, charset)
    return _EXTRACTORS.extract(text, name, url) if html else Document(text)


def text_of(path: Path, name: str, *, raw: bool = False) -> str:
    """`raw` leaves HTML as it is."""
    try:
        stat = path.stat()
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from error
    html = path.suffix.lower() in _HTML_SUFFIXES and not raw
    return _text_of(path, name, html, (stat.st_ino, stat.st_ctime_ns, stat.st_mtime_ns, stat.st_size))


def plain_bytes(path: str) -> bytes | None:
    """A small file's text, if it is plain UTF-8. A search can then rule it out at a fraction of `text_of`'s cost."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - Path is slow to build, and this is for each file
            data = file.read(_SMALL)
        text = data.decode("utf-8-sig")
    except (OSError, UnicodeDecodeError):
        return None
    is_plain = len(data) < _SMALL and not data.translate(None, _PRINTABLE) and not _PDF.match(data)
    return unix_lines(text).encode() if is_plain and not path.lower().endswith(_HTML_SUFFIXES) else None


# A long document is read in many pages, and a folder is searched by many agents.
@cachetools.cached(cachetools.LRUCache(50_000_000, getsizeof=lambda text: len(text) + 500), lock=threading.Lock())
def _text_of(path: Path, name: str, html: bool, _version: tuple[int, ...]) -> str:
    return without_keys(document_from(read_bytes(path, name), name, html=html).text)


class _Extractors:
    """A few long-lived processes. One that takes too long is killed, and replaced when it is next needed."""

    def __init__(self) -> None:
        self._idle: queue.LifoQueue[subprocess.Popen[bytes] | None] = queue.LifoQueue()
        for _ in range(max(2, min(os.cpu_count() or 1, 4))):
            self._idle.put(None)

    def extract(self, data: bytes | str, name: str, url: str | None) -> Document:
        process, line = self._idle.get(), b""
        try:
            if process is None or process.poll() is not None:
                command, pipe = module_command("retinue.files.extracting"), subprocess.PIPE
                process = subprocess.Popen(command, cwd=IMPORT_ROOT, env=keyless_environment(), stdin=pipe, stdout=pipe)
            assert process.stdin
            assert process.stdout
            (timer := threading.Timer(_SECONDS, process.kill)).start()
            with suppress(BrokenPipeError):
                pickle.dump((data, url), process.stdin)
                process.stdin.flush()
                line = process.stdout.readline()
            timer.cancel()
        finally:
            self._idle.put(process if line.endswith(b"\n") else None)
        if not line.endswith(b"\n"):
            process.wait()
            raise BadInput(f"{name} could not be turned into text within {_SECONDS} s and 2 GB of memory.")
        answer = json.loads(line)
        if "fault" in answer:
            raise BadInput(f"{name} {answer['fault']}.")
        return Document(**answer)


_EXTRACTORS = _Extractors()
