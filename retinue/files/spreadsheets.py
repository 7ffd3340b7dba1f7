"""An xlsx workbook's cells, as a person sees them."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from typing import Any

import openpyxl

_DIGITS = re.compile(r"(0+)(?:\.(0+))?(%?)")
_CURRENCY = re.compile(r"(?<!\[)\$|[\u00a3\u00a5\u20a9\u20ac\u20b9\uc6d0]")
_NEVER_CALCULATED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")


def sheets(data: bytes, most_rows: int | None = None) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet that are not empty. A formula that has no saved value is shown as it is."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    raw = any(_NEVER_CALCULATED.search(archive.read(part)) for part in archive.namelist() if "worksheets/" in part)
    with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which play no part here.
        books = [
            openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=values)
            for values in (True, False)[: 1 + raw]
        ]
        visible = (sheet.title for sheet in books[0].worksheets if sheet.sheet_state == "visible")
        return {name: list(islice(_rows([book[name] for book in books]), most_rows)) for name in visible}


def _rows(views: list[Any]) -> Iterator[list[str]]:
    for sheet in views:
        sheet.reset_dimensions()  # Some programs record them wrongly.
    for rows in zip(*(sheet.iter_rows() for sheet in views), strict=True):
        cells = (
            rows[-1][index] if cell.value is None and cell.data_type != "s" else cell
            for index, cell in enumerate(rows[0])
        )
        row = ["" if cell.value is None else _shown(cell.value, cell.number_format) for cell in cells]
        while row and not row[-1]:
            row.pop()
        if row:
            yield row


def _shown(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ")
    if not isinstance(value, int | float):
        return " ".join(str(value).split())
    usual = number_format.partition(";")[0]
    digits, currency = (
        _DIGITS.search(re.sub(r'\[.*?\]|".*?"|[Ee]\+0+', "", usual)),
        "".join(_CURRENCY.findall(usual)[:1]),
    )
    whole, places, percent = digits.groups("") if digits else ("", "", "")
    # A format such as 000 or 0.00 may add zeros. It never rounds digits away.
    before, _, after = f"{value * 100 if percent else value:.15g}".partition(".")
    after = after if "e" in before else after.ljust(len(places), "0")
    return currency + before.zfill(len(whole)) + f".{after}" * bool(after) + percent
