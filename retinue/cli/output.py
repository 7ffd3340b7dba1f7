"""What commands share: results go to standard output, and all else to standard error."""

import sys
from collections.abc import Coroutine, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from retinue.text import printable

if TYPE_CHECKING:
    from retinue.client.runs import Retinue

T = TypeVar("T")

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a job's name for its latest run.")]
AgentName = Annotated[str, typer.Argument(metavar="ID", help="A run, or one of its agents as RUN/LABEL or by its id.")]


def client() -> "Retinue":
    from retinue.client.runs import Retinue

    return Retinue(say=say)


def wait(work: Coroutine[Any, Any, T]) -> T:
    import asyncio

    return asyncio.run(work)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(printable(text), flush=True)


def show_markdown(text: str) -> None:
    if not sys.stdout.isatty():
        return show(text)
    from rich.console import Console
    from rich.markdown import Markdown

    return Console().print(Markdown(printable(text), hyperlinks=False), "")


def as_json(value: object) -> str:
    """ASCII alone, so that no text in it can drive a terminal."""
    import json

    from pydantic_core import to_jsonable_python

    return json.dumps(to_jsonable_python(value), indent=2)


def show_json(value: object) -> None:
    print(as_json(value), flush=True)


def show_table(rows: Sequence[Sequence[str]]) -> None:
    from rich.cells import cell_len

    widths = [max(cell_len(row[column]) for row in rows) for column in range(len(rows[0]))]
    padded = ((cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)) for row in rows)
    show("\n".join("  ".join(cells).rstrip() for cells in padded))
