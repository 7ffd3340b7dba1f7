"""Commands that read runs. For a finished run they need the store alone."""

import sys
import time
from pathlib import Path
from typing import Annotated, get_args

import typer

from retinue.cli.output import AgentName, Json, RunName, client, say, show, show_json, show_table, wait
from retinue.errors import BadInput
from retinue.reports.formats import Format, render
from retinue.text import dollars, one_line

app = typer.Typer()


@app.command()
def status(name: RunName, json: Json = False) -> None:
    """Show a run's agents, their states and their cost."""
    from retinue.cli import progress

    view = wait(client().status(name))
    if json:
        return show_json(view)
    rows = [["id", "agent", "state", "tokens", "cost", "step"]]
    rows += [[agent.id.removeprefix(view.id), *progress.cells_of(view, agent)] for agent in progress.rows_of(view)]
    show_table(rows)
    return show("\n".join(["", *progress.summary_of(view)]))


@app.command()
def runs(
    limit: Annotated[int | None, typer.Option(min=1, help="How many. Default: 30, or all with --json.")] = None,
    json: Json = False,
) -> None:
    """List runs, newest first."""
    lines = wait(client().newest(limit or (None if json else 30)))
    if json:
        return show_json(lines)
    if not lines:
        return say("There are no runs yet. `retinue run` starts one.")
    rows = [["run", "status", "started", "time", "cost"]]
    for line in lines:
        began = time.strftime("%Y-%m-%d %H:%M", time.localtime(line.started_at))
        cost = "rehearsal" if line.rehearsal else dollars(line.cost_usd)
        rows.append([one_line(line.id), line.status, began, f"{line.seconds:,.0f} s", cost])
    return show_table(rows)


@app.command()
def report(
    name: RunName,
    format: Annotated[Format | None, typer.Option(help="Default: by --output's ending, or else md.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write it to this file.")] = None,
    json: Json = False,
) -> None:
    """Print a finished run's report: as Markdown, one HTML page, JSON, or its fields as CSV."""
    chosen = "json" if json else format or (output.suffix[1:].lower() if output else "md")
    if chosen not in get_args(Format):
        raise BadInput(f"{output} does not end in .md, .html, .csv or .json. Rename it, or add --format.")
    _emit(render(wait(client().report(name)), chosen), output)


@app.command()
def stats(
    days: Annotated[int, typer.Option(min=1, max=36500, help="How many days back.")] = 30,
    job: Annotated[str | None, typer.Option(help="One job's name.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page with plots.")] = None,
    json: Json = False,
) -> None:
    """Show latency, tokens, cost, errors, cache hits and reuse, for each job and day."""
    from retinue.reports.stats import render_stats, table_of

    found = [day for day in client().stats(days) if job in (None, day.job)]
    if html:
        _emit(render_stats(found), html)
    if json:
        show_json(found)
    elif not html:
        show_table(table_of(found)) if found else say("There are no finished runs in that time, rehearsals aside.")


def _emit(text: str, output: Path | None) -> None:
    data = text.encode(errors="replace")
    try:
        output.write_bytes(data) if output else sys.stdout.buffer.write(data)
    except OSError as error:
        raise BadInput(f"Cannot write {output or 'the output'}: {error.strerror}.") from None


@app.command()
def transcript(name: AgentName, json: Json = False) -> None:
    """Print all that one agent was told and said, with the cost of each call."""
    found = client().transcript(name)
    if json:
        return show_json(found)
    show(f"{found.agent.id} is {found.agent.status}. Model: {found.model}. Tools: {', '.join(found.tools) or 'none'}.")
    show(f"\n--- system\n{found.system or ''}")
    for entry in found.entries:
        show(f"\n--- turn {entry.turn + 1}: {entry.kind}\n{entry.text}")
    rows = [["turn", "input", "cache read", "cache write", "output", "cost", ""]]
    for call in found.calls:
        numbers = (
            call.turn + 1,
            call.input_tokens,
            call.cache_read_tokens,
            call.cache_write_tokens,
            call.output_tokens,
        )
        rows.append([*(f"{number:,}" for number in numbers), dollars(call.cost_usd), call.state])
    show("\n--- calls")
    return show_table(rows)
