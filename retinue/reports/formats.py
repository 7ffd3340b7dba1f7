"""The formats that a report comes in."""

import json
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from retinue.reports.report import Report

Format = Literal["md", "html", "csv", "json"]


def render(report: "Report", format: str) -> str:
    from retinue.reports.markdown import render_markdown
    from retinue.reports.spreadsheet import render_csv

    if format == "html":
        from retinue.reports.page import render_html  # Slow to import.

        return render_html(report)
    if format == "json":
        return json.dumps(report.model_dump(mode="json"), indent=2) + "\n"
    return render_markdown(report) if format == "md" else render_csv(report)
