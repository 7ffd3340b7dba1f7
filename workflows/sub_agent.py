"""A sub-agent: the same loop as the coordinator's, on one task from the ledger."""

import asyncio

from temporalio import workflow
from temporalio.exceptions import ApplicationError

from retinue.contracts import names
from retinue.contracts.messages import AgentState, Outcome
from workflows.loop import Loop


# The sandbox adds to the cost of every step. The coordinator runs the same loop inside it, and so do the replay tests.
@workflow.defn(name=names.SUB_AGENT, sandboxed=False)
class SubAgent:
    def __init__(self) -> None:
        self._loop = Loop()

    @workflow.signal(name=names.WAKE)
    def wake(self) -> None:
        self._loop.wake()

    @workflow.run
    async def run(self, state: AgentState) -> Outcome:
        outcome = await self._loop.run(state)
        if outcome is None:
            workflow.continue_as_new(state)
        # The ledger already has the status. Raising makes the web UI agree with it.
        if outcome.status == "failed":
            raise ApplicationError(outcome.reason or "failed", non_retryable=True)
        if outcome.status == "cancelled" and workflow.cancellation_reason() is not None:
            raise asyncio.CancelledError
        return outcome
