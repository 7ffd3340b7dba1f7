"""Decides whether a call may be made now, and how long its reply may be, so that the budget stays a ceiling."""

from dataclasses import dataclass

from activities.holding import Hold
from activities.scope import BYTES_PER_TOKEN, Scope
from retinue.pricing import NANO, model_id, nano
from retinue.store import ledger, spend
from retinue.store.database import Db
from retinue.text import dollars

# Output tokens: for a useful last answer, and the fewest that are worth a call.
_LAST_ANSWER = 1200
_LEAST_REPLY = 512
# What the API adds to a request for tool use, and a notice of the last turn.
_OVERHEAD_TOKENS = 800
# Finished tasks that it takes to know what one usually costs.
_SAMPLE = 3
_NO_PLACE = "waiting for a free place"
RESERVED = "waiting for budget that other calls have reserved"


@dataclass(frozen=True)
class Grant:
    max_tokens: int
    amount: int
    # There will be no money for another turn.
    last: bool


@dataclass(frozen=True)
class Short:
    """The money will never be there."""

    reason: str


def exhausted(scope: Scope) -> str:
    if scope.run.budget < nano(scope.job.budget):
        return "the monthly budget ran out"
    return f"the budget of {dollars(scope.run.budget / NANO)} ran out"


def unspent(scope: Scope) -> int:
    """Those who write up others' results may use a share that the others may not."""
    run, agent = scope.run, scope.agent
    if agent.depth == 0:
        return run.budget - run.spent
    kept = run.budget // 20
    if agent.kind == "task":
        kept += max(0 if agent.delegates else kept, min(_write_up(scope), run.budget // 2))
    return run.budget - kept - run.spent


def affordable_bytes(scope: Scope, model: str, prompt_tokens: int) -> int:
    """How much more a prompt can hold, and still leave the money for a last answer."""
    prompt, per_token = scope.prices.worst_case(model, prompt_tokens + 2 * _OVERHEAD_TOKENS)
    per_byte = max(prompt // (prompt_tokens + 2 * _OVERHEAD_TOKENS), 1)
    return (unspent(scope) - prompt - _LAST_ANSWER * per_token) // per_byte


def _write_up(scope: Scope) -> int:
    """What it will take to read the results so far: their likely cost, and room for the largest call's reservation."""
    size = scope.run.result_bytes
    if not size:
        return 0
    call, per_token = scope.prices.worst_case(model_id(scope.job.model), min(size, scope.room))
    digests = size // scope.room
    return call + digests * (call // BYTES_PER_TOKEN + _LAST_ANSWER * per_token)


def grant(
    db: Db, scope: Scope, model: str, known_tokens: int, new_bytes: int, wanted: int, *, final: bool
) -> Grant | Hold | Short:
    """No text has more tokens than bytes, so that bounds what the API has not yet counted."""
    run, agent, free = scope.run, scope.agent, unspent(scope)
    prompt, per_token = scope.prices.worst_case(model, known_tokens + new_bytes + _OVERHEAD_TOKENS)
    # A last turn after this one. By then a long text has been counted, and a page of output may have been added.
    later = known_tokens + max(min(new_bytes, scope.page_size), new_bytes // BYTES_PER_TOKEN) + _OVERHEAD_TOKENS
    wrap_up = 0 if final else scope.prices.worst_case(model, later)[0] + _LAST_ANSWER * per_token
    both = prompt + _LAST_ANSWER * per_token + wrap_up
    usual, new = run.usual_cost, agent.status == "queued" and agent.kind == "task"
    needed = prompt + min(_LEAST_REPLY, wanted) * per_token
    if new:
        needed = max(both, usual if run.done_count >= _SAMPLE else 0)
    if free < needed:
        too_small = (
            f"the budget of {dollars(run.budget / NANO)} is too small: starting could take {dollars(needed / NANO)}"
        )
        return Short(exhausted(scope) if run.spent or run.budget < nano(scope.job.budget) else too_small)

    last = not final and free < both
    max_tokens = min(wanted, (free - prompt - (0 if last else wrap_up)) // max(per_token, 1))
    amount = prompt + max_tokens * per_token

    promised = run.reserved
    if new or (agent.kind == "task" and not agent.delegates):
        # Agents that started earlier come first: each needs room for its next call, and for the rest of a usual task.
        seniors, their_spend = ledger.seniors(db, agent)
        if new and not agent.delegates and seniors >= scope.job.concurrency:
            return Hold(_NO_PLACE)
        promised = max(promised, seniors * amount) + max(seniors * usual - their_spend, 0)
    nested = agent.depth > 1 or (agent.depth == 1 and agent.delegates)
    if nested and len({call.agent_id for call in spend.in_flight(db, run.id)} - {run.id}) >= scope.job.concurrency:
        return Hold(_NO_PLACE)
    if amount > free - promised:
        return Hold(RESERVED)
    return Grant(max_tokens, amount, last)
