"""The table of fields as CSV."""

import csv
import io
import re

from retinue.reports.report import Report
from retinue.text import printable

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?(e[+-]?\d+)?")


def render_csv(report: Report) -> str:
    """It opens with a byte-order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_inert, row) for row in report.table)
    return "\ufeff" + text.getvalue()


def _inert(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    return "'" * bool(_FORMULA.match(cell) and not _NUMBER.fullmatch(cell)) + printable(cell)
