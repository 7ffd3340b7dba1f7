"""Reads a workspace's git history. It looks at commits alone, and runs nothing that the repository configures."""

import os
import re
from collections.abc import Sequence

from activities.commands import run_command
from retinue.errors import BadInput
from retinue.files.decoding import text_from
from retinue.files.workspace import Workspace
from retinue.processes import keyless_environment
from retinue.text import one_line

_GIT = ["git", "--literal-pathspecs", "--no-pager"]
_GIT += [
    part
    for setting in ("core.quotePath=false", "core.fsmonitor=false", "log.showSignature=false", "protocol.allow=never")
    for part in ("-c", setting)
]
_PLAIN_DIFF = [
    "diff",
    "--relative",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--submodule=short",
    "--src-prefix=a/",
    "--dst-prefix=b/",
]
WITHHELD = "withheld as ignored or secret"
_MOST_FILES = 2000


class Repository:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    async def run(self, *arguments: str) -> bytes:
        env = {name: value for name, value in keyless_environment().items() if not name.startswith("GIT_")}
        status, out, errors = await run_command("git", [*_GIT, *arguments], self.workspace.root, env, 60)
        if status:
            raise BadInput(f"git failed in {self.workspace.root.name}: {one_line(errors)}")
        return out

    async def commit(self, revision: str) -> str:
        """Only the id that this gives is passed on, so a revision cannot be an option, a range or a file."""
        try:
            found = await self.run("rev-parse", "--verify", "--end-of-options", revision + "^{commit}")
        except BadInput as error:
            if "single revision" in str(error):
                raise BadInput(f"The repository has no branch or commit {one_line(revision, 80)!r}.") from None
            raise
        if not (commit := found.decode().strip()).isalnum():
            raise BadInput(f"{one_line(revision, 80)!r} is not one commit.")
        return commit

    async def fork_point(self, base: str, head: str) -> tuple[str, str]:
        """Where `head` left `base`, and `head`."""
        last = await self.commit(head)
        return (await self.run("merge-base", await self.commit(base), last)).decode().strip(), last

    async def changed(self, commits: Sequence[str], path: str = "") -> dict[str, str]:
        """Each file that differs, with git's letter for how."""
        listed = await self.run(*_PLAIN_DIFF, "--name-status", "--no-renames", "-z", *commits, "--", self.path(path))
        parts = os.fsdecode(listed).split("\0")
        return dict(zip(parts[1::2], parts[::2], strict=False))

    async def diff(self, commits: Sequence[str], path: str = "") -> str:
        """Hidden files are named, so that a branch cannot hide a change by adding an ignore file."""
        files = await self.changed(commits, path)
        if len(files) > _MOST_FILES:
            raise BadInput(f"{len(files):,} files differ. Give a `path`.")
        shown = list(filter(self.workspace.shows, files))
        hidden = one_line(", ".join(sorted(files.keys() - shown)), 2000)
        diff = await self.run(*_PLAIN_DIFF, "-M", *commits, "--", *shown) if shown else b""
        parts = re.split(rb"(?m)^(?=diff --git )", diff.replace(b"\0", b""))  # Each file has its own encoding.
        return f"[Changed, but {WITHHELD}: {hidden}]\n" * bool(hidden) + "".join(
            text_from(part, "the diff") for part in parts
        )

    def path(self, name: str) -> str:
        """A visible path, which need not exist any more."""
        return self.workspace.name(self.workspace.find(name or ".", must_exist=False))
