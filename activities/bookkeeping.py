"""The activities that open and close a run, and keep its ledger."""

from pathlib import Path

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from activities import endings, opening
from activities.external.toolbox import Toolbox
from activities.holding import Hold
from retinue.contracts import names
from retinue.contracts.messages import AgentState, Ending, Outcome, QueuedTask, RunInput, RunResult, TaskPage, TaskQuery
from retinue.errors import BadInput
from retinue.reports import closing
from retinue.store import ledger, runs, spend
from retinue.store.database import Db, Store
from retinue.text import one_line

_PAGE = 100
log = structlog.get_logger()


class Bookkeeping:
    def __init__(self, store: Store, home: Path, toolbox: Toolbox) -> None:
        self._store, self._home, self._toolbox = store, home, toolbox

    @activity.defn(name=names.OPEN_RUN)
    async def open_run(self, start: RunInput) -> AgentState:
        run_id, scope = activity.info().workflow_id or "", None
        try:
            scope = await self._store.write(opening.register, run_id, start)
            found = await opening.survey(scope, self._home, self._toolbox)
            state = await self._store.write(opening.open_run, run_id, found)
        except Exception as error:
            reason = str(error) if isinstance(error, BadInput) else _own_fault(error)
            if scope:
                await self._store.write(closing.abandon, run_id, "failed", reason)
            raise ApplicationError(reason, non_retryable=True) from None
        log.info("run opened", job=start.job, tasks=state.tasks)
        return state

    @activity.defn(name=names.NEXT_TASKS)
    async def next_tasks(self, query: TaskQuery) -> TaskPage:
        return await self._store.read(_next_tasks, query)

    @activity.defn(name=names.SETTLE)
    async def settle(self, ending: Ending) -> Outcome:
        try:
            outcome = await self._store.write(endings.settle, ending)
        except Exception as error:
            failed = Ending(run=ending.run, agent=ending.agent, status="failed", reason=_own_fault(error))
            outcome = await self._store.write(endings.settle, failed)
        log.info("agent settled", agent=ending.agent, status=outcome.status, reason=outcome.reason)
        return outcome

    @activity.defn(name=names.CLOSE_RUN)
    async def close_run(self, ending: Ending) -> RunResult:
        result = await self._store.write(_close_run, ending.run)
        if isinstance(result, Hold):
            raise result.error()
        log.info("run closed", status=result.status, cost_usd=result.cost_usd)
        return result


def _own_fault(error: Exception) -> str:
    """The store waits out its own outages, so this would only happen again."""
    log.exception("bookkeeping failed")
    return f"an error in Retinue ({type(error).__name__}). The worker's log has the details"


def _next_tasks(db: Db, query: TaskQuery) -> TaskPage:
    return TaskPage(
        tasks=[
            QueuedTask(
                position=row.position,
                agent=row.id,
                label=one_line(row.label, 100),
                task=one_line(ledger.task_of(db, row).text),
            )
            for row in ledger.queued_after(db, query.parent, query.after, _PAGE)
        ]
    )


def _close_run(db: Db, run_id: str) -> RunResult | Hold:
    runs.lock(db, run_id)
    if spend.in_flight(db, run_id):
        return Hold("waiting for the last calls to be billed", 0.2)
    return closing.close(db, run_id)
