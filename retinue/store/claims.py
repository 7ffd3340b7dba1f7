"""Work that a run does once, whichever agent or worker asks: a fetch, a search, a call with side effects."""

import time
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from retinue.processes import has_died, this_process
from retinue.store import blobs
from retinue.store.database import Db, insert_new
from retinue.store.schema import claims


@dataclass(frozen=True)
class Claim:
    # "lost" means that the work was begun, and that whoever began it is gone.
    state: Literal["new", "busy", "lost", "done", "failed"]
    text: str = ""


def take(db: Db, run_id: str, key: str, seconds: float) -> Claim:
    """Only for a process that is not itself doing that work. A new or lost claim becomes the caller's."""
    insert_new(db, claims, {"run_id": run_id, "key": key, "state": "new"})
    row = db.execute(sa.select(claims).where(_is(run_id, key)).with_for_update()).one()
    if row.result:
        return Claim(row.state, blobs.get(db, row.result))
    if row.holder not in (None, this_process()) and row.until > time.time() and not has_died(row.holder):
        return Claim("busy")
    db.execute(sa.update(claims).where(_is(run_id, key)).values(holder=this_process(), until=time.time() + seconds))
    return Claim("lost" if row.holder else "new")


def finish(db: Db, run_id: str, key: str, outcome: Claim) -> None:
    db.execute(
        sa.update(claims).where(_is(run_id, key)).values(state=outcome.state, result=blobs.put(db, outcome.text))
    )


def release(db: Db, run_id: str, key: str) -> None:
    db.execute(sa.delete(claims).where(_is(run_id, key)))


def _is(run_id: str, key: str) -> sa.ColumnElement[bool]:
    return (claims.c.run_id == run_id) & (claims.c.key == key)
