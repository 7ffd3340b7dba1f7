"""Reaches Temporal: the one that the environment names, or else the embedded engine."""

import asyncio
import os
import time
from datetime import timedelta

from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.service import GrpcCompression

from retinue.engine import control
from retinue.engine.state import EngineState
from retinue.errors import BadInput, RetinueError
from retinue.settings import Settings
from retinue.store.database import Store
from retinue.text import one_line

_CHECK_ADDRESS = "Check TEMPORAL_ADDRESS, or unset it to use the embedded engine."
_START_IT = "`retinue up` starts it, and open runs carry on."


def external_config() -> ClientConnectConfig | None:
    try:
        config = ClientConfig.load_client_connect_config()
    except (RuntimeError, OSError, ValueError) as error:
        raise BadInput(f"Temporal's settings cannot be used: {one_line(str(error))}. Check TEMPORAL_*.") from None
    if config.get("target_host"):
        return config
    if os.environ.get("TEMPORAL_API_KEY"):
        raise BadInput("TEMPORAL_API_KEY is set, but TEMPORAL_ADDRESS is not. Set both, or neither.")
    return None


async def connect(settings: Settings, store: Store, say: control.Say, need: control.Need = "any") -> Client:
    """Starts the embedded engine if that is the one to use."""
    if config := external_config():
        return await _connect(config)
    engine = await asyncio.to_thread(control.ensure, settings, store, say, need)
    return await _connect({"target_host": engine.address}, _START_IT)


async def connect_if_running(settings: Settings) -> Client:
    if config := external_config():
        return await _connect(config)
    engine = EngineState.read(settings)
    if not engine.server_is_up:
        raise RetinueError(f"The engine is not running. {_START_IT}")
    return await _connect({"target_host": engine.address}, _START_IT)


async def _connect(config: ClientConnectConfig, advice: str = _CHECK_ADDRESS) -> Client:
    nearby = str(config["target_host"]).startswith(("127.", "localhost:"))
    compression = GrpcCompression.NONE if nearby else GrpcCompression.GZIP
    try:
        return await Client.connect(
            **config,
            grpc_compression=compression,
            data_converter=pydantic_data_converter,
            connect_timeout=timedelta(seconds=4),
        )
    except (RuntimeError, ValueError) as error:
        cause = "the connection was refused" if "refused" in str(error).lower() else one_line(str(error))
        raise RetinueError(f"Cannot reach Temporal at {config['target_host']}: {cause}. {advice}") from None


async def workers_polling(client: Client, settings: Settings) -> int:
    request = DescribeTaskQueueRequest(namespace=client.namespace, task_queue=TaskQueue(name=settings.task_queue))
    pollers = (await client.workflow_service.describe_task_queue(request, timeout=timedelta(seconds=5))).pollers
    # A poll lasts a minute, and Temporal remembers a worker for five.
    return sum(poller.last_access_time.seconds > time.time() - 75 for poller in pollers)


async def staying_power(client: Client, settings: Settings) -> str:
    """Whether schedules will fire, now and after a reboot."""
    if external_config():
        polled = await workers_polling(client, settings)
        return "A worker is running." if polled else "No worker is running, so runs will wait. Start `retinue worker`."
    if control.is_a_service(settings):
        return "The engine is running under systemd, and will survive a reboot if its unit is enabled."
    return "The engine is running, but will not survive a reboot. For that, run `retinue up --foreground` as a service."
