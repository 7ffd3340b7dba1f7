"""A job's items, read afresh for each run."""

import csv
import glob
import io
import os
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

from retinue.errors import BadInput
from retinue.files.decoding import as_typed, read_bytes, text_from
from retinue.files.workspace import Workspace
from retinue.jobs.job import MAX_ITEMS, ItemSource, Job
from retinue.text import one_line, suggestion

MAX_ITEM_LENGTH = 2000
_PLACEHOLDER = re.compile(r"\{([^{}\n]{1,100})\}")


class Item(BaseModel):
    label: str
    columns: dict[str, str] = {}
    # A file that no agent may read.
    withheld: bool = False
    # Its whole row, where nothing else tells it from another item.
    row: str = ""

    def fill(self, template: str) -> str:
        """The template with `{item}` and this row's columns filled in. Other braces stay as they are."""
        values = self.columns | {"item": self.label}
        used = {_key(name) for name in _PLACEHOLDER.findall(template)}
        text = _PLACEHOLDER.sub(lambda found: values.get(_key(found[1]), found[0]), template)
        named = any(values.get(name) == self.label for name in used)
        text = text if named else f"{text}\n\nDo this for one item only: {self.label}"
        return f"{text}\n\nIts row in the list: {self.row}" if self.row else text


def read_items(job: Job) -> list[Item]:
    """Each item once, in the order given."""
    if job.items is None:
        return []
    if isinstance(job.items, list):
        items, source = [Item(label=item) for item in job.items], "`items`"
    elif job.items.file:
        items, source = _from_file(job.items.file, job.items), str(job.items.file)
    else:
        items, source = _from_glob(job.items, job.workspace), f"The glob {job.items.glob}"
    template = job.each or job.task
    names = {_key(name) for name in _PLACEHOLDER.findall(template)}
    unique = {(item.label, *item.columns.values()): item for item in items if item.label}
    alike = Counter(briefed := [(item.label, *map(item.columns.get, names)) for item in unique.values()])
    for item, key in zip(unique.values(), briefed, strict=True):
        if alike[key] > 1:
            item.row = ", ".join(f"{name}: {cell}" for name, cell in item.columns.items())
    if not unique:
        raise BadInput(f"{source} gives no items. Add some, or remove `items`.")
    if len(items) > MAX_ITEMS:
        raise BadInput(f"{source} gives more than {MAX_ITEMS:,} items, the limit for one run. Split the job.")
    if long := next((item for item in items if len(item.label) > MAX_ITEM_LENGTH), None):
        raise BadInput(
            f"The item {one_line(long.label, 40)!r} is over {MAX_ITEM_LENGTH:,} characters. "
            "Name each item briefly, and put the rest in another column or a file."
        )
    known = {"item", *items[0].columns}
    for name in sorted(names - known):
        if job.each and re.fullmatch(r"[\w ()%/.-]+", name):
            raise BadInput(f"`each` uses {{{name}}}, which the items do not have. {suggestion(name, known)}")
    return list(unique.values())


