"""The model calls that this worker has in flight: it keeps their leases, and stops those of cancelled agents."""

import asyncio
import itertools
from typing import Any

from activities.model.api import Api, Attempt, Failure
from retinue.store import ledger, spend
from retinue.store.database import Store

_WATCH_SECONDS = 0.5


class Streams:
    def __init__(self, store: Store, api: Api) -> None:
        self._store, self._api = store, api
        self._open: dict[asyncio.Task[Attempt], spend.Call] = {}
        self._stopping = False

    async def attempt(self, call: spend.Call, body: dict[str, Any], *, rehearsal: bool) -> Attempt:
        stream = asyncio.create_task(self._api.attempt(body, rehearsal=rehearsal))
        self._open[stream] = call
        if self._stopping:
            stream.cancel()
        await asyncio.wait([stream])
        del self._open[stream]
        return Attempt(failure=Failure("aborted", "the call was never made")) if stream.cancelled() else stream.result()

    async def watch(self) -> None:
        for tick in itertools.count():
            await asyncio.sleep(_WATCH_SECONDS)
            if streams := dict(self._open):
                if tick % 8 == 0:
                    await self._store.write(spend.renew, [call.id for call in streams.values()])
                closed = await self._store.read(ledger.closed_among, [call.agent_id for call in streams.values()])
                for stream, call in streams.items():
                    if call.agent_id in closed:
                        stream.cancel()

    def stop(self) -> None:
        self._stopping = True
        for stream in self._open:
            stream.cancel()
