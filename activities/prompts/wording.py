"""Reads the prompts and notices in this folder."""

import tomllib
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent


def prompt(name: str, /, **values: object) -> str:
    return _read(f"{name}.md").format(**values).strip()


def notice(name: str, /, **values: object) -> str:
    return _notices()[name].format(**values)


def tagged(tag: str, text: str, attributes: str = "") -> str:
    """Text between tags that it cannot close."""
    inside = text.replace(f"</{tag}", f"<\\/{tag}")
    return f"<{tag}{attributes}>\n{inside}\n</{tag}>"


@cache
def _read(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


@cache
def _notices() -> dict[str, str]:
    return tomllib.loads(_read("notices.toml"))
