"""One spelling for each path or URL."""

import posixpath
import re
import unicodedata
from pathlib import Path
from urllib.parse import unquote

_URL = re.compile(r"(https?://[^/?#]*)([^#]*)", re.IGNORECASE)
# Decoding one of these would give another URL.
_MEANINGFUL_ESCAPE = re.compile("%(2[356BF]|3[BDF])", re.IGNORECASE)


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def source_name(target: str, workspace: Path | None) -> str:
    url = _URL.match(target.strip())
    name = (
        url[1].lower() + unquote(_MEANINGFUL_ESCAPE.sub(_kept, url[2])).removesuffix("/")
        if url
        else posixpath.normpath(target.strip().removeprefix("file://"))
    )
    name = unicodedata.normalize("NFC", name).encode(errors="replace").decode().replace("\0", "")
    return name.removeprefix(f"{workspace}/" if workspace else "")


def _kept(escape: re.Match[str]) -> str:
    return f"%25{escape[1].upper()}"
