"""One row for each run."""

import time
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic import BaseModel, TypeAdapter

from retinue.contracts.messages import RunStatus
from retinue.errors import BadInput
from retinue.jobs.job import Options, Revision
from retinue.pricing import NANO, nano
from retinue.settings import fingerprint
from retinue.store import ledger, series
from retinue.store.database import Db
from retinue.store.schema import jobs, runs
from retinue.text import dollars


class OwnTool(BaseModel):
    """One of a job's Python functions, or a tool of one of its MCP servers."""

    name: str
    description: str
    input_schema: dict[str, Any]
    server: str | None = None
    remote_name: str = ""
    safe: bool = False
    read_only: bool = False


OWN_TOOLS = TypeAdapter(list[OwnTool])


class Tally(BaseModel):
    """Counted once, as a run ends."""

    verified: int = 0
    unverified: int = 0
    prompt_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    tasks: int = 0
    reused: int = 0
    sub_agents: int = 0
    changes: dict[str, int] = {}


class Run(BaseModel):
    id: str
    name: str
    series: str
    revision: str
    options: Options
    status: RunStatus = "running"
    reason: str | None = None
    # Digests of what a worker found when it opened the run. `map` is always set then.
    map: str | None = None
    own_tools: str | None = None
    repository: str | None = None
    report: str | None = None
    # Something that the user must know about the series.
    notice: str | None = None
    pruned: bool = False
    tally: Tally = Tally()
    budget: int
    spent: int = 0
    reserved: int = 0
    # Of the results that the coordinator will have to read.
    result_bytes: int = 0
    done_count: int = 0
    done_cost: int = 0
    started_at: float
    ended_at: float | None = None

    @property
    def usual_cost(self) -> int:
        """The mean cost of a finished task, or zero while there is none."""
        return self.done_cost // max(self.done_count, 1)


_GET = sa.select(runs).where(runs.c.id == sa.bindparam("run"))
_LOCK = _GET.with_for_update()
_UPDATE = sa.update(runs).where(runs.c.id == sa.bindparam("run"))


def create(db: Db, run_id: str, digest: str, revision: Revision, options: Options) -> Run:
    """Adds a run, with its coordinator as the root of the ledger."""
    job = options.apply(revision.job)
    run = Run(
        id=run_id,
        name=job.name,
        series=revision.series + (fingerprint(job.workspace) if job.workspace != revision.job.workspace else ""),
        revision=digest,
        options=options,
        budget=nano(job.budget),
        started_at=time.time(),
    )
    if job.monthly_budget and not options.rehearse:
        zone = ZoneInfo(job.schedule.timezone if job.schedule else "UTC")
        left = max(nano(job.monthly_budget) - _taken_this_month(db, revision.series, zone), 0)
        if left < run.budget:
            run.budget = left
            run.notice = f"Only {dollars(left / NANO)} of the monthly budget of {dollars(job.monthly_budget)} was left."
    db.execute(runs.insert(), run.model_dump(mode="json"))
    root = ledger.Agent(id=run_id, run_id=run_id, kind="coordinator", label=job.name, delegates=not options.solo)
    ledger.add(db, [root.model_copy(update={"status": "running", "started_at": run.started_at})])
    return run


def _taken_this_month(db: Db, series_id: str, zone: ZoneInfo) -> int:
    """A run that is still open may yet spend its whole budget. Runs on other workspaces count, under longer ids."""
    series.lock(db, series_id)
    first = datetime.now(zone).replace(day=1, hour=0, minute=0, second=0, microsecond=0).timestamp()
    query = sa.select(runs.c.status, runs.c.budget, runs.c.spent, runs.c.options)
    rows = db.execute(query.where(runs.c.series.between(series_id, series_id + "g"), runs.c.started_at >= first))
    return sum(row.budget if row.status == "running" else row.spent for row in rows if not row.options["rehearse"])


def find(db: Db, run_id: str) -> Run | None:
    row = db.execute(_GET, {"run": run_id}).mappings().first()
    return Run.model_validate(row) if row else None


def get(db: Db, run_id: str) -> Run:
    return Run.model_validate(db.execute(_GET, {"run": run_id}).mappings().one())


def lock(db: Db, run_id: str) -> Run:
    """The run, held against other writers until the transaction ends."""
    return Run.model_validate(db.execute(_LOCK, {"run": run_id}).mappings().one())


def update(db: Db, run_id: str, **values: Any) -> None:
    db.execute(_UPDATE, {"run": run_id, **values})


def newest(db: Db, *, limit: int | None = None, only_open: bool = False, since: float = 0) -> list[Run]:
    query = sa.select(runs).where(runs.c.started_at >= since).order_by(runs.c.started_at.desc()).limit(limit)
    if only_open:
        query = query.where(runs.c.status == "running")
    return [Run.model_validate(row) for row in db.execute(query).mappings()]


def latest_named(db: Db, name: str) -> str | None:
    """Refuses a name that recent runs of different job files share."""
    query = (
        sa.select(runs.c.id, jobs.c.origin).join(jobs, jobs.c.revision == runs.c.revision).where(runs.c.name == name)
    )
    latest = {
        row.origin: row.id for row in reversed(db.execute(query.order_by(runs.c.started_at.desc()).limit(10)).all())
    }
    if len(latest) > 1:
        choices = "; ".join(f"{run_id} for {origin}" for origin, run_id in latest.items())
        raise BadInput(f"Several job files are called {name!r}. Give a run's id: {choices}.")
    return next(iter(latest.values()), None)
