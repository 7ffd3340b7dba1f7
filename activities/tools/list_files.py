from pydantic import Field

from activities.tools.listing import matching_files, page_of_lines
from activities.tools.tool import Desk, FileTool


class ListFiles(FileTool):
    """List the files under a workspace folder, at any depth. `glob` filters them, as in *.md."""

    name = "list_files"
    path: str = ""
    glob: str = ""
    offset: int = Field(0, ge=0)

    def run(self, desk: Desk) -> str:
        names = matching_files(desk.workspace, self.path, self.glob)
        return page_of_lines(names, self.offset, desk.scope.page_size // 2, "No files.")
