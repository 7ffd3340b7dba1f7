import posixpath
import re
import unicodedata

from activities.tools.tool import Desk, WorkTool
from retinue.errors import BadInput
from retinue.text import byte_size, one_line, printable

_UNSAFE = re.compile(r'^/|^~|(^|/)\.|[\\:*?"<>|\n\t]')


class WriteFile(WorkTool):
    """Save a text file in the run's output folder. Use it only if the task asks for a file."""

    name = "write_file"
    repeatable = False
    path: str
    content: str

    async def use(self, desk: Desk) -> str:
        path = unicodedata.normalize("NFC", posixpath.normpath(self.path.strip()))
        if _UNSAFE.search(path) or printable(path) != path or byte_size(path) > 200:
            raise BadInput(f"{one_line(self.path)!r} cannot be used. Give a short relative path such as notes/a.md.")
        desk.written[path] = self.content
        return f"Saved {path}."