def _key(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _from_glob(source: ItemSource, folder: Path | None) -> list[Item]:
    if folder is None:
        raise BadInput("The items are files, but the job has no `workspace` to read them in. Add one that holds them.")
    workspace = Workspace(folder)
    items = []
    within, name = os.path.split(str(source.glob))
    any_case = re.sub(
        r"\[.*?\]|([A-Za-z])", lambda part: f"[{part[1]}{part[1].swapcase()}]" if part[1] else part[0], name
    )
    for match in glob.iglob(f"{within}/{any_case}", recursive=True):  # noqa: PTH207 - Path.glob takes no absolute pattern
        path = Path(match).parent.resolve() / Path(match).name
        if not path.is_relative_to(workspace.root):
            raise BadInput(
                f"The item {match} is outside the workspace {workspace.root}. Correct `glob` or `workspace`."
            )
        # A file that cannot be read is a gap to report. All that is in an ignored folder is left out with the folder.
        if workspace.shows(workspace.name(path.parent)):
            items.append(item := Item(label=os.fsencode(workspace.name(path)).decode(errors="replace")))
            try:
                workspace.find(str(path))
            except BadInput:
                item.withheld = True
                if path.is_dir():
                    items.pop()
        if len(items) > MAX_ITEMS:
            break
    return sorted(items, key=lambda item: item.label)


def _from_file(path: Path, source: ItemSource) -> list[Item]:
    data, column = read_bytes(path, str(path)), source.column
    if data.startswith(b"PK\x03\x04"):
        return _from_table(_sheet(data, source), column, path)
    text = as_typed(text_from(data, str(path)))
    if column is None and path.suffix.lower() not in (".csv", ".tsv"):
        return [Item(label=line.strip()) for line in text.splitlines() if line.strip()]
    return _from_table(_rows(text, column, path), column, path)


def _sheet(data: bytes, source: ItemSource) -> list[list[str]]:
    from retinue.files.spreadsheets import sheets  # Slow to import.

    try:
        found = {name: rows for name, rows in sheets(data, 2 * MAX_ITEMS).items() if rows}
    except Exception as error:  # openpyxl passes on whatever zipfile and the XML parser raise.
        raise BadInput(
            f"{source.file} is not an xlsx workbook ({one_line(str(error), 80)}). Save it as one."
        ) from error
    if source.sheet:
        chosen = [name for name in found if _key(name) == _key(source.sheet)]
        if not chosen:
            raise BadInput(f"{source.file} has no sheet {source.sheet!r}. {suggestion(source.sheet, found)}")
    else:
        chosen = [
            name for name, rows in found.items() if source.column and _header_index(rows, source.column) is not None
        ]
    if len(chosen) > 1:
        raise BadInput(f"{source.file} has that column on several sheets. Say which, as in `sheet: {chosen[0]}`.")
    return found[chosen[0]] if chosen else next(iter(found.values()), [])


def _rows(text: str, column: str | None, path: Path) -> list[list[str]]:
    """Splits by the separator that makes the column a cell of the widest header."""
    if declared := re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE):
        text = "\n" + text[declared.end() :]

    def split(separator: str, limit: int, strict: bool = False) -> list[list[str]]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
        return [[cell.strip() for cell in row] for row in islice((row for row in reader if "".join(row)), limit)]

    def header_width(separator: str) -> int:
        rows = split(separator, 50)
        index = _header_index(rows, column)
        return 0 if index is None else len(rows[index])

    spanning = ""
    try:
        separator = declared[1] if declared else max(",;\t|", key=header_width)
        rows = split(separator, 2 * MAX_ITEMS)
        if spanning := next((cell for row in rows for cell in row if "\n" in cell), ""):
            split(separator, 2 * MAX_ITEMS, strict=True)  # A stray quote would swallow the rows after it.
    except csv.Error as error:
        where = f", at {one_line(spanning, 40)!r} or later" * bool(spanning)
        raise BadInput(f"{path} has a quote that is never closed{where} ({error}). Close it.") from error
    return rows


def _header_index(rows: list[list[str]], column: str | None) -> int | None:
    """The header is the widest row that names the column, so that a title above it is passed over."""
    named = [
        index
        for index, row in enumerate(rows[:50])
        if (_key(column) in map(_key, row) if column else index == 0 and any(row))
    ]
    return max(named, key=lambda index: sum(map(bool, rows[index])), default=None)


def _from_table(rows: list[list[str]], column: str | None, path: Path) -> list[Item]:
    rows = [row for row in rows if any(row)]
    if not rows:
        return []
    widest = max(rows[:50], key=lambda row: sum(map(bool, row)))
    if column is None:
        raise BadInput(
            f"Say which column of {path} holds the items, as in `column: {one_line(next(filter(None, widest)), 40)}`. "
            "If the file has no header row, name it .txt."
        )
    index = _header_index(rows, column)
    if index is None:
        raise BadInput(f"{path} has no column {column!r}. {suggestion(column, filter(None, widest))}")
    header = [_key(cell) for cell in rows[index]]
    # Of other columns with one name, the first keeps it.
    header = [
        f"{name} {place + 1}" if name and name in header[:place] and name != _key(column) else name
        for place, name in enumerate(header)
    ]
    if header.count(_key(column)) > 1:
        raise BadInput(f"{path} has two columns called {column!r}. Rename one.")
    items = []
    for row in rows[index + 1 :]:
        shown = one_line(", ".join(row), 60)
        if any(row[len(header) :]):
            raise BadInput(f"{path}: the row {shown!r} has more cells than the header. Put quotes around its text.")
        if row == rows[index]:
            continue
        cells = {name: cell for name, cell in zip(header, row + [""] * len(header), strict=False) if name}
        if not cells[_key(column)]:
            raise BadInput(f"{path}: the row {shown!r} has no {column}. Fill it in, or remove the row.")
        items.append(Item(label=cells[_key(column)], columns=cells))
    return items
