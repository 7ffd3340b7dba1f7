import re

from pydantic import Field

from activities.git import Repository
from activities.tools.tool import Desk, WorkTool, page_of
from retinue.files.decoding import text_from
from retinue.files.workspace import without_keys

_FILE_HEADER = re.compile(r"^(?:--- a|\+\+\+ b)/(.*?)\t?$", re.MULTILINE)


class GitDiff(WorkTool):
    """Show what `head` (default: HEAD) changed since it left `base` (default: the base branch), in pages."""

    name = "git_diff"
    path: str = ""
    base: str = ""
    head: str = "HEAD"
    offset: int = Field(0, ge=0)

    async def use(self, desk: Desk) -> str:
        repository = Repository(desk.workspace)
        commits = await repository.fork_point(self.base or desk.scope.job.base_branch or "HEAD", self.head)
        return _shown_diff(desk, "", await repository.diff(commits, self.path), self.offset)


class GitLog(WorkTool):
    """List commits from `head` back, or with a `path` those that changed it."""

    name = "git_log"
    path: str = ""
    head: str = "HEAD"
    limit: int = Field(30, ge=1, le=500)

    async def use(self, desk: Desk) -> str:
        repository = Repository(desk.workspace)
        shape = [f"--max-count={self.limit}", "--no-color", "--format=%h %as %an: %s"]
        log = await repository.run("log", *shape, await repository.commit(self.head), "--", repository.path(self.path))
        desk.read[self.name] = text = without_keys(log.decode(errors="replace"))
        return page_of(text or "No commits.", 0, desk.scope.page_size)


class GitShow(WorkTool):
    """Show a commit's message and changes, or with a `path` that file as it was then, in pages."""

    name = "git_show"
    revision: str = "HEAD"
    path: str = ""
    offset: int = Field(0, ge=0)

    async def use(self, desk: Desk) -> str:
        repository = Repository(desk.workspace)
        commit = await repository.commit(self.revision)
        if self.path:
            path = repository.path(self.path)
            content = await repository.run("cat-file", "blob", f"{commit}:./{path}")
            desk.read[path] = text = without_keys(text_from(content, path))
            return page_of(text or "(The file is empty.)", self.offset, desk.scope.page_size)
        about = await repository.run("log", "-1", "--no-color", "--format=%P%n%h %as %an%n%B", commit)
        parents, _, message = about.decode(errors="replace").partition("\n")
        nothing = await repository.run("hash-object", "-t", "tree", "--stdin")
        diff = await repository.diff([(parents or nothing.decode()).split()[0], commit])
        desk.read[self.name] = without_keys(message)
        return _shown_diff(desk, desk.read[self.name], diff, self.offset)


def _shown_diff(desk: Desk, heading: str, diff: str, offset: int) -> str:
    """Each file's part can be cited under its path: as shown, or as it was before or after."""
    diff = without_keys(diff)
    for part in re.split(r"^(?=diff --git )", diff, flags=re.MULTILINE):
        lines = part.splitlines()
        sides = ("\n".join(line[1:] for line in lines if line[:1] in marks) for marks in (" +", " -"))
        desk.read.update(
            dict.fromkeys(_FILE_HEADER.findall(part.partition("\n@@")[0]), "\n[...]\n".join([part, *sides]))
        )
    return page_of(heading + (diff or "No changes."), offset, desk.scope.page_size)
