"""What a report holds. It is saved when the run ends, and every format is rendered from it."""

from functools import cached_property
from typing import get_args

from retinue.errors import RetinueError
from retinue.files.names import is_url
from retinue.reports.changes import Change, Kind
from retinue.reports.prose import Citation
from retinue.reports.view import AgentView, RunView
from retinue.store import blobs
from retinue.store.database import Db
from retinue.store.runs import Run
from retinue.text import day, dollars, one_line


class Report(RunView):
    task: str
    answer: str
    # Each sub-agent's result, by its id.
    results: dict[str, str]
    field_names: list[str]
    # The ids of the agents that have a row in the table of fields.
    rows: list[str]
    cited: list[Citation]
    # The digest of each file that agents wrote, by its path.
    files: dict[str, str]

    # When the run that it is compared with began.
    since: float | None
    changed: list[Change]

    @classmethod
    def load(cls, db: Db, run: Run) -> "Report":
        if run.report is None:
            raise RetinueError(f"{run.id} is still running, so it has no report yet. `retinue watch` follows it.")
        return cls.model_validate_json(blobs.get(db, run.report))

    def result_with_fields(self, agent: AgentView) -> str:
        values = [f"{name}: {_cell(value)}" for name, value in (agent.fields or {}).items()]
        return "\n".join([*values, self.results.get(agent.id, f"({agent.status})")])

    @property
    def change_table(self) -> list[list[str]]:
        """A header, and a row for each changed value and each other item that is not unchanged."""
        rows = [["item", "change", "field", "before", "now"]]
        for change in sorted(self.changed, key=lambda change: get_args(Kind).index(change.kind)):
            values = [[name, _cell(old), _cell(new)] for name, (old, new) in change.values.items()]
            rows += [
                [change.label, change.kind, *row]
                for row in values or [["", "", change.note]]
                if change.kind != "unchanged"
            ]
        return rows

    @property
    def change_lines(self) -> list[str]:
        same = [change.label for change in self.changed if change.kind == "unchanged"]
        lines = [f"Since {day(self.since or 0)}: {self.change_counts}."]
        lines += [f"Unchanged: {one_line(', '.join(same), 1000)}."] * (0 < len(same) < len(self.changed))
        return lines + [f"The answer below is {self.coordinator.reason}."] * (self.coordinator.status == "reused")

    def verdict(self, target: str, quote: str) -> Citation:
        unchecked = Citation(target=target, quote=quote, source=target, problem="it was not checked")
        return self._citations.get((target, quote), unchecked)

    @cached_property
    def addresses(self) -> dict[str, str]:
        """Each web source, as it was cited."""
        return {each.source: each.target.partition("#")[0] for each in self.cited if is_url(each.source)}

    @property
    def gaps(self) -> list[AgentView]:
        return [agent for agent in self.agents + self.digests if agent.status not in ("done", "reused")]

    @property
    def table(self) -> list[list[str]]:
        """A header, and then one row for every item."""
        agents = {agent.id: agent for agent in self.agents}
        return [["item", "status", *self.field_names]] + [
            [agent.label, agent.status, *(_cell((agent.fields or {}).get(name)) for name in self.field_names)]
            for agent in map(agents.__getitem__, self.rows)
        ]

    @property
    def sources(self) -> dict[str, list[str]]:
        """The verified quotes from each source."""
        quotes: dict[str, dict[str, None]] = {}
        for citation in self.cited:
            if citation.problem is None:
                quotes.setdefault(citation.source, {})[citation.quote] = None
        return {source: list(found) for source, found in quotes.items()}

    @property
    def cost_lines(self) -> list[str]:
        used = self.usage
        lines = [
            f"{self.bill}, in {self.seconds:,.1f} s.",
            f"Tokens: {used.input_tokens:,} input, {used.cache_read_tokens:,} read from the cache, "
            f"{used.cache_write_tokens:,} written to it, {used.output_tokens:,} output.",
        ]
        if self.estimated_usd:
            lines.append(f"{dollars(self.estimated_usd)} of that is an estimate, for calls that were lost or stopped.")
        if self.projected_usd is not None:
            lines.append(f"At this rate, all the items would cost about {dollars(self.projected_usd)}.")
        return lines

    @cached_property
    def _citations(self) -> dict[tuple[str, str], Citation]:
        return {(citation.target, citation.quote): citation for citation in self.cited}


def _cell(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
