"""The ledger: one row for each agent, which ends in exactly one status."""

import time
from collections.abc import Sequence
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from retinue.contracts.messages import OPEN, Status
from retinue.jobs.fields import Value
from retinue.jobs.job import Job
from retinue.store import blobs
from retinue.store.database import Db
from retinue.store.schema import agents
from retinue.text import one_line, printable, slug

# A planned row is a promise to delegate, with no workflow. A digest condenses results that do not fit one request.
Kind = Literal["coordinator", "task", "planned", "digest"]


class Task(BaseModel):
    """What an agent is asked to do."""

    text: str
    agent: str = ""
    model: str = ""
    tools: list[str] = []
    context: str = ""
    item: str | None = None

    @property
    def key(self) -> str:
        """Equal for tasks that differ only in spacing."""
        same = {"text": " ".join(self.text.split()), "context": " ".join(self.context.split()), "item": None}
        return blobs.digest_of(self.model_copy(update=same).model_dump_json())


class Agent(BaseModel):
    id: str
    run_id: str
    parent_id: str | None = None
    position: int = 0
    kind: Kind = "task"
    label: str
    depth: int = 0
    task: str | None = None
    task_key: str | None = None
    # The tool call that asked for it, as "turn:index".
    origin: str | None = None
    delegates: bool = False
    setup: str | None = None
    reuse_key: str | None = None
    status: Status = "queued"
    reason: str | None = None
    step: str | None = None
    result: str | None = None
    fields: dict[str, Value] | None = None
    delivered: bool = False
    tokens: int = 0
    cost: int = 0
    started_at: float | None = None
    ended_at: float | None = None

    @property
    def open(self) -> bool:
        return self.status in OPEN

    @property
    def listed(self) -> bool:
        """Whether it is work that the report must account for."""
        return self.kind in ("task", "planned")

    def has_row(self, job: Job) -> bool:
        """Whether it owes the job's fields. Items do, and in a job without items the coordinator's own tasks."""
        return self.listed and self.depth == 1 and (job.items is None or (self.kind == "task" and self.origin is None))


_IS_OPEN = agents.c.status.in_(OPEN)
_GET = sa.select(agents).where(agents.c.id == sa.bindparam("agent"))
_UPDATE = sa.update(agents).where(agents.c.id == sa.bindparam("agent"))
_CHILDREN = sa.select(agents).where(agents.c.parent_id == sa.bindparam("parent")).order_by(agents.c.position)
_SAME_TASK = sa.select(agents).where(agents.c.run_id == sa.bindparam("run"), agents.c.task_key == sa.bindparam("key"))
_SENIORS = sa.select(sa.func.count(), sa.func.coalesce(sa.func.sum(agents.c.cost), 0)).where(
    agents.c.run_id == sa.bindparam("run"),
    agents.c.status == "running",
    agents.c.started_at < sa.bindparam("since"),
    agents.c.depth > 0,
    ~agents.c.delegates,
)


def _all(db: Db, query: sa.Executable, **parameters: Any) -> list[Agent]:
    return [Agent.model_validate(row) for row in db.execute(query, parameters).mappings()]


def find(db: Db, agent_id: str) -> Agent | None:
    return next(iter(_all(db, _GET, agent=agent_id)), None)


def get(db: Db, agent_id: str) -> Agent:
    return _all(db, _GET, agent=agent_id)[0]


def children(db: Db, parent_id: str) -> list[Agent]:
    return _all(db, _CHILDREN, parent=parent_id)


def queued_after(db: Db, parent_id: str, position: int, limit: int) -> list[Agent]:
    # The status is tested on the rows that the parent's index finds, which keeps a page from scanning the run.
    query = _CHILDREN.where(agents.c.position > position, agents.c.status == "queued", agents.c.kind != "planned")
    return _all(db, query.limit(limit), parent=parent_id)


def tree(db: Db, run_id: str) -> list[Agent]:
    """The coordinator first, and each agent before its children."""
    below: dict[str | None, list[Agent]] = {}
    for agent in _all(db, sa.select(agents).where(agents.c.run_id == run_id)):
        below.setdefault(agent.parent_id, []).append(agent)

    def walk(parent: str | None) -> list[Agent]:
        ordered = sorted(below.get(parent, []), key=lambda agent: (agent.kind == "planned", agent.position))
        return [agent for child in ordered for agent in (child, *walk(child.id))]

    return walk(None)


