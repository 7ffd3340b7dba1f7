"""Saved jobs. A revision never changes, and is named by its digest."""

import threading
import time

import cachetools
import sqlalchemy as sa

from retinue.errors import BadInput
from retinue.jobs.job import Revision
from retinue.store import blobs
from retinue.store.database import Db, insert_new
from retinue.store.schema import jobs
from retinue.text import one_line


def save(db: Db, revision: Revision) -> str:
    digest = blobs.put(db, revision.model_dump_json())
    row = {"revision": digest, "name": revision.job.name, "origin": str(revision.origin or ""), "saved_at": time.time()}
    insert_new(db, jobs, row | {"scheduled": revision.job.schedule is not None})
    db.execute(sa.update(jobs).where(jobs.c.revision == digest).values(saved_at=row["saved_at"]))
    return digest


# Every step of a run needs its job, and a digest always names the same one.
@cachetools.cached(cachetools.LRUCache(64), key=lambda _db, digest: digest, lock=threading.Lock())
def load(db: Db, digest: str) -> Revision:
    return Revision.model_validate_json(blobs.get(db, digest))


def exists(db: Db, digest: str) -> bool:
    return db.scalar(sa.select(jobs.c.name).where(jobs.c.revision == digest)) is not None


def scheduled_names(db: Db) -> list[str]:
    """The jobs that have ever had a `schedule`."""
    return list(db.scalars(sa.select(jobs.c.name).where(jobs.c.scheduled).distinct().order_by(jobs.c.name)))


def find(db: Db, name: str, revision: str | None) -> str:
    """The digest of a job's given revision, or else of its latest."""
    query = sa.select(jobs).where(jobs.c.name == name).order_by(jobs.c.saved_at.desc())
    rows = db.execute(query.where(jobs.c.revision == revision) if revision else query).all()
    if not rows:
        raise BadInput(
            f"The worker's store has no job {one_line(name, 100)!r}. Run or schedule its file once to save it, and "
            "check that the starter and the worker use one store."
        )
    latest = {row.origin: row.revision for row in reversed(rows)}
    if len(latest) > 1:
        choices = "; ".join(f"{digest} for {origin}" for origin, digest in latest.items())
        raise BadInput(f"Several job files are called {name!r}. Give a revision too: {one_line(choices, 1000)}.")
    return str(rows[0].revision)
