"""Commands for Temporal Schedules."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retinue.cli.output import Json, client, say, show_json, show_table, wait

if TYPE_CHECKING:
    from retinue.client.schedules import Action, ScheduleView

app = typer.Typer(help="Run jobs on a schedule.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(help="The job's name.")]


@app.command()
def add(
    job: Annotated[Path, typer.Argument(help="A job file with a `schedule`.")],
    rehearse: Annotated[bool, typer.Option("--rehearse", help="Make every run a rehearsal.")] = False,
    json: Json = False,
) -> None:
    """Schedule a job as it is now. Add it again after you change it."""
    from retinue.client import schedules
    from retinue.jobs.job_file import load_job_file

    revision = load_job_file(job)
    view = wait(schedules.add(client(), revision, rehearse=rehearse))
    show_json(view) if json else _show([view])


@app.command("list")
def list_(json: Json = False) -> None:
    """List the schedules."""
    from retinue.client import schedules

    views = wait(schedules.listed(client()))
    show_json(views) if json else _show(views) if views else say("There are no schedules.")


@app.command()
def trigger(name: Name, json: Json = False) -> None:
    """Start a run now, unless one is still going."""
    from retinue.client import schedules

    run_id = wait(schedules.trigger(client(), name))
    if json:
        show_json({"name": name, "id": run_id})
    else:
        say(
            f"`retinue watch {run_id}` follows the run." if run_id else "Triggered, but no worker has picked it up yet."
        )


@app.command()
def pause(name: Name, json: Json = False) -> None:
    """Start no runs until the schedule is resumed."""
    _act(name, "pause", "Paused.", json)


@app.command()
def resume(name: Name, json: Json = False) -> None:
    """Undo a pause."""
    _act(name, "resume", "Resumed.", json)


@app.command()
def remove(name: Name, json: Json = False) -> None:
    """Delete a schedule. Its runs are kept."""
    _act(name, "remove", "Removed.", json)


def _act(name: str, action: "Action", done: str, json: bool) -> None:
    from retinue.client import schedules

    wait(schedules.act(client(), name, action))
    show_json({"name": name, "action": action}) if json else say(done)


def _show(views: list["ScheduleView"]) -> None:
    rows = [["name", "when", "next run", "last run"]]
    for view in views:
        upcoming = f"{view.next_runs[0].astimezone():%Y-%m-%d %H:%M %Z}" if view.next_runs else "never"
        when = view.when + " (rehearsal)" * view.rehearsal
        rows.append([view.name, when, "paused" if view.paused else upcoming, view.last_run or ""])
    show_table(rows)
