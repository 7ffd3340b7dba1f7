"""The activities that a workflow calls, with their timeouts and their labels in the web UI."""

import asyncio
from datetime import timedelta
from typing import TypeVar

from pydantic import BaseModel
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, FailureError, is_cancelled_exception

from retinue.contracts import names
from retinue.contracts.messages import (
    AgentState,
    Checks,
    DeliveryOrder,
    Ending,
    Outcome,
    Reply,
    RunInput,
    RunResult,
    TaskPage,
    TaskQuery,
    ToolCall,
    ToolResult,
    Turn,
)
from retinue.text import one_line

T = TypeVar("T")

# A dead worker is noticed by its silence. A timeout by mistake costs little, because every activity is safe to repeat.
_HEARTBEAT = timedelta(seconds=3.5)


async def call_model(turn: Turn) -> Reply:
    try:
        return await _call(names.CALL_MODEL, turn, Reply, f"turn {turn.number + 1}")
    except ActivityError as error:
        return Reply(stop="failed", reason=cause_of(error))


async def call_tool(call: ToolCall) -> ToolResult:
    try:
        return await _call(call.tool, call, ToolResult, call.summary)
    except ActivityError as error:
        return ToolResult(text=cause_of(error), error=True)


async def open_run(start: RunInput) -> AgentState:
    return await _record(names.OPEN_RUN, start, AgentState, "read the job and its items")


async def next_tasks(query: TaskQuery) -> TaskPage:
    return await _record(names.NEXT_TASKS, query, TaskPage, f"from task {query.after + 1}")


async def settle(ending: Ending) -> Outcome:
    return await _record(names.SETTLE, ending, Outcome, f"{ending.agent.rpartition('/')[2]}: {ending.status}")


async def close_run(ending: Ending) -> RunResult:
    return await _record(names.CLOSE_RUN, ending, RunResult, "write the report")


async def deliver(order: DeliveryOrder) -> str:
    return await _call(names.DELIVER, order, str, f"destination {order.position + 1}")


async def check_up(order: str) -> Checks:
    return await _call(names.CHECK_UP, order, Checks, "try the store, the key and the models")


def cause_of(error: FailureError) -> str:
    cause = error.cause or error
    return one_line(cause.message if isinstance(cause, ApplicationError) else str(cause), 500)


async def _record(name: str, argument: BaseModel | str, result: type[T], summary: str) -> T:
    """Bookkeeping, which has to happen even if the workflow is cancelled meanwhile."""
    while True:
        try:
            return await _call(name, argument, result, summary)
        except (ActivityError, asyncio.CancelledError) as error:
            if not is_cancelled_exception(error):
                raise


async def _call(name: str, argument: BaseModel | str, result: type[T], summary: str) -> T:
    value: T = await workflow.execute_activity(
        name,
        argument,
        result_type=result,
        summary=one_line(summary, 90),
        start_to_close_timeout=timedelta(hours=6),
        heartbeat_timeout=_HEARTBEAT,
        retry_policy=RetryPolicy(
            initial_interval=timedelta(milliseconds=100),
            maximum_interval=timedelta(milliseconds=500),
        ),
    )
    return value
