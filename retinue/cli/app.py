"""The commands. Each imports what it needs when it runs, which keeps `--help` and `status` quick."""

import sys

import typer

from retinue.cli import acting, looking, running, schedule, setting_up
from retinue.cli.output import say
from retinue.errors import RetinueError

app = typer.Typer(
    name="retinue",
    help="Hand a large job to a coordinator and its sub-agents, and get one report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 110},
)
for commands in (running, looking, acting, setting_up):
    app.add_typer(commands.app)
app.add_typer(schedule.app, name="schedule")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except RetinueError as error:
        say(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"{error.filename or 'Retinue'}: {error.strerror or error}.")
        sys.exit(1)
