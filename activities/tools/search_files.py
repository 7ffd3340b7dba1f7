import re
import time
from collections.abc import Iterator
from typing import Any

import re2
from pydantic import Field

from activities.tools.listing import matching_files, page_of_lines
from activities.tools.tool import Desk, FileTool
from retinue.errors import BadInput
from retinue.files.documents import plain_bytes, text_of
from retinue.text import one_line

_SECONDS = 60
# Bytes shown on each side of a match in a long line.
_MARGIN = 150


class SearchFiles(FileTool):
    """Find the lines that match a regular expression, in any letter case, in workspace files."""

    name = "search_files"
    pattern: str = Field(min_length=1, max_length=2000)
    path: str = ""
    glob: str = ""
    offset: int = Field(0, ge=0)

    def run(self, desk: Desk) -> str:
        options = re2.Options()  # RE2 takes linear time, whatever pattern a model writes.
        options.log_errors = False
        try:
            pattern = re2.compile(b"(?im)" + self.pattern.encode(errors="replace"), options)
        except re2.error as error:
            fault = one_line(error.args[0].decode(errors="replace"), 100)
            raise BadInput(f"The pattern is not valid RE2 ({fault}). Escape special characters.") from None
        lines = self._search(desk, pattern)
        return page_of_lines(lines, self.offset, desk.scope.page_size // 2, "No matches.")

    def _search(self, desk: Desk, pattern: Any) -> Iterator[str]:
        workspace, deadline, unread, skip = desk.workspace, time.monotonic() + _SECONDS, [], self.offset
        for name in matching_files(workspace, self.path, self.glob):
            if time.monotonic() > deadline:
                yield f"[Stopped after {_SECONDS} s, before {name}. Narrow `path` or `glob`.]"
                break
            if (plain := plain_bytes(f"{workspace.root}/{name}")) is not None and not pattern.search(plain):
                continue
            try:
                text = text_of(workspace.root / name, name)
            except BadInput:
                unread.append(name)
                continue
            for number, line in _matches(pattern, text.encode(errors="replace")):
                if (skip := skip - 1) < 0:  # Only the lines that are shown count as read.
                    desk.read[name] = f"{desk.read.get(name, '')}{line}\n[...]\n"
                yield f"{name}:{number}: {line}"
        if unread:
            yield f"[Not searched, as they hold no readable text: {one_line(', '.join(unread), 200)}]"


def _matches(pattern: Any, text: bytes) -> Iterator[tuple[int, str]]:
    position, counted, number = 0, 0, 1
    while position < len(text) and (found := pattern.search(text, position)):
        start = found.start()
        number, counted = number + text.count(b"\n", counted, start), start
        first, end = max(start - _MARGIN, 0), start + 2 * _MARGIN
        first = max(first, text.rfind(b"\n", first, start) + 1)
        end = line_end if (line_end := text.find(b"\n", start, end)) >= 0 else end
        line = text[first:end].decode(errors="ignore")
        # Half a number must not pass for a whole one.
        line = re.sub(r"^[\d.,]+", "…", line) if first and text[first - 1 : first] != b"\n" else line
        yield number, (re.sub(r"[\d.,]+$", "…", line) if line_end < 0 and end < len(text) else line).strip()
        position = end + (line_end >= 0)
