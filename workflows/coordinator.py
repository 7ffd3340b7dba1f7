"""A run: open it from a saved job, let the coordinator work, and write the report."""

import asyncio

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError

from retinue.contracts import names
from retinue.contracts.messages import Ending, RunInput, RunResult
from workflows import steps
from workflows.loop import Loop


@workflow.defn(name=names.COORDINATOR)
class Coordinator:
    def __init__(self) -> None:
        self._loop = Loop()

    @workflow.signal(name=names.WAKE)
    def wake(self) -> None:
        self._loop.wake()

    @workflow.run
    async def run(self, start: RunInput) -> RunResult:
        try:
            state = start.resume or await steps.open_run(start)
        except ActivityError as error:
            raise ApplicationError(steps.cause_of(error), non_retryable=True) from None
        outcome = await self._loop.run(state)
        if outcome is None:
            workflow.continue_as_new(start.model_copy(update={"resume": state}))
        result = await steps.close_run(Ending(run=state.run, agent=state.agent, status=outcome.status))
        if result.deliveries:
            await workflow.start_child_workflow(
                names.DELIVERY,
                result.deliveries,
                id=f"{state.run}/delivery",
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                static_summary="deliver the report",
            )
        if result.status == "failed":
            raise ApplicationError(result.reason or "failed", result, non_retryable=True)
        if result.status == "cancelled" and workflow.cancellation_reason() is not None:
            raise asyncio.CancelledError
        return result
