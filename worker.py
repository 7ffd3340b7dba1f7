"""Registers the workflows and activities, and polls until it is stopped."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import structlog
from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from activities.bookkeeping import Bookkeeping
from activities.checkup import Checkups
from activities.delivering import Deliveries
from activities.external.mcp_servers import McpServers
from activities.external.toolbox import Toolbox
from activities.interceptor import BEAT_SECONDS, Attendant
from activities.model.api import Api
from activities.model.calling import ModelCalls
from activities.model.streams import Streams
from activities.once import Once
from activities.reuse import Reuse
from activities.tools.running import ToolCalls
from activities.web.pages import Pages
from activities.web.searches import Searches
from retinue.client.connection import connect
from retinue.engine.state import READY_FILE_VARIABLE
from retinue.errors import RetinueError
from retinue.logs import configure_logs
from retinue.settings import Settings, has_credentials
from retinue.store.database import Store
from workflows.checkup import Checkup
from workflows.coordinator import Coordinator
from workflows.delivery import Delivery
from workflows.sub_agent import SubAgent

if TYPE_CHECKING:
    from activities.tracing import Tracing

WORKFLOWS = [Coordinator, SubAgent, Delivery, Checkup]
# These hold no state, so the sandbox need not import them afresh for each workflow. Replay tests use a stricter one.
_SANDBOX = SandboxedWorkflowRunner(SandboxRestrictions.default.with_passthrough_modules("retinue", "workflows"))


def build(client: Client, queue: str, activities: list[Callable[..., object]], attendant: Attendant) -> Worker:
    return Worker(
        client,
        task_queue=queue,
        workflows=WORKFLOWS,
        activities=activities,
        interceptors=[attendant],
        workflow_runner=_SANDBOX,
        max_concurrent_activities=500,
        # How long a workflow waits for the worker that has it cached, which may be dead.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        max_heartbeat_throttle_interval=timedelta(seconds=BEAT_SECONDS),
        graceful_shutdown_timeout=timedelta(seconds=5),
    )


def tracing() -> "Tracing | None":
    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT")):
        return None
    try:
        from activities.tracing import Tracing
    except ImportError:
        structlog.get_logger().warning("no traces are sent: install Retinue with its `tracing` extra")
        return None
    return Tracing()


async def serve(settings: Settings) -> None:
    log, store, stop = structlog.get_logger(), Store(settings), asyncio.Event()
    client = await connect(settings, store, say=log.info)
    api = Api()
    streams, once, servers = Streams(store, api), Once(store), McpServers()
    toolbox, model = Toolbox(store, once, servers), ModelCalls(store, streams, settings.home)
    tools = ToolCalls(store, settings.home, Pages(store, once), Searches(store, once, streams), toolbox)
    books = Bookkeeping(store, settings.home, toolbox, Reuse(store, tools))
    activities: list[Callable[..., object]] = [books.open_run, books.next_tasks, books.settle, books.close_run]
    activities += [model.call_model, tools.call_tool, Deliveries(store).deliver, Checkups(store, once, api).check_up]
    # File tools can sit for a minute on a bad document, and must not keep other work from a thread.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(64))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with asyncio.TaskGroup() as tasks:
        watching = tasks.create_task(streams.watch())
        async with build(client, settings.task_queue, activities, Attendant(store, tracing())):
            gc.freeze()  # What has been imported need not be looked through again.
            gc.set_threshold(10_000)
            log.info("worker ready", queue=settings.task_queue, pid=os.getpid(), api_key=has_credentials())
            if ready_file := os.environ.get(READY_FILE_VARIABLE):
                await asyncio.to_thread(Path(ready_file).write_text, str(os.getpid()))
            await stop.wait()
        streams.stop()  # Calls that are still in flight end now, and are billed.
        await asyncio.gather(model.flights.land(3), once.flights.land(3))
        await servers.close()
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
