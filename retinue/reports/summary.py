"""A report in a few lines of plain text."""

from retinue.reports.prose import plain_text
from retinue.reports.report import Report
from retinue.text import one_line

_MOST_LINES = 20
# Chat services read these as links and mentions, even in plain text.
_INERT = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "@\u200b"})


def notification(report: Report) -> tuple[str, str]:
    """A title and a body. They hold what is new, and the answer only if there is no list of changes."""
    title = f"{report.name}: {report.status}" + f", {report.change_counts}" * bool(report.changes)
    lines = [report.reason, report.notice]
    if report.since and report.changes:
        lines += [f"{label} ({kind}): {detail}".removesuffix(": ") for label, kind, detail in _news(report)]
    else:
        lines.append(one_line(plain_text(report.answer), 1500))
    lines.append(f"{report.bill}. Whole report: retinue report {report.id}")
    return one_line(title).translate(_INERT), "\n".join(filter(None, lines)).translate(_INERT)


def _news(report: Report) -> list[tuple[str, str, str]]:
    news = [
        (one_line(item, 80), kind, one_line(f"{field}: {old or 'none'} \u2192 {new or 'none'}" if field else new, 400))
        for item, kind, field, old, new in report.change_table[1:]
    ]
    return news[:_MOST_LINES] + [(f"{len(news) - _MOST_LINES:,} more", "in the report", "")] * (len(news) > _MOST_LINES)
