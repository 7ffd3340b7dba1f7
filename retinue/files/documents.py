"""A file's text, as an agent sees it."""

from functools import lru_cache
from pathlib import Path

from retinue.errors import BadInput
from retinue.files.decoding import read_text
from retinue.files.workspace import without_keys

# A file of this size is read in many pages, and is worth decoding only once.
_LARGE = 200_000


def text_of(path: Path, name: str) -> str:
    try:
        stat = path.stat()
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from error
    if stat.st_size < _LARGE:
        return _extract(path, name)
    return _remembered(path, name, stat.st_mtime_ns, stat.st_size)


def _extract(path: Path, name: str) -> str:
    return without_keys(read_text(path, name))


@lru_cache(maxsize=4)
def _remembered(path: Path, name: str, _modified: int, _size: int) -> str:
    return _extract(path, name)
