"""What a report holds. It is saved when the run ends, and every format is rendered from it."""

from functools import cached_property
from urllib.parse import quote as url_quote

from retinue.reports.prose import Citation
from retinue.reports.view import AgentView, RunView
from retinue.text import dollars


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

    def verdict(self, target: str, quote: str) -> Citation:
        unchecked = Citation(target=target, quote=quote, source=target, problem="it was not checked")
        return self._citations.get((target, quote), unchecked)

    def address_of(self, source: str) -> str:
        return url_quote(source, safe="/:?&=@+,;[]")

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
