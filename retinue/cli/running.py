"""Commands that start a run or follow one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retinue.cli.output import Json, RunName, client, say, show, show_json, show_markdown, wait
from retinue.errors import BadInput

if TYPE_CHECKING:
    from retinue.client.runs import Retinue
    from retinue.jobs.job import Options, Revision

app = typer.Typer()

Detach = Annotated[bool, typer.Option("--detach", help="Start the run and return at once.")]
Budget = Annotated[str | None, typer.Option(metavar="USD", help="The most that this run may cost.")]


@app.command()
def run(
    job: Annotated[str, typer.Argument(help="A job file, or a task in quotes.")],
    detach: Detach = False,
    budget: Budget = None,
    workspace: Annotated[Path | None, typer.Option(help="The one folder that file tools see.")] = None,
    rehearse: Annotated[bool, typer.Option("--rehearse", help="Use a scripted model: no key and no cost.")] = False,
    limit: Annotated[int | None, typer.Option(help="Try this many items, and project the cost of all.")] = None,
    solo: Annotated[bool, typer.Option("--solo", help="One agent, with no delegation.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse nothing from earlier runs.")] = False,
    json: Json = False,
) -> None:
    """Run a job, and show its agents as they work."""
    from retinue.jobs.job_file import load_job

    options = _options(budget=budget, workspace=workspace, rehearse=rehearse, limit=limit, solo=solo, fresh=fresh)
    revision = load_job(job)
    _start(client(), revision, options, detach=detach, json=json)


@app.command()
def retry(name: RunName, detach: Detach = False, budget: Budget = None, json: Json = False) -> None:
    """Start a new run that redoes only what a finished one left undone."""
    retinue = client()
    revision, options = wait(retinue.plan_retry(name))
    options = _options(**options.model_dump() | {"budget": budget or options.budget})
    _start(retinue, revision, options, detach=detach, json=json)


@app.command()
def ask(
    name: RunName,
    question: Annotated[str, typer.Argument(help="What to ask.")],
    detach: Detach = False,
    budget: Budget = None,
    json: Json = False,
) -> None:
    """Ask a follow-up, to be answered from a finished run's report, results and sources."""
    retinue = client()
    revision, options = wait(retinue.plan_question(name, question))
    _start(retinue, revision, _options(**options.model_dump() | {"budget": budget}), detach=detach, json=json)


@app.command()
def watch(name: RunName, json: Json = False) -> None:
    """Follow a run to its end, and exit as `run` would."""
    retinue = client()
    view = wait(retinue.status(name))
    if view.status == "running":
        wait(retinue.temporal())
    _follow(retinue, view.id, json=json)


def _options(**flags: Any) -> "Options":
    from pydantic import ValidationError

    from retinue.jobs.job import Options
    from retinue.jobs.job_file import describe

    try:
        return Options(**flags)
    except ValidationError as error:
        raise BadInput(f"--{describe(error)}") from None


def _start(retinue: "Retinue", revision: "Revision", options: "Options", *, detach: bool, json: bool) -> None:
    run_id = wait(retinue.start(revision, options))
    if not detach:
        say(f"Run {run_id}")
        _follow(retinue, run_id, json=json)
    elif json:
        show_json(wait(retinue.status(run_id)))
    else:
        show(run_id)
        say(_way_back(run_id))


def _follow(retinue: "Retinue", run_id: str, *, json: bool) -> None:
    from retinue.cli import progress
    from retinue.reports.view import EXIT_STATUS

    try:
        view = wait(progress.follow(retinue.follow(run_id)))
    except KeyboardInterrupt:
        say(f"\nDetached, and the run goes on. {_way_back(run_id)}")
        raise typer.Exit(130) from None
    if json:
        show_json(view)
    else:
        from retinue.reports.prose import as_markdown

        report = wait(retinue.report(run_id))
        if report.answer:
            show_markdown(as_markdown(report.answer, report.verdict, under=0))
    say("\n".join(progress.summary_of(view)))
    raise typer.Exit(EXIT_STATUS[view.status])


def _way_back(run_id: str) -> str:
    return f"`retinue watch {run_id}` follows it, and `retinue cancel {run_id}` stops it."
