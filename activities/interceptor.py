"""What every activity gets: heartbeats, log lines that carry its run and agent, and a span if tracing is on."""

import asyncio
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import structlog
from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from retinue.contracts import names
from retinue.store import ledger
from retinue.store.database import Store

if TYPE_CHECKING:  # An extra.
    from activities.tracing import Tracing

BEAT_SECONDS = 1
_TRACED = {"stop", "tokens", "cost_usd", "error", "status"}


class Attendant(Interceptor):
    def __init__(self, store: Store, tracing: "Tracing | None") -> None:
        self._store, self._tracing = store, tracing

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Attended(next, self._store, self._tracing)


class _Attended(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, store: Store, tracing: "Tracing | None") -> None:
        super().__init__(next)
        self._store, self._tracing = store, tracing

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info = activity.info()
        agent = (info.workflow_id or "").removesuffix("/delivery")
        run = agent.partition("/")[0]
        structlog.contextvars.bind_contextvars(run=run, agent=agent)
        beating = asyncio.create_task(self._beat())
        try:
            with self._tracing.step(info.activity_type, run, agent) if self._tracing else nullcontext() as attributes:
                result = await self.next.execute_activity(input)
                if attributes is not None:
                    attributes.update({key: getattr(result, key) for key in _TRACED if hasattr(result, key)})
            if self._tracing and info.activity_type == names.CLOSE_RUN:
                await asyncio.to_thread(self._tracing.agents, await self._store.read(ledger.tree, run))
            return result
        finally:
            beating.cancel()

    async def _beat(self) -> None:
        """When the store cannot be written, a heartbeat is the one place left to say so."""
        while True:
            await asyncio.sleep(BEAT_SECONDS)
            activity.heartbeat(*filter(None, [self._store.trouble]))
