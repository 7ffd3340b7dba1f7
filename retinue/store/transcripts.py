"""What each agent was told and what it said.

A turn is sealed before its first attempt and never changes afterwards: the API's thinking signatures and its prompt
cache both need every request to extend the one before. A chapter is the turns between two hand-overs.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from retinue.contracts.messages import Reply
from retinue.store import blobs, schema
from retinue.store.database import Db, insert_new
from retinue.store.schema import entries, turns

Block = dict[str, Any]
Mode = Literal["normal", "last", "handover"]
Kind = Literal[
    "shared",  # The part of a brief that siblings have in common.
    "brief",
    "text",
    "result",  # With `call`, a tool's output.
    "error",
    "delivery",  # A child's result; with `call`, part of that tool's output.
    "carried",  # Output held back from a hand-over, for the next chapter. Never sent as it is.
    "reply",  # JSON content blocks.
    "discarded",  # A reply that is never sent back.
]
_REPLY_POSITION = 1_000_000


class Setup(BaseModel):
    """The part of a request that is frozen when an agent starts."""

    model: str
    system: str
    tools: list[Block]


class TurnRecord(BaseModel):
    agent_id: str
    number: int
    chapter: int
    mode: Mode = "normal"
    limit_reached: str | None = None
    news: bool = False
    # The size of the transcript: tokens that the API has counted, and bytes that it has not yet seen.
    known_tokens: int = 0
    unmeasured_bytes: int = 0
    failures: int = 0
    failing_since: float | None = None
    not_before: float | None = None
    reply: Reply | None = None

    @property
    def ends_chapter(self) -> bool:
        return self.reply is not None and self.reply.stop == "handover"


@dataclass(frozen=True)
class Entry:
    turn: int
    kind: Kind
    text: str
    call: int | None = None

    @property
    def blocks(self) -> list[Block]:
        return list(json.loads(self.text))

    @property
    def said(self) -> str:
        """The text of a reply."""
        return "".join(block["text"] for block in self.blocks if block["type"] == "text").strip()

    @property
    def tool_calls(self) -> list[Block]:
        return [block for block in self.blocks if block["type"] == "tool_use"]


_AGENT = sa.bindparam("agent", type_=sa.Text)
_LATEST = sa.select(turns).where(turns.c.agent_id == _AGENT, turns.c.number <= sa.bindparam("turn"))
_LATEST = _LATEST.order_by(turns.c.number.desc()).limit(1)
_UPDATE = sa.update(turns).where(turns.c.agent_id == _AGENT, turns.c.number == sa.bindparam("turn"))
_ENTRIES = (
    sa.select(entries.c.turn, entries.c.kind, entries.c.call, schema.blobs.c.body)
    .join(schema.blobs, schema.blobs.c.digest == entries.c.digest)
    .where(entries.c.agent_id == _AGENT, entries.c.turn.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(entries.c.turn, entries.c.position)
)
_CLEAR = sa.delete(entries).where(entries.c.agent_id == _AGENT, entries.c.turn == sa.bindparam("number"))


def latest_turn(db: Db, agent_id: str, number: int) -> TurnRecord | None:
    """The turn with this number, or else the one before it."""
    row = db.execute(_LATEST, {"agent": agent_id, "turn": number}).mappings().first()
    return TurnRecord.model_validate(row) if row else None


def read(db: Db, agent_id: str, first: int = 0, last: int = 2**31 - 1) -> list[Entry]:
    rows = db.execute(_ENTRIES, {"agent": agent_id, "first": first, "last": last})
    return [Entry(turn, kind, blobs.unpack(body), call) for turn, kind, call, body in rows]


def reply_of(db: Db, agent_id: str, turn: int) -> Entry | None:
    return next((entry for entry in read(db, agent_id, turn, turn) if entry.kind in ("reply", "discarded")), None)


def seal(db: Db, record: TurnRecord, prompt: Sequence[Entry], saved: Sequence[Entry]) -> None:
    """Fixes a turn's prompt. `saved` is what tools had already written for it, which is usually all of it."""
    db.execute(turns.insert(), record.model_dump())
    kept = len(saved) if list(prompt[: len(saved)]) == list(saved) else 0
    if len(saved) > kept:
        db.execute(_CLEAR, {"agent": record.agent_id, "number": record.number})
    _add(db, record.agent_id, list(enumerate(prompt))[kept:])


def update_turn(db: Db, record: TurnRecord, **values: Any) -> None:
    db.execute(_UPDATE, {"agent": record.agent_id, "turn": record.number, **values})


def add_reply(db: Db, agent_id: str, turn: int, blocks: Sequence[Block], *, kept: bool) -> None:
    text = json.dumps(blocks, ensure_ascii=False)
    _add(db, agent_id, [(_REPLY_POSITION, Entry(turn, "reply" if kept else "discarded", text))])


def add_tool_output(db: Db, agent_id: str, turn: int, index: int, text: str, *, error: bool) -> None:
    """Answers a call made in `turn`. The output opens the next turn's prompt."""
    _add(db, agent_id, [(index, Entry(turn + 1, "error" if error else "result", text, index))])


def _add(db: Db, agent_id: str, placed: Sequence[tuple[int, Entry]]) -> None:
    digests = blobs.put_all(db, [entry.text for _, entry in placed])
    rows = [
        {"agent_id": agent_id, "turn": entry.turn, "position": position, "kind": entry.kind, "call": entry.call}
        | {"digest": digest}
        for (position, entry), digest in zip(placed, digests, strict=True)
    ]
    insert_new(db, entries, rows)
