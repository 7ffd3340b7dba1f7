"""The report as Markdown."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from retinue.reports.prose import as_markdown
from retinue.reports.report import Report
from retinue.reports.view import REHEARSAL
from retinue.text import dollars, markdown_text


def render_markdown(report: Report) -> str:
    return "\n\n".join(filter(None, _parts(report))) + "\n"


def _parts(report: Report) -> Iterator[str]:
    yield f"# {markdown_text(report.name)}"
    yield f"> {REHEARSAL}" * report.rehearsal
    why = f": {markdown_text(report.reason)}" if report.reason else ""
    yield f"**{report.status.capitalize()}**{why}. Run {markdown_text(report.id)}, {started(report)}."
    yield f"Task: {markdown_text(report.task, 500)}"
    yield f"**{markdown_text(report.notice)}**" if report.notice else ""
    if report.changed:
        yield "## What changed"
        first, *others = map(markdown_text, report.change_lines)
        yield from (first, _table(report.change_table) * (len(report.change_table) > 1), *others)
    yield "## Answer"
    yield as_markdown(report.answer, report.verdict, under=2) or NO_ANSWER
    if report.field_names and report.rows:
        yield "## Fields"
        yield _table(report.table)
    yield "## Coverage"
    yield f"{report.coverage}." if report.agents else NO_TASKS
    if listed := report.agents + [gap for gap in report.gaps if gap.kind == "digest"]:
        rows = [
            ["· " * (row.depth - 1) + row.label, row.status, row.reason or "", dollars(row.cost_usd)] for row in listed
        ]
        yield _table([["task", "status", "reason", "cost"], *rows])
    if report.results:
        yield "## Results"
    for agent in report.agents:
        if result := report.results.get(agent.id):
            yield f"### {markdown_text(agent.label, 200)}{f' ({agent.status})' * (agent.status != 'done')}"
            yield as_markdown(result, report.verdict, under=3)
    if report.files:
        yield "## Files written"
        yield "\n".join(f"- {markdown_text(path)}" for path in report.files)
    if report.cited:
        yield "## Sources"
        yield citations_line(report)
        yield "\n".join(
            f"- {markdown_text(source)}" + "".join(f"\n  - “{markdown_text(quote)}”" for quote in quotes)
            for source, quotes in report.sources.items()
        )
    yield "## Cost"
    yield " ".join(report.cost_lines)


NO_ANSWER = "The coordinator wrote no answer. Whatever the sub-agents finished is below."
NO_TASKS = "Nothing was delegated, so there is no list of tasks to check the answer against."


def started(report: Report) -> str:
    return f"{datetime.fromtimestamp(report.started_at, UTC):%Y-%m-%d %H:%M} UTC"


def citations_line(report: Report) -> str:
    return (
        f"Citations: {report.citations.verified:,} verified, {report.citations.unverified:,} not. Verified means that "
        "the run read the source and the quote is in it, and not that the quote supports the claim."
    )


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(map(markdown_text, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:]])
