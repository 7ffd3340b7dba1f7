"""Turns PDF, docx, xlsx and HTML into text. It runs as a process of its own, because parsers can hang or crash."""

import io
import json
import pickle
import resource
import sys
import zipfile
from contextlib import suppress
from typing import Any

from retinue.errors import BadInput
from retinue.text import one_line

_MEMORY_BYTES = 2 * 2**30
_SCAN = "has no text. It is probably a scan, and needs OCR first"
MAX_TEXT = 20_000_000


def extract(data: bytes | str, url: str | None) -> tuple[str, dict[str, str]]:
    """Text is HTML, and bytes are a PDF or an Office file. Each format's library is imported when it is first met."""
    from retinue.files.html_text import html_text

    if isinstance(data, str):
        return html_text(data, url)
    if not data.startswith(b"PK"):
        return _pdf(data), {}
    parts = zipfile.ZipFile(io.BytesIO(data)).namelist()
    if any(part.startswith("word/") for part in parts):
        import mammoth

        no_images = mammoth.images.img_element(lambda _: {})
        text, _ = html_text(mammoth.convert_to_html(io.BytesIO(data), convert_image=no_images).value, None)
        if not text and any("/media/" in part for part in parts):
            raise BadInput(_SCAN)
        return text, {}
    if any(part.startswith("xl/") for part in parts):
        from retinue.files.spreadsheets import sheets

        tables = (
            f"# Sheet: {name}\n" + "\n".join(map(" | ".join, rows)) for name, rows in sheets(data).items() if rows
        )
        return "\n\n".join(tables), {}
    raise BadInput("is an archive, or a kind of document that cannot be read. PDF, docx, xlsx, HTML and text can")


def _pdf(data: bytes) -> str:
    import pypdfium2

    with pypdfium2.PdfDocument(data) as document:
        pages = []
        for page in document:
            # PDFium marks a hyphen at a line's end with one of these two characters.
            text = page.get_textpage().get_text_range().replace("\ufffe", "-\n").replace("\x02", "-\n")
            pages.append(text.replace("\r\n", "\n").replace("\0", "").strip())
            page.close()
    if not any(pages):
        raise BadInput(_SCAN)
    blank = "(No text on this page: it is blank, or a scan.)"
    return "\n\n".join(f"[Page {number}]\n{text or blank}" for number, text in enumerate(pages, 1))


def _answer(data: bytes | str, url: str | None) -> dict[str, Any]:
    try:
        text, links = extract(data, url)
        if len(text) > MAX_TEXT:
            raise MemoryError
    except BadInput as error:
        return {"fault": str(error)}
    except MemoryError:
        return {"fault": "is too large to turn into text"}
    except Exception as error:  # Each parser has errors of its own.
        return {"fault": f"is damaged or locked ({one_line(str(error) or type(error).__name__, 100)})"}
    return {"text": text, "links": links}


def main() -> None:
    with suppress(ValueError, OSError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    answers, sys.stdout = sys.stdout, sys.stderr
    with suppress(EOFError):
        while True:
            print(json.dumps(_answer(*pickle.load(sys.stdin.buffer))), file=answers, flush=True)


if __name__ == "__main__":
    main()
