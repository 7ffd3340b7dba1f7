"""Snapshots of what a run read, against which its citations are checked."""

import time
from collections.abc import Mapping

import sqlalchemy as sa

from retinue.store import blobs
from retinue.store.database import Db, insert_new
from retinue.store.schema import sources

_DIGESTS = sa.select(sources.c.digest).where(
    sources.c.run_id == sa.bindparam("run"), sources.c.name == sa.bindparam("name")
)


def add(db: Db, run_id: str, texts: Mapping[str, str]) -> None:
    rows = [
        {"run_id": run_id, "name": _short(name), "digest": blobs.put(db, text), "read_at": time.time()}
        for name, text in texts.items()
    ]
    insert_new(db, sources, rows)


def snapshots(db: Db, run_id: str, name: str) -> list[str]:
    """A source has several if it changed during the run, or if searches showed parts of it."""
    return [blobs.get(db, digest) for digest in db.scalars(_DIGESTS, {"run": run_id, "name": _short(name)}).all()]


def copy(db: Db, from_run: str, to_run: str) -> None:
    rows = db.execute(sa.select(sources).where(sources.c.run_id == from_run)).mappings()
    insert_new(db, sources, [{**row, "run_id": to_run} for row in rows])


def names(db: Db, run_id: str) -> list[str]:
    return list(db.scalars(sa.select(sources.c.name).where(sources.c.run_id == run_id).distinct().order_by("name")))


def same_in(db: Db, first_run: str, second_run: str) -> bool:
    """Whether two runs read something, and read exactly the same."""
    query = sa.select(sources.c.name, sources.c.digest)
    first, second = (set(db.execute(query.where(sources.c.run_id == run_id))) for run_id in (first_run, second_run))
    return bool(first) and first == second


def _short(name: str) -> str:
    """PostgreSQL cannot index a long text."""
    return name if len(name) <= 500 else name[:400] + blobs.digest_of(name)
