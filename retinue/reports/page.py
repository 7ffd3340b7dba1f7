"""The report as one HTML page, which runs no script and loads nothing."""

from pathlib import Path

import jinja2
from markupsafe import Markup

from retinue.reports import markdown
from retinue.reports.prose import checked, parser
from retinue.reports.report import Report
from retinue.reports.view import REHEARSAL, AgentView
from retinue.text import dollars, printable


def template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return pages.get_template(name)


def render_html(report: Report) -> str:
    anchors = {source: f"source-{number}" for number, source in enumerate(report.sources, 1)}

    def prose(text: str, under: int) -> Markup:
        """A citation leads to its entry under Sources, because a reader of the page may not have the file."""
        blocks = checked(text, report.verdict, under)
        for token in (token for block in blocks for token in block.children or [] if token.type == "link_open"):
            token.attrs["href"] = "#" + anchors[token.meta["source"]]
        return Markup(parser().renderer.render(blocks, parser().options, {}))

    def bar(agent: AgentView) -> str:
        began = agent.started_at or report.started_at
        spans = (began - report.started_at, (agent.ended_at or began) - began)
        left, width = (100 * span / max(report.seconds, 0.001) for span in spans)
        return f"margin-left:{left:.2f}%;width:{width:.2f}%"

    names = {
        "prose": prose,
        "bar": bar,
        "dollars": dollars,
        "words": markdown,
        "rehearsal": REHEARSAL,
    }
    return printable(template("report.html").render(report=report, anchors=anchors, **names))
