"""A task that another agent already has is answered from that agent's result."""

from activities.holding import Hold
from activities.scope import Scope
from retinue.contracts.messages import COMPLETE
from retinue.store import ledger
from retinue.store.database import Db
from retinue.store.ledger import Agent


def resolve(db: Db, scope: Scope) -> Agent | Hold | None:
    """For an agent that has not started. Closes it, has it wait, or leaves the work to it."""
    agent, earlier_run = scope.agent, scope.run.options.retry_of
    if agent.kind != "task" or agent.task_key is None:
        return None
    # An agent that owes fields cannot take its result from one that did not.
    twins = [
        twin
        for twin in ledger.with_task(db, agent.run_id, agent.task_key)
        if twin.id != agent.id and twin.kind == "task" and (not scope.fields or twin.has_row(scope.job))
    ]
    if earlier_run and agent.depth > 1 and not agent.delegates:
        twins += [twin for twin in ledger.with_task(db, earlier_run, agent.task_key) if twin.status in COMPLETE]
    for twin in sorted(twins, key=lambda twin: (twin.status not in COMPLETE, twin.open)):
        same = f"the same task as {twin.id}"
        if twin.status in COMPLETE:
            return ledger.close(db, agent, "reused", same, result=twin.result, fields=twin.fields)
        if twin.status == "partial":
            reason = f"{same}, where {twin.reason}"
            return ledger.close(db, agent, "partial", reason, result=twin.result, fields=twin.fields)
        if twin.status == "running":
            if twin.delegates and twin.parent_id != agent.parent_id:  # It may be waiting for this one.
                return ledger.close(db, agent, "skipped", f"{same}, which was still at work")
            return Hold(f"waiting for {same}")
    return None
