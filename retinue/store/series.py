"""What carries over between the runs of one job file: its last answer, and each item's last good result."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from retinue.jobs.fields import Value
from retinue.store.database import Db, insert_new
from retinue.store.schema import baselines, series

# The key of the coordinator's own baseline.
ANSWER = ""


class Series(BaseModel):
    id: str
    last_run: str | None = None
    last_at: float | None = None
    answer: str | None = None
    # Scheduled runs that have failed in a row.
    failures: int = 0


class Baseline(BaseModel):
    series_id: str
    item: str
    label: str
    # The agent that did the work, whose observations it rests on.
    agent_id: str
    done_at: float
    # Stands for all that the agent was told.
    reuse_key: str | None
    reusable: bool
    result: str
    fields: dict[str, Value] | None


def lock(db: Db, series_id: str) -> Series:
    insert_new(db, series, Series(id=series_id).model_dump())
    return Series.model_validate(db.execute(_one(series_id).with_for_update()).mappings().one())


def get(db: Db, series_id: str) -> Series:
    return Series.model_validate(db.execute(_one(series_id)).mappings().first() or {"id": series_id})


def update(db: Db, series_id: str, **values: Any) -> None:
    db.execute(sa.update(series).where(series.c.id == series_id).values(values))


def baselines_of(db: Db, series_id: str) -> dict[str, Baseline]:
    rows = db.execute(sa.select(baselines).where(baselines.c.series_id == series_id).order_by(baselines.c.label))
    return {row["item"]: Baseline.model_validate(row) for row in rows.mappings()}


def replace_baselines(db: Db, series_id: str, new: Sequence[Baseline], removed: Collection[str]) -> None:
    if items := [{"gone": item} for item in [*removed, *(baseline.item for baseline in new)]]:
        gone = (baselines.c.series_id == series_id) & (baselines.c.item == sa.bindparam("gone"))
        db.execute(sa.delete(baselines).where(gone), items)
    insert_new(db, baselines, [baseline.model_dump() for baseline in new])


def _one(series_id: str) -> sa.Select[Any]:
    return sa.select(series).where(series.c.id == series_id)
