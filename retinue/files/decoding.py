"""Bytes to text."""

import re
from pathlib import Path

import chardet
import webencodings

from retinue.errors import BadInput

MAX_FILE_BYTES = 50_000_000


def text_from(data: bytes, name: str, charset: str | None = None) -> str:
    """`charset` is what a web server declared, if anything."""
    if declared := webencodings.lookup(charset or ""):
        text: str = webencodings.decode(data, declared)[0]
    else:
        found = chardet.detect(data, max_bytes=len(data) + 1, encoding_era=chardet.EncodingEra.MODERN_WEB)
        text = data.decode(found["encoding"] or "utf-8", errors="replace")
    if "\0" in text:
        raise BadInput(f"{name} is a binary file, not text.")
    return unix_lines(text)


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path, name: str) -> bytes:
    """A regular file's content. Errors call it by `name`."""
    try:
        if not path.is_file():
            raise BadInput(f"{name} is not a file." if path.exists() else f"{name} does not exist.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadInput(f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB for one file. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from error


def read_text(path: Path, name: str | None = None) -> str:
    name = name or str(path)
    return text_from(read_bytes(path, name), name)


def as_typed(text: str) -> str:
    """A job, agent or item file without what pasting leaves behind: no-break spaces, and a code fence around it all."""
    fenced = re.fullmatch(r"\s*```\w*\n(.*\n)```\s*", text, re.DOTALL)
    return (fenced[1] if fenced else text).replace("\u00a0", " ")
