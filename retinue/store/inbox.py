"""Notes that wait for an agent's next turn: from the user, from its parent, or from the runtime."""

import time

import sqlalchemy as sa
from pydantic import BaseModel

from retinue.store import blobs, schema
from retinue.store.database import Db, insert_new
from retinue.store.schema import notes


class Note(BaseModel):
    id: str
    text: str
    # An instruction, which is repeated after a hand-over.
    lasting: bool
    read: bool


_OF_AGENT = notes.c.agent_id == sa.bindparam("agent")
_ALL = sa.select(notes, schema.blobs.c.body).join(schema.blobs, schema.blobs.c.digest == notes.c.digest)
_ALL = _ALL.where(_OF_AGENT).order_by(notes.c.sent_at)


def send(db: Db, agent_id: str, note_id: str, text: str, *, lasting: bool) -> None:
    """Sending the same note id again does nothing."""
    row = {"agent_id": agent_id, "id": note_id, "digest": blobs.put(db, text), "lasting": lasting, "read": False}
    insert_new(db, notes, row | {"sent_at": time.time()})


def of(db: Db, agent_id: str) -> list[Note]:
    rows = db.execute(_ALL, {"agent": agent_id})
    return [Note(id=row.id, text=blobs.unpack(row.body), lasting=row.lasting, read=row.read) for row in rows]


def mark_read(db: Db, agent_id: str) -> None:
    db.execute(sa.update(notes).where(_OF_AGENT).values(read=True), {"agent": agent_id})
