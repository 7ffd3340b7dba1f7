"""Registers the workflows and activities, and polls until it is stopped."""

import asyncio
import os
import signal
import sys
from datetime import timedelta
from pathlib import Path

import structlog
from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from activities.bookkeeping import Bookkeeping
from activities.interceptor import BEAT_SECONDS, Attendant
from activities.model.api import Api
from activities.model.calling import ModelCalls
from activities.tools.running import ToolCalls
from retinue.client.connection import connect
from retinue.engine.state import READY_FILE_VARIABLE
from retinue.errors import RetinueError
from retinue.logs import configure_logs
from retinue.settings import Settings, has_credentials
from retinue.store.database import Store
from workflows.coordinator import Coordinator
from workflows.sub_agent import SubAgent

WORKFLOWS = [Coordinator, SubAgent]
# These hold no state, so the sandbox need not import them afresh for each workflow. It still checks what they call.
SANDBOX = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules("retinue", "workflows"))


def build(client: Client, settings: Settings, store: Store, model_calls: ModelCalls) -> Worker:
    books = Bookkeeping(store, settings.home)
    return Worker(
        client,
        task_queue=settings.task_queue,
        workflows=WORKFLOWS,
        activities=[
            books.open_run,
            books.next_tasks,
            books.settle,
            books.close_run,
            model_calls.call_model,
            *ToolCalls(store, settings.home).activities(),
        ],
        interceptors=[Attendant()],
        workflow_runner=SANDBOX,
        max_concurrent_activities=500,
        # How long a workflow waits for the worker that has it cached, which may be dead.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        max_heartbeat_throttle_interval=timedelta(seconds=BEAT_SECONDS),
        graceful_shutdown_timeout=timedelta(seconds=5),
    )


async def serve(settings: Settings) -> None:
    log, store, stop = structlog.get_logger(), Store(settings), asyncio.Event()
    client = await connect(settings, store, say=log.info)
    model_calls = ModelCalls(store, Api(), settings.home)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(model_calls.watch())
        async with build(client, settings, store, model_calls):
            log.info("worker ready", queue=settings.task_queue, pid=os.getpid(), api_key=has_credentials())
            if ready_file := os.environ.get(READY_FILE_VARIABLE):
                await asyncio.to_thread(Path(ready_file).write_text, str(os.getpid()))
            await stop.wait()
        await model_calls.stop()
        watching.cancel()
    log.info("worker stopped")


def main() -> None:
    configure_logs()
    try:
        asyncio.run(serve(Settings.from_environment()))
    except RetinueError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
