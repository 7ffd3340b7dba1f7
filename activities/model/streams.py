"""The model calls that this worker has in flight: it keeps their leases, and stops those of cancelled agents."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any

from activities.model.api import Api, Attempt, Failure, Progress
from activities.model.warming import Prefix, Warming
from activities.scope import Scope
from retinue.store import ledger, spend
from retinue.store.database import Store

_WATCH_SECONDS = 0.5
_RENEW_SECONDS = 2


@dataclass
class _Stream:
    call: spend.Call
    scope: Scope
    progress: Progress
    # It is waiting for a sibling to write the prompt cache.
    held_back: bool
    renew_at: float = field(default_factory=time.monotonic)

    def cost_if_lost(self) -> int | None:
        """The most that it will have cost if this worker dies before the next renewal. A search is counted last."""
        if self.held_back:
            return 0
        if self.progress.message is None or any("type" in tool for tool in self.progress.body.get("tools", [])):
            return None
        attempt = self.progress.so_far(seconds_more=2 * _RENEW_SECONDS)
        return self.scope.prices.cost(self.call.model, attempt.usage, us_only=attempt.us_only)


class Streams:
    def __init__(self, store: Store, api: Api) -> None:
        self._store, self._api, self._warming = store, api, Warming()
        self._open: dict[asyncio.Task[Attempt], _Stream] = {}
        self._stopping = False

    async def attempt(
        self, scope: Scope, call: spend.Call, body: dict[str, Any], shared_prefix: Prefix | None = None
    ) -> Attempt:
        async def in_turn() -> Attempt:
            async with self._warming.turn(shared_prefix, progress.begun):
                if stream.held_back:
                    stream.held_back = False
                    await self._store.write(spend.renew, {call.id: None})
                return await self._api.attempt(progress, rehearsal=scope.run.options.rehearse)

        progress = Progress(body)
        task = asyncio.create_task(in_turn())
        self._open[task] = stream = _Stream(call, scope, progress, held_back=bool(shared_prefix))
        if self._stopping:
            task.cancel()
        await asyncio.wait([task])
        del self._open[task]
        return Attempt(failure=Failure("aborted", "the call was never made")) if task.cancelled() else task.result()

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if not (streams := dict(self._open)):
                continue
            if due := [stream for stream in streams.values() if stream.renew_at <= time.monotonic()]:
                for stream in due:
                    stream.renew_at = time.monotonic() + _RENEW_SECONDS * bool(stream.progress.message)
                await self._store.write(spend.renew, {stream.call.id: stream.cost_if_lost() for stream in due})
            closed = await self._store.read(ledger.closed_among, [stream.call.agent_id for stream in streams.values()])
            for task, stream in streams.items():
                if stream.call.agent_id in closed:
                    task.cancel()

    def stop(self) -> None:
        self._stopping = True
        for stream in self._open:
            stream.cancel()
