"""When every worker must hold off from a model or a web host."""

import time

import sqlalchemy as sa

from retinue.store.database import Db, insert_new
from retinue.store.schema import pauses

_GET = sa.select(pauses.c.until, pauses.c.reason).where(pauses.c.name == sa.bindparam("name"))


def extend(db: Db, name: str, until: float, reason: str) -> None:
    insert_new(db, pauses, {"name": name, "until": until, "reason": reason})
    earlier = sa.update(pauses).where(pauses.c.name == name, pauses.c.until < until)
    db.execute(earlier.values(until=until, reason=reason))


def remaining(db: Db, name: str) -> tuple[float, str] | None:
    """The seconds that are left, and why."""
    row = db.execute(_GET, {"name": name}).first()
    return (row.until - time.time(), row.reason) if row and row.until > time.time() else None


def next_slot(db: Db, name: str, interval: float) -> float:
    """Takes the next of a series of evenly spaced turns, and returns the seconds until it."""
    extend(db, name, now := time.time(), "")
    slot: float = db.execute(_GET.with_for_update(), {"name": name}).one().until
    extend(db, name, slot + interval, "")
    return slot - now