def with_task(db: Db, run_id: str, key: str) -> list[Agent]:
    return _all(db, _SAME_TASK, run=run_id, key=key)


def spawned_count(db: Db, run_id: str) -> int:
    spawned = (agents.c.run_id == run_id) & (agents.c.kind == "task") & agents.c.origin.is_not(None)
    return db.scalar(sa.select(sa.func.count()).where(spawned)) or 0


def seniors(db: Db, agent: Agent) -> tuple[int, int]:
    """How many working sub-agents started before this one, and what they have spent."""
    number, spent = db.execute(_SENIORS, {"run": agent.run_id, "since": agent.started_at or 1e18}).one()
    return number, int(spent)


def count_open(db: Db, run_id: str, parent_id: str, most: int) -> int:
    found = (
        sa.select(agents.c.id).where(agents.c.run_id == run_id, _IS_OPEN, agents.c.parent_id == parent_id).limit(most)
    )
    return len(db.execute(found).all())


def closed_among(db: Db, agent_ids: Sequence[str]) -> set[str]:
    return set(db.scalars(sa.select(agents.c.id).where(agents.c.id.in_(agent_ids), ~_IS_OPEN)))


def task_of(db: Db, agent: Agent) -> Task:
    return Task.model_validate_json(blobs.get(db, agent.task)) if agent.task else Task(text="")


def last_position(siblings: Sequence[Agent]) -> int:
    return max((agent.position for agent in siblings if agent.kind != "planned"), default=0)


def child_of(parent: Agent, position: int, label: str, kind: Kind = "task") -> Agent:
    """A row that is not yet in the ledger. Its id is also its workflow's."""
    name = "-".join(filter(None, ["plan" * (kind == "planned"), str(position), slug(label)]))
    return Agent(
        id=f"{parent.id}/{name}",
        run_id=parent.run_id,
        parent_id=parent.id,
        position=position,
        kind=kind,
        label=printable(label),
        depth=parent.depth + 1,
    )


def add(db: Db, rows: Sequence[Agent], tasks: Sequence[Task] = ()) -> None:
    if tasks:
        digests = blobs.put_all(db, [task.model_dump_json() for task in tasks])
        for row, task, digest in zip(rows, tasks, digests, strict=True):
            row.task, row.task_key, row.delegates = digest, task.key, "spawn" in task.tools
    if rows:
        db.execute(agents.insert(), [row.model_dump() for row in rows])


def remove(db: Db, agent_id: str) -> None:
    db.execute(sa.delete(agents).where(agents.c.id == agent_id))


def update(db: Db, agent_id: str, /, **values: Any) -> None:
    db.execute(_UPDATE, {"agent": agent_id, **values})


def mark_delivered(db: Db, rows: Sequence[Agent]) -> None:
    if rows:
        db.execute(_UPDATE, [{"agent": row.id, "delivered": True} for row in rows])


def close(db: Db, agent: Agent, status: Status, reason: str | None = None, **values: Any) -> Agent:
    """Gives an open agent its one status, and closes all that is still open beneath it. The run must be locked."""
    if not agent.open:
        return agent
    ending = {"status": status, "reason": reason and one_line(reason, 500), "step": None, "ended_at": time.time()}
    update(db, agent.id, **ending, **values)
    if agent.delegates:
        beneath = sa.update(agents).where(
            agents.c.run_id == agent.run_id, _IS_OPEN, agents.c.id.startswith(agent.id + "/", autoescape=True)
        )
        if status != "cancelled":
            skipped = {"status": "skipped", "reason": ending["reason"] or "its parent ended first"}
            db.execute(beneath.where(agents.c.status == "queued").values(ending | skipped))
        db.execute(beneath.values(ending | {"status": "failed" if status == "failed" else "cancelled"}))
    return agent.model_copy(update=ending | values)


def skip_queued(db: Db, run_id: str, reason: str) -> None:
    queued = sa.update(agents).where(agents.c.run_id == run_id, agents.c.status == "queued", agents.c.kind == "task")
    db.execute(queued.values(status="skipped", reason=reason, step=None, ended_at=time.time()))
