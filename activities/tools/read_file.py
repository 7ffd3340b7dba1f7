import posixpath

from pydantic import Field

from activities.tools.tool import Desk, FileTool, page_of
from retinue.errors import BadInput
from retinue.files.documents import text_of
from retinue.text import one_line


class ReadFile(FileTool):
    """Read a workspace file as text: PDF, docx, xlsx and HTML too (raw=true keeps its tags). A long one comes in pages:
    start at a character `offset` or a `line`."""

    name = "read_file"
    path: str
    offset: int = Field(0, ge=0)
    line: int = Field(0, ge=0)
    raw: bool = False

    def run(self, desk: Desk) -> str:
        workspace = desk.workspace
        path, shown = workspace.find(self.path), one_line(self.path)
        if path.is_dir():
            raise BadInput(f"{shown} is a folder. list_files shows what it holds.")
        text, offset = text_of(path, shown, raw=self.raw), self.offset
        desk.read[workspace.name(path)] = desk.read[posixpath.normpath(self.path)] = text
        if self.line > 1 and not offset:
            *before, rest = text.split("\n", self.line - 1)
            if len(before) < self.line - 1 or not rest:
                raise BadInput(f"{shown} has only {len(before) + bool(rest)} lines.")
            offset = len(text) - len(rest)
        return page_of(text, offset, desk.scope.page_size) if text.strip() else "(The file is empty.)"
