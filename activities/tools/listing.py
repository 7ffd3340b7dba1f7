"""What list_files and search_files have in common."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from pathspec import GitIgnoreSpec

from retinue.errors import BadInput
from retinue.files.workspace import Workspace
from retinue.text import byte_size, one_line


def matching_files(workspace: Workspace, path: str, glob: str) -> Iterator[str]:
    start = workspace.find(path or ".")
    if not glob:
        return workspace.walk(start)
    choices = re.fullmatch(r"(.*)\{(.*)\}(.*)", glob[:500])
    patterns = [choices[1] + choice + choices[3] for choice in choices[2].split(",")] if choices else [glob]
    try:
        spec = GitIgnoreSpec.from_lines([pattern.lower().removeprefix("./") for pattern in patterns], backend="re2")
    except (ValueError, re.error) as error:
        raise BadInput(f"{one_line(glob, 80)!r} is not a valid glob.") from error
    # A model may write the glob from the workspace or from `path`.
    prefix = workspace.name(start) + "/"
    return (
        name
        for name in workspace.walk(start)
        if spec.match_file(name.lower()) or spec.match_file(name.removeprefix(prefix).lower())
    )


def page_of_lines(lines: Iterable[str], offset: int, size: int, none: str) -> str:
    """Takes no more lines than it shows."""
    shown: list[str] = []
    for line in islice(lines, min(offset, 10**9), None):
        if (size := size - byte_size(line) - 1) < 0 and shown:
            shown.append(f"[There are more. Narrow the call, or go on with offset={offset + len(shown)}.]")
            break
        shown.append(line)
    return "\n".join(shown) or none
