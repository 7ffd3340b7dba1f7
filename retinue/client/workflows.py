"""A run's workflow: how it is started, and how Temporal's account of it is brought into the store."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.common import Priority
from temporalio.service import RPCError, RPCStatusCode

from retinue.client.signals import RPC_TIMEOUT
from retinue.contracts import names
from retinue.contracts.messages import TASK_TIMEOUT, RunInput, Status
from retinue.errors import RetinueError
from retinue.jobs.job import Job
from retinue.reports import closing
from retinue.settings import Settings, fingerprint
from retinue.store import runs
from retinue.store.database import Store
from retinue.store.runs import Run
from retinue.text import one_line

_PICK_UP_SECONDS = 8
_NEVER_STARTED_SECONDS = 60


def start_arguments(
    settings: Settings, job: Job, revision: str, *, rehearse: bool, schedule: str | None = None
) -> dict[str, Any]:
    """The same for a run that is started now and for one that a schedule starts."""
    return {
        "workflow": names.COORDINATOR,
        "arg": RunInput(job=job.name, revision=revision, rehearse=rehearse, schedule=schedule, task=one_line(job.task)),
        "task_queue": settings.task_queue,
        # Its sub-agents and activities inherit the key, so that a large job shares a backlog with a small one.
        "priority": Priority(fairness_key=fingerprint(job.name)),
        "task_timeout": TASK_TIMEOUT,
        "static_summary": one_line(f"{'Rehearsal: ' * rehearse}{job.task}", 90),
    }


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        raise RetinueError(
            f"Temporal did not take the request: {one_line(error.message)}. Check that it is up."
        ) from None


async def reconcile(client: Client, store: Store, run: Run) -> str | None:
    """Closes an open run whose workflow has ended without doing so. Returns a warning if the run is not moving."""
    handle, age = client.get_workflow_handle(run.id), time.time() - run.started_at
    status: Status = "failed"
    with plain_errors():
        try:
            description = await handle.describe(rpc_timeout=RPC_TIMEOUT)
            state = description.status
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            state = None
        if state in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW):
            return await _stall(client, description)
        if state is None:
            # A run that a worker has opened may be alive on another Temporal that shares this store.
            if run.map is not None or age < _NEVER_STARTED_SECONDS:
                return "This Temporal has no workflow for the run. `retinue cancel` closes it." if run.map else None
            reason = "its workflow was never started"
        elif state in (WorkflowExecutionStatus.TERMINATED, WorkflowExecutionStatus.CANCELED):
            status, reason = "cancelled", f"{state.name.lower()} in Temporal"
        else:
            reason = "its workflow ended on a worker that uses another store"
            try:
                await handle.result(rpc_timeout=RPC_TIMEOUT)
            except WorkflowFailureError as error:
                reason = str(error.cause)
    with store.writing() as db:
        closing.abandon(db, run.id, status, reason)
    return None


async def release_dead_runs(client: Client, store: Store, name: str) -> None:
    """Until it is closed, a run that was terminated holds its share of a monthly budget."""
    for run in await store.read(runs.newest, only_open=True):
        if run.name == name:
            with suppress(RetinueError):
                await reconcile(client, store, run)


async def _stall(client: Client, description: WorkflowExecutionDescription) -> str | None:
    """Looks at what the coordinator is doing, or else at what its first child is."""
    raw = description.raw_description
    for pending in raw.pending_activities:
        failure = pending.last_failure
        if pending.heartbeat_details.payloads:
            [trouble] = await client.data_converter.decode(pending.heartbeat_details.payloads, [str])
            return f"The run is stalled, and will go on by itself. {one_line(trouble, 500)}"
        if pending.attempt > 5 and failure.application_failure_info.type not in ("", "Waiting"):
            return f"{pending.activity_type.name} keeps failing: {one_line(failure.message)}"
    waiting = [
        each for each in raw.pending_activities if each.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
    ]
    since = [each.scheduled_time.seconds for each in waiting if not each.HasField("next_attempt_schedule_time")]
    since += [raw.pending_workflow_task.original_scheduled_time.seconds] * raw.HasField("pending_workflow_task")
    if any(0 < moment < time.time() - _PICK_UP_SECONDS for moment in since):
        return "No worker has picked this run up. Start one with `retinue worker`."
    if raw.pending_children:
        with suppress(RPCError):
            child = client.get_workflow_handle(raw.pending_children[0].workflow_id)
            return await _stall(client, await child.describe(rpc_timeout=RPC_TIMEOUT))
    return None
