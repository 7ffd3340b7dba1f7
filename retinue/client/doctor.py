"""Checks all that a run needs, and says how to mend what is wrong."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable
from datetime import timedelta

from temporalio.api.enums.v1 import EventType
from temporalio.client import Client, WorkflowFailureError

from retinue.client.runs import Retinue
from retinue.client.signals import RPC_TIMEOUT
from retinue.client.workflows import plain_errors
from retinue.contracts import names
from retinue.contracts.messages import Check, Checks, CheckupOrder
from retinue.errors import RetinueError
from retinue.jobs.agent_files import INHERIT
from retinue.jobs.job import Options, Revision
from retinue.jobs.job_file import check_job
from retinue.pricing import model_id
from retinue.store import blobs
from retinue.text import count, one_line

_PICK_UP_SECONDS = 6
_CHECKUP_TIME = timedelta(seconds=60)


async def examine(revision: Revision | None, say: Callable[[str], object]) -> AsyncIterator[Check]:
    """Stops at a fault that leaves nothing more to check."""
    part = "store"
    try:
        order = CheckupOrder(id=uuid.uuid4().hex, models=[model_id("sonnet"), model_id("haiku")])
        if revision:
            job = revision.job
            used = [job.model, revision.agents[job.agent.lower()].model] if job.agent.lower() in revision.agents else []
            order.models = list(dict.fromkeys(model_id(model) for model in used if model != INHERIT))
            order.workspace = str(job.workspace) if job.workspace else None
        retinue = Retinue(say=say)
        with retinue.store.writing() as db:
            digest = blobs.put(db, order.model_dump_json())
        yield Check(name=part, ok=True, detail=f"{retinue.store.name} can be written.")
        if revision:
            part = "job"
            yield Check(
                name=part, ok=True, detail=f"It is valid, with {count(len(check_job(revision, Options())), 'item')}."
            )
        part = "temporal"
        with plain_errors():
            async for check in _ask_a_worker(await retinue.temporal(), retinue.settings.task_queue, digest):
                yield check
    except RetinueError as error:
        yield Check(name=part, ok=False, detail=str(error))


async def _ask_a_worker(client: Client, queue: str, order: str) -> AsyncIterator[Check]:
    handle = await client.start_workflow(
        names.CHECKUP,
        order,
        id=f"doctor-{order[:12]}",
        task_queue=queue,
        result_type=Checks,
        execution_timeout=_CHECKUP_TIME,
        rpc_timeout=RPC_TIMEOUT,
    )
    yield Check(
        name="temporal", ok=True, detail=f"{client.service_client.config.target_host}, namespace {client.namespace}."
    )
    try:
        async with asyncio.timeout(_PICK_UP_SECONDS):
            async for event in handle.fetch_history_events(wait_new_event=True):
                if event.event_type in (
                    EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED,
                    EventType.EVENT_TYPE_WORKFLOW_TASK_FAILED,
                ):
                    break
    except TimeoutError:
        await handle.terminate()
        yield Check(name="worker", ok=False, detail=f"None polls the queue {queue}. Start one with `retinue worker`.")
        return
    yield Check(name="worker", ok=True, detail=f"One polls the queue {queue}.")
    if fault := event.workflow_task_failed_event_attributes.failure.message:
        await handle.terminate()
        yield Check(name="sandbox", ok=False, detail=f"{one_line(fault)}. Reinstall Retinue on the worker.")
        return
    yield Check(name="sandbox", ok=True, detail="It runs Retinue's workflows.")
    try:
        for check in (await handle.result()).checks:
            yield check
    except WorkflowFailureError:
        yield Check(name="key", ok=False, detail="The worker got no answer in time. Check its network, and its log.")
