"""The bill. Each attempt reserves its worst case before it starts, and is settled after.

A reservation is a lease. If its holder dies, the attempt stays on the bill as an estimate: the most that it can have
cost by then, or its worst case if that is not known. Every function that changes an amount needs the run to be locked.
"""

import time
import uuid
from collections.abc import Mapping
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from retinue.pricing import Usage
from retinue.processes import has_died, is_here, this_process
from retinue.store.database import Db
from retinue.store.schema import agents, calls, runs

LEASE_SECONDS = 20
_GRACE_SECONDS = 600
State = Literal["reserved", "settled", "estimated"]


class Call(Usage):
    id: str
    run_id: str
    agent_id: str
    turn: int
    model: str
    state: State = "reserved"
    cost: int
    holder: str | None = None
    lease_until: float | None = None
    if_lost: int | None = None
    started_at: float
    ended_at: float | None = None


class Totals(Usage):
    calls: int = 0


class Bill(BaseModel):
    usage: Totals
    estimated: int


_CALL = calls.c.id == sa.bindparam("call")
_GET = sa.select(
    calls.c.state,
    calls.c.cost,
    calls.c.input_tokens + calls.c.output_tokens + calls.c.cache_read_tokens + calls.c.cache_write_tokens,
).where(_CALL)
_UPDATE = sa.update(calls).where(_CALL)
_CHARGE_RUN = (
    sa.update(runs)
    .where(runs.c.id == sa.bindparam("run"))
    .values(spent=runs.c.spent + sa.bindparam("more_spent"), reserved=runs.c.reserved + sa.bindparam("more_reserved"))
)
_CHARGE_AGENT = (
    sa.update(agents)
    .where(agents.c.id == sa.bindparam("agent"))
    .values(cost=agents.c.cost + sa.bindparam("more_cost"), tokens=agents.c.tokens + sa.bindparam("more_tokens"))
)


def reserve(db: Db, run_id: str, agent_id: str, turn: int, model: str, amount: int, *, held_back: bool = False) -> Call:
    """A call that is held back costs nothing if it is lost, until `renew` says otherwise."""
    now = time.time()
    call = Call(
        id=uuid.uuid4().hex,
        run_id=run_id,
        agent_id=agent_id,
        turn=turn,
        model=model,
        cost=amount,
        holder=this_process(),
        lease_until=now + LEASE_SECONDS,
        if_lost=0 if held_back else None,
        started_at=now,
    )
    db.execute(calls.insert(), call.model_dump())
    db.execute(_CHARGE_RUN, {"run": run_id, "more_spent": 0, "more_reserved": amount})
    return call


def settle(db: Db, call: Call, usage: Usage, cost: int, state: State = "settled") -> None:
    """Also corrects an estimate, when an attempt that was given up for lost reports after all."""
    before, amount, tokens = db.execute(_GET, {"call": call.id}).one()
    reserved, spent = (amount, 0) if before == "reserved" else (0, amount)
    if state == "settled" and not cost and not usage.total:  # A rejected request is no part of the bill.
        db.execute(sa.delete(calls).where(_CALL), {"call": call.id})
    else:
        ending = {"state": state, "cost": cost, "holder": None, "lease_until": None, "ended_at": time.time()}
        db.execute(_UPDATE, {"call": call.id, **usage.model_dump(), **ending})
    db.execute(_CHARGE_RUN, {"run": call.run_id, "more_spent": cost - spent, "more_reserved": -reserved})
    db.execute(_CHARGE_AGENT, {"agent": call.agent_id, "more_cost": cost - spent, "more_tokens": usage.total - tokens})


def renew(db: Db, costs_if_lost: Mapping[str, int | None]) -> None:
    until = time.time() + LEASE_SECONDS
    rows = [{"call": call, "if_lost": cost, "lease_until": until} for call, cost in costs_if_lost.items()]
    db.execute(_UPDATE.where(calls.c.state == "reserved"), rows)


def in_flight(db: Db, run_id: str, *, give_up: bool = False) -> list[Call]:
    """The run's attempts that are under way. Those whose holders are gone, or all, become estimates."""
    rows = db.execute(sa.select(calls).where(calls.c.run_id == run_id, calls.c.state == "reserved")).mappings()
    live = []
    for call in [Call.model_validate(row) for row in rows]:
        # One that is seen to be alive has only been kept from renewing, as by an outage of the store.
        grace = _GRACE_SECONDS * is_here(holder := call.holder or "")
        if give_up or (call.lease_until or 0) + grace < time.time() or has_died(holder):
            cost = call.cost if call.if_lost is None else min(call.cost, call.if_lost)
            settle(db, call, Usage(), cost, "settled" if call.if_lost == 0 else "estimated")
        else:
            live.append(call)
    return live


def bill(db: Db, run_id: str) -> Bill:
    sums = [sa.func.coalesce(sa.func.sum(calls.c[name]), 0).label(name) for name in Usage.model_fields]
    estimated = sa.func.coalesce(sa.func.sum(sa.case((calls.c.state == "estimated", calls.c.cost), else_=0)), 0)
    query = sa.select(sa.func.count().label("calls"), estimated.label("estimated"), *sums)
    row = db.execute(query.where(calls.c.run_id == run_id, calls.c.state != "reserved")).mappings().one()
    return Bill(usage=Totals.model_validate(row), estimated=row["estimated"])


def calls_of(db: Db, agent_id: str) -> list[Call]:
    query = sa.select(calls).where(calls.c.agent_id == agent_id).order_by(calls.c.started_at)
    return [Call.model_validate(row) for row in db.execute(query).mappings()]
