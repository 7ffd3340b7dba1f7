"""Frees the bulk of old runs. Their reports, ledgers and bills stay, and so does all that reuse needs."""

import sqlalchemy as sa
from pydantic import BaseModel

from retinue.store import schema
from retinue.store.database import Db
from retinue.store.schema import agents, baselines, blobs, observations, runs


class Pruned(BaseModel):
    runs: int
    bytes: int


def prune(db: Db, ended_before: float) -> Pruned:
    if db.dialect.name == "postgresql":  # Or a writer could point to content just as it is found to be unused.
        db.exec_driver_sql("LOCK TABLE blobs IN ACCESS EXCLUSIVE MODE")
    is_old = (runs.c.ended_at < ended_before) & ~runs.c.pruned
    old_runs = sa.select(runs.c.id).where(is_old)
    old_agents = sa.select(agents.c.id).where(agents.c.run_id.in_(old_runs))
    for table in (schema.entries, schema.turns):
        db.execute(sa.delete(table).where(table.c.agent_id.in_(old_agents)))
    for table in (schema.sources, schema.links, schema.claims):
        db.execute(sa.delete(table).where(table.c.run_id.in_(old_runs)))
    db.execute(sa.update(agents).where(agents.c.run_id.in_(old_runs)).values(setup=None))
    count = db.execute(sa.update(runs).where(is_old).values(pruned=True)).rowcount
    of_pruned_runs = sa.select(agents.c.id).join(runs, runs.c.id == agents.c.run_id).where(runs.c.pruned)
    db.execute(
        sa.delete(observations).where(
            observations.c.agent_id.in_(of_pruned_runs.except_(sa.select(baselines.c.agent_id)))
        )
    )

    pointers = (column for table in schema.metadata.tables.values() for column in table.c if column.info.get("blob"))
    unused = blobs.c.digest.in_(sa.select(blobs.c.digest).except_(*map(sa.select, pointers)))
    size = db.scalar(sa.select(sa.func.sum(sa.func.length(blobs.c.body))).where(unused))
    db.execute(sa.delete(blobs).where(unused))
    return Pruned(runs=count, bytes=size or 0)
