"""A follow-up's tools. They read what earlier runs saved, and never a transcript."""

from collections.abc import Iterator

from pydantic import Field

from activities.tools.listing import page_of_lines
from activities.tools.tool import DelegationTool, Effect, Team, label_key, page_of
from retinue.errors import BadInput
from retinue.files.names import source_name
from retinue.reports.markdown import render_markdown
from retinue.reports.report import Report
from retinue.store import runs, sources
from retinue.text import one_line


class SearchSaved(DelegationTool):
    """Find the lines that hold all these words, in the earlier run's results and in the sources that it read."""

    name = "search_saved"
    words: str = Field(pattern=r"\S", max_length=200)
    offset: int = Field(0, ge=0)

    def run(self, team: Team) -> Effect:
        return Effect(page_of_lines(self._lines(team), self.offset, team.scope.page_size // 2, "No matches."))

    def _lines(self, team: Team) -> Iterator[str]:
        words = self.words.lower().split()
        for name, text in _everything(team):
            for line in text.splitlines() if words[0] in text.lower() else []:
                if all(word in line.lower() for word in words):
                    start = max(line.lower().find(words[0]) - 150, 0)
                    yield f"{one_line(name)}: {line[start : start + 450].strip()}"


class ReadSaved(DelegationTool):
    """Read a result by its task's label, a source by its path or URL, or with no name the whole report. In pages."""

    name = "read_saved"
    label: str = ""
    offset: int = Field(0, ge=0)

    def run(self, team: Team) -> Effect:
        if not self.label:
            found = [render_markdown(_reports(team)[0])]
        else:
            found = [text for name, text in _results(team) if label_key(name) == label_key(self.label)]
            found = found or sources.snapshots(team.db, team.scope.run.id, source_name(self.label, None))
        if not found:
            raise BadInput(f"Nothing was saved as {one_line(self.label)!r}. search_saved shows the names.")
        return Effect(page_of("\n\n".join(found), self.offset, team.scope.page_size))


def _reports(team: Team) -> list[Report]:
    """The first run's, and that of the follow-up that this one follows."""
    return [Report.load(team.db, runs.get(team.db, run_id)) for run_id in team.scope.run.options.about]


def _results(team: Team) -> Iterator[tuple[str, str]]:
    for report in _reports(team):
        yield from ((agent.label, report.result_with_fields(agent)) for agent in report.agents)
        yield "answer", report.answer


def _everything(team: Team) -> Iterator[tuple[str, str]]:
    yield from _results(team)
    for name in sources.names(team.db, team.scope.run.id):
        yield from ((name, text) for text in sources.snapshots(team.db, team.scope.run.id, name))
