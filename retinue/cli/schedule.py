"""Commands for Temporal Schedules."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retinue.cli.output import Json, client, say, show, show_json, show_table, wait
from retinue.text import count, dollars

if TYPE_CHECKING:
    from retinue.client.runs import Retinue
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
    view = wait(schedules.add(retinue := client(), revision, rehearse=rehearse))
    if json:
        show_json(view)
    else:
        _show([view])
        show("Next runs: " + (", ".join(map(_local, view.next_runs)) or "none"))
    _say_if_it_will_run(retinue)


@app.command("list")
def list_(json: Json = False) -> None:
    """List the schedules."""
    from retinue.client import schedules

    views = wait(schedules.listed(retinue := client()))
    show_json(views) if json else _show(views) if views else say("There are no schedules.")
    _say_if_it_will_run(retinue)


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


def _say_if_it_will_run(retinue: "Retinue") -> None:
    from retinue.client.connection import connect_if_running, staying_power

    async def find_out() -> str:
        return await staying_power(await connect_if_running(retinue.settings), retinue.settings)

    say(wait(find_out()))


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%a %Y-%m-%d %H:%M %Z}"


def _show(views: list["ScheduleView"]) -> None:
    rows = [["name", "when", "next run", "worst case a month", "last run"]]
    for view in views:
        upcoming = "paused" if view.paused else _local(view.next_runs[0]) if view.next_runs else "never"
        worst = f"{dollars(view.worst_monthly_cost_usd)} in {count(view.runs_per_month, 'run')}"
        rows.append(
            [
                view.name,
                view.when + " (rehearsal)" * view.rehearsal,
                upcoming,
                worst,
                f"{view.last_run or ''} {view.last_status or ''}",
            ]
        )
    show_table(rows)
    for view in views:
        for trouble in filter(None, [view.note, *(f"Not delivered to {each}" for each in view.undelivered)]):
            show(f"{view.name}: {trouble}")
