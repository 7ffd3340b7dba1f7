"""Decides whether a call may be made now, and how long its reply may be, so that the budget stays a ceiling."""

from dataclasses import dataclass

from activities.holding import Hold
from activities.scope import Scope
from retinue.pricing import NANO
from retinue.store import ledger
from retinue.store.database import Db
from retinue.text import dollars

# Output tokens: for a useful last answer, and the fewest that are worth a call.
_LAST_ANSWER = 1200
_LEAST_REPLY = 512
# What the API adds to a request for tool use, and a notice of the last turn.
_OVERHEAD_TOKENS = 800
RESERVED = "waiting for budget that other calls have reserved"


@dataclass(frozen=True)
class Grant:
    max_tokens: int
    amount: int
    # There will be no money for another turn.
    last: bool


def exhausted(scope: Scope) -> str:
    return f"the budget of {dollars(scope.run.budget / NANO)} ran out"


def unspent(scope: Scope) -> int:
    """Those who write up others' results may use a share that the others may not."""
    agent = scope.agent
    share = 100 if agent.depth == 0 else 95 if agent.delegates or agent.kind == "digest" else 90
    return scope.run.budget * share // 100 - scope.run.spent


def grant(db: Db, scope: Scope, model: str, prompt_tokens: int, wanted: int, *, final: bool) -> Grant | Hold | None:
    """None means that the money will never be there. `prompt_tokens` is an upper bound."""
    run, agent = scope.run, scope.agent
    prompt, per_token = scope.prices.worst_case(model, prompt_tokens + _OVERHEAD_TOKENS)
    wrap_up = prompt + _LAST_ANSWER * per_token
    free = unspent(scope)
    usual = run.usual_cost
    new = agent.status == "queued" and agent.kind == "task"
    if free < prompt + min(_LEAST_REPLY, wanted) * per_token or (new and free < max(wrap_up * (2 - final), usual)):
        return None

    last = not final and free < 2 * wrap_up
    max_tokens = min(wanted, (free - prompt - (0 if final or last else wrap_up)) // max(per_token, 1))
    amount = prompt + max_tokens * per_token

    promised = run.reserved
    if new or (agent.kind == "task" and not agent.delegates):
        # Agents that started earlier come first: each needs room for its next call, and for the rest of a usual task.
        seniors, their_spend = ledger.seniors(db, agent)
        if new and not agent.delegates and seniors >= scope.job.concurrency:
            return Hold("waiting for a free place")
        promised = max(promised, seniors * amount) + max(seniors * usual - their_spend, 0)
    if amount > free - promised:
        return Hold(RESERVED)
    return Grant(max_tokens, amount, last)
