"""The activities that open and close a run, and keep its ledger."""

from pathlib import Path

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from activities import endings, opening
from activities.external.toolbox import Toolbox
from activities.holding import Hold
from activities.reuse import Reuse
from retinue.client import signals
from retinue.client.workflows import release_dead_runs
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
    def __init__(self, store: Store, home: Path, toolbox: Toolbox, reuse: Reuse) -> None:
        self._store, self._home, self._toolbox, self._reuse = store, home, toolbox, reuse

    @activity.defn(name=names.OPEN_RUN)
    async def open_run(self, start: RunInput) -> AgentState:
        run_id = activity.info().workflow_id or ""
        if start.schedule:
            await release_dead_runs(activity.client(), self._store, start.job)
        try:
            scope = await self._store.write(opening.register, run_id, start)
        except BadInput as error:
            raise ApplicationError(str(error), non_retryable=True) from None
        try:
            if scope.run.map is None:
                await self._store.write(
                    opening.open_run, run_id, await opening.survey(scope, self._home, self._toolbox)
                )
            await self._reuse.apply(run_id)
        except Exception as error:  # The run then ends as any failed one does, with a report and its deliveries.
            reason = str(error) if isinstance(error, BadInput) else _own_fault(error)
            await self._store.write(endings.settle, Ending(run=run_id, agent=run_id, status="failed", reason=reason))
        state = await self._store.read(opening.first_state, run_id)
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
        run = await self._store.read(runs.get, ending.run)
        if run.options.schedule and closing.PAUSED in (run.notice or ""):
            await signals.pause_schedule(
                activity.client(), run.options.schedule, one_line(f"{closing.PAUSED} {run.reason}", 300)
            )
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
