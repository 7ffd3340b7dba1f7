"""Commands that set things up."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retinue.cli.output import Json, client, say, show, show_json, show_table, wait
from retinue.errors import BadInput
from retinue.settings import Settings
from retinue.text import count

if TYPE_CHECKING:
    from retinue.contracts.messages import Check
    from retinue.engine.state import EngineState

app = typer.Typer()


@app.command()
def agents(
    folder: Annotated[Path | None, typer.Argument(help="A folder of agent files.")] = None, json: Json = False
) -> None:
    """List the built-in agents, and a folder's own."""
    from retinue.jobs.agent_files import load_agents

    found = [agent.summary() for agent in load_agents(folder).values()]
    if json:
        return show_json(found)
    show_table([["agent", "model", "tools"], *([a.name, a.model, ", ".join(a.tools) or "none"] for a in found)])
    for agent in found:
        for warning in agent.warnings:
            say(f"{agent.name}: {warning}")
    return None


@app.command()
def up(
    restart: Annotated[bool, typer.Option("--restart", help="Replace the worker. Open runs carry on.")] = False,
    foreground: Annotated[bool, typer.Option("--foreground", help="Stay until stopped, as a service does.")] = False,
    json: Json = False,
) -> None:
    """Start the embedded Temporal server and worker, or whichever of them has died."""
    engine = _engine(restart=restart or foreground)
    assert engine.server
    assert engine.worker
    if json:
        pids = {"server_pid": engine.server.pid, "worker_pid": engine.worker.pid}
        show_json({"address": engine.address, "ui": engine.ui, **pids})
    else:
        keyless = "" if engine.has_key else " The worker has no API key, so it can only rehearse."
        show(f"Temporal is at {engine.address}, and its web UI at {engine.ui}.{keyless}")
    if foreground:
        from retinue.engine.control import stay_in_foreground

        stay_in_foreground(Settings.from_environment())


@app.command()
def down() -> None:
    """Stop the embedded engine. Open runs and schedules go on when it next starts."""
    from retinue.engine.control import shut_down

    say("The engine has stopped." if shut_down(Settings.from_environment()) else "The engine was not running.")


@app.command()
def worker() -> None:
    """Run a worker in the foreground."""
    from retinue.engine.state import worker_script

    os.execv(sys.executable, [sys.executable, str(worker_script())])


@app.command()
def ui(run: Annotated[str | None, typer.Argument(help="A run or agent to show.")] = None, json: Json = False) -> None:
    """Print the address of the Temporal web UI. On a terminal, open it too."""
    import webbrowser
    from urllib.parse import quote

    page = f"/namespaces/default/workflows/{quote(client().transcript(run).agent.id, safe='')}" if run else ""
    url = _engine().ui + page
    show_json({"ui": url}) if json else show(url)
    if sys.stdout.isatty() and not json and (sys.platform == "darwin" or os.environ.get("DISPLAY")):
        webbrowser.open(url)


@app.command()
def doctor(
    job: Annotated[Path | None, typer.Argument(help="A job whose models and workspace to check.")] = None,
    json: Json = False,
) -> None:
    """Check the store, Temporal, a worker, its sandbox, its key and the models, with one tiny call to each."""
    from retinue.client.doctor import examine
    from retinue.jobs.job_file import load_job

    async def gather() -> "list[Check]":
        return [check async for check in examine(load_job(job) if job else None, say)]

    checks = wait(gather())
    show_json(checks) if json else show_table(
        [["ok" if each.ok else "FAULT", each.name, each.detail] for each in checks]
    )
    raise typer.Exit(0 if all(check.ok for check in checks) else 1)


@app.command()
def prune(
    older_than: Annotated[str, typer.Option(metavar="TIME", help="Runs that ended longer ago than this.")] = "30d",
    json: Json = False,
) -> None:
    """Delete old runs' transcripts and source snapshots. Reports, costs and all that reuse needs are kept."""
    from retinue.jobs.job import duration

    try:
        age = duration(older_than)
    except ValueError as error:
        raise BadInput(f"--older-than: {error}") from None
    pruned = client().prune(age)
    show_json(pruned) if json else show(f"Pruned {count(pruned.runs, 'run')}, and freed {pruned.bytes / 1e6:,.1f} MB.")


def _engine(*, restart: bool = False) -> "EngineState":
    from retinue.client.connection import external_config
    from retinue.engine.control import ensure

    if config := external_config():
        raise BadInput(
            f"Temporal is set to {config['target_host']}, so there is no embedded engine. "
            "Start workers with `retinue worker`, and use that Temporal's own web UI."
        )
    retinue = client()
    return ensure(retinue.settings, retinue.store, say, "restart" if restart else "any")
