"""Commands that act on a run, or on one agent."""

from typing import Annotated

import typer

from retinue.cli.output import AgentName, Json, client, say, show_json, wait

app = typer.Typer()


@app.command()
def steer(name: AgentName, text: Annotated[str, typer.Argument(help="What to tell it.")], json: Json = False) -> None:
    """Give an agent an instruction, which it reads at its next turn."""
    agent_id = wait(client().steer(name, text))
    show_json({"id": agent_id}) if json else say(f"{agent_id} will read that at its next turn.")


@app.command()
def cancel(name: AgentName, json: Json = False) -> None:
    """Stop a run or one agent, and all beneath it. Finished work is kept."""
    from retinue.cli.progress import summary_of

    view = wait(client().cancel(name))
    show_json(view) if json else say("\n".join(summary_of(view)))
