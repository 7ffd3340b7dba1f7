"""Tool calls that wait for a person's yes or no."""

from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from retinue.contracts.messages import OPEN
from retinue.store.database import Db, insert_new
from retinue.store.schema import agents, approvals


class Approval(BaseModel):
    id: str
    run_id: str
    agent_id: str
    tool: str
    arguments: object
    state: Literal["waiting", "approved", "denied"] = "waiting"
    reason: str | None = None


def ask(db: Db, approval: Approval) -> Approval:
    """Asking again gives the answer so far."""
    insert_new(db, approvals, approval.model_dump())
    return Approval.model_validate(
        db.execute(sa.select(approvals).where(approvals.c.id == approval.id)).mappings().one()
    )


def waiting(db: Db, run_id: str) -> list[Approval]:
    query = sa.select(approvals).join(agents, agents.c.id == approvals.c.agent_id).order_by(approvals.c.id)
    query = query.where(approvals.c.run_id == run_id, approvals.c.state == "waiting", agents.c.status.in_(OPEN))
    return [Approval.model_validate(row) for row in db.execute(query).mappings()]


def decide(db: Db, approval: Approval, *, approved: bool, reason: str | None) -> None:
    approval.state, approval.reason = "approved" if approved else "denied", reason
    db.execute(sa.update(approvals).where(approvals.c.id == approval.id).values(state=approval.state, reason=reason))
