"""The tool calls that a result rests on, with a digest of what each returned."""

import json
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from retinue.store.database import Db, insert_new
from retinue.store.schema import observations

_OF_AGENT = sa.select(observations).where(observations.c.agent_id == sa.bindparam("agent"))
_OF_AGENT = _OF_AGENT.order_by(observations.c.turn, observations.c.call)


class Observation(BaseModel):
    agent_id: str
    turn: int
    call: int
    tool: str
    arguments: Any
    answer: str
    failed: bool
    # It failed because there is no such file or page.
    gone: bool
    # Whether making the call again changes nothing, and shows if its answer still holds.
    repeatable: bool

    @property
    def subject(self) -> str:
        return json.dumps([self.tool, self.arguments], sort_keys=True)

    @property
    def is_reading(self) -> bool:
        return not self.failed and self.tool != "today"


def add(db: Db, observation: Observation) -> None:
    insert_new(db, observations, observation.model_dump())


def of(db: Db, agent_id: str) -> list[Observation]:
    return [Observation.model_validate(row) for row in db.execute(_OF_AGENT, {"agent": agent_id}).mappings()]
