"""An xlsx workbook's cells, as a person sees them."""

import io
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from typing import Any

import openpyxl

_DIGITS = re.compile(r"(?:#,##)?(0+)(?:\.(0+))?(%?)")


def sheets(data: bytes, most_rows: int | None = None) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet that are not empty."""
    with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which play no part here.
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        visible = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
        return {sheet.title: list(islice(_rows(sheet), most_rows)) for sheet in visible}


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record them wrongly.
    for cells in sheet.iter_rows():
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
        return str(value).strip()
    digits = _DIGITS.fullmatch(number_format)
    whole, places, percent = digits.groups("") if digits else ("", "", "")
    # A format such as 000 or 0.00 may add zeros. It never rounds digits away.
    before, _, after = f"{value * 100 if percent else value:.15g}".partition(".")
    after = after if "e" in before else after.ljust(len(places), "0")
    return before.zfill(len(whole)) + f".{after}" * bool(after) + percent
