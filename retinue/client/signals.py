"""Tells Temporal of a change that is already in the store.

An agent that is queued or has ended has no workflow to tell, and finds the change in the store if it ever starts.
"""

from collections.abc import Awaitable
from datetime import timedelta

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from retinue.contracts import names

RPC_TIMEOUT = timedelta(seconds=10)


async def wake(client: Client, agent_id: str) -> bool:
    return await _if_open(client.get_workflow_handle(agent_id).signal(names.WAKE, rpc_timeout=RPC_TIMEOUT))


async def cancel(client: Client, agent_id: str) -> bool:
    return await _if_open(client.get_workflow_handle(agent_id).cancel(rpc_timeout=RPC_TIMEOUT))


async def pause_schedule(client: Client, schedule_id: str, note: str) -> bool:
    return await _if_open(client.get_schedule_handle(schedule_id).pause(note=note, rpc_timeout=RPC_TIMEOUT))


async def _if_open(request: Awaitable[None]) -> bool:
    try:
        await request
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        return False
    return True
