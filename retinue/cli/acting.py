"""Commands that act on a run, or on one agent."""

from typing import Annotated

import typer

from retinue.cli.output import AgentName, Json, client, say, show_json, wait

app = typer.Typer()


@app.command()
def steer(name: AgentName, text: Annotated[str, typer.Argument(help="What to tell it.")], json: Json = False) -> None:
    """Give an agent an instruction, which it reads at its next turn."""
    agent_id = wait(client().steer(name, text))
    show_json({"id": agent_id}) if json else say(
        f"{agent_id} will read that at its next turn, unless a limit has made this one its last."
    )


@app.command()
def cancel(name: AgentName, json: Json = False) -> None:
    """Stop a run or one agent, and all beneath it. Finished work is kept."""
    from retinue.cli.progress import summary_of

    view = wait(client().cancel(name))
    show_json(view) if json else say("\n".join(summary_of(view)))


Call = Annotated[str, typer.Argument(metavar="ID", help="A waiting call's id, or its agent or run.")]
Every = Annotated[bool, typer.Option("--all", help="Answer every call that waits there.")]


@app.command()
def approve(name: Call, every: Every = False, json: Json = False) -> None:
    """Let a tool call that is waiting for approval run."""
    _decide(name, approved=True, reason=None, every=every, json=json)


@app.command()
def deny(
    name: Call,
    reason: Annotated[str | None, typer.Argument(help="What to tell the agent.")] = None,
    every: Every = False,
    json: Json = False,
) -> None:
    """Refuse a tool call that is waiting for approval."""
    _decide(name, approved=False, reason=reason, every=every, json=json)


def _decide(name: str, *, approved: bool, reason: str | None, every: bool, json: bool) -> None:
    decided = wait(client().decide(name, approved=approved, reason=reason, every=every))
    show_json(decided) if json else say(
        "\n".join(f"{each.state.capitalize()} {each.tool}: {each.id}" for each in decided)
    )
