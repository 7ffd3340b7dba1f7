"""A run as people and scripts see it."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import BaseModel

from retinue.contracts.messages import RunStatus, Status
from retinue.jobs.fields import Value
from retinue.pricing import NANO
from retinue.reports.changes import Kind
from retinue.store import approvals, deliveries, ledger, spend
from retinue.store.approvals import Approval
from retinue.store.database import Db
from retinue.store.deliveries import Delivery
from retinue.store.runs import Run
from retinue.text import count, dollars

REHEARSAL = "Rehearsal: a script stood in for the model. Its words mean nothing, and no money was spent."
EXIT_STATUS: dict[RunStatus, int] = {"running": 0, "done": 0, "failed": 1, "cancelled": 1, "partial": 3}


class AgentView(BaseModel):
    id: str
    parent: str | None
    label: str
    kind: Literal["coordinator", "task", "planned", "digest"]
    depth: int
    status: Status
    reason: str | None
    step: str | None
    fields: dict[str, Value] | None
    tokens: int
    cost_usd: float
    started_at: float | None
    ended_at: float | None

    @classmethod
    def of(cls, agent: ledger.Agent) -> "AgentView":
        return cls(**agent.__dict__, parent=agent.parent_id, cost_usd=agent.cost / NANO)


class CitationCounts(BaseModel):
    verified: int
    unverified: int


class RunLine(BaseModel):
    """What a list of runs shows."""

    id: str
    name: str
    status: RunStatus
    reason: str | None
    rehearsal: bool
    started_at: float
    seconds: float
    cost_usd: float

    @classmethod
    def of(cls, run: Run) -> "RunLine":
        seconds = round((run.ended_at or time.time()) - run.started_at, 3)
        return RunLine(**run.__dict__, rehearsal=run.options.rehearse, seconds=seconds, cost_usd=run.spent / NANO)


class RunView(RunLine):
    report: str | None = None
    # The folder that holds the files that agents wrote.
    output: str | None = None
    approvals: list[Approval]
    # Why an open run may not be moving.
    warning: str | None = None
    budget_usd: float
    # The part of the cost that the API never reported, because a call was lost or stopped.
    estimated_usd: float
    # With --limit, what all the items would cost.
    projected_usd: float | None
    usage: spend.Totals
    citations: CitationCounts
    notice: str | None
    # How many items are new, removed, changed or unchanged, or could not be checked. Empty for a series' first run.
    changes: dict[str, int]
    deliveries: list[Delivery]
    coordinator: AgentView
    agents: list[AgentView]
    digests: list[AgentView]

    @property
    def coverage(self) -> str:
        return coverage(agent.status for agent in self.agents)

    @property
    def change_counts(self) -> str:
        return ", ".join(f"{self.changes[kind]:,} {kind}" for kind in get_args(Kind) if kind in self.changes)

    @property
    def bill(self) -> str:
        text = f"{dollars(self.cost_usd)} of {dollars(self.budget_usd)}{' (simulated)' * self.rehearsal}"
        return f"{text}, {count(self.usage.calls, 'model call')}, {self.usage.total:,} tokens"


def view_of(db: Db, run: Run, tree: list[ledger.Agent] | None = None) -> RunView:
    root, *rest = tree or ledger.tree(db, run.id)
    bill = spend.bill(db, run.id)
    return RunView(
        **RunLine.of(run).model_dump(),
        budget_usd=run.budget / NANO,
        estimated_usd=bill.estimated / NANO,
        projected_usd=_projection(run, rest),
        usage=bill.usage,
        approvals=approvals.waiting(db, run.id),
        citations=CitationCounts(verified=run.tally.verified, unverified=run.tally.unverified),
        notice=run.notice,
        changes=run.tally.changes,
        deliveries=deliveries.of(db, run.id),
        coordinator=AgentView.of(root),
        agents=[AgentView.of(agent) for agent in rest if agent.listed],
        digests=[AgentView.of(agent) for agent in rest if not agent.listed],
    )


def coverage(statuses: Iterable[Status]) -> str:
    counts = Counter(statuses)
    parts = ", ".join(f"{number:,} {status}" for status, number in counts.most_common())
    return f"{count(counts.total(), 'task')}: {parts}" if counts else "no tasks"


def _projection(run: Run, agents: list[ledger.Agent]) -> float | None:
    items = [agent for agent in agents if agent.depth == 1 and agent.kind == "task" and agent.origin is None]
    tried = sum(item.status in ("done", "partial") for item in items)
    if not run.options.limit or not tried or run.status == "running":
        return None
    by_sub_agents = sum(agent.cost for agent in agents)
    return (run.spent + by_sub_agents * (len(items) / tried - 1)) / NANO
