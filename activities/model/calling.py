"""The model-call activity.

A call runs in a task of its own, apart from the activity attempt that began it. If Temporal times the attempt out by
mistake, the call still finishes and is saved, and the next attempt joins it and does not pay again.
"""

import asyncio
import itertools
from pathlib import Path

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from activities.briefs import item_map
from activities.holding import Hold
from activities.model.api import Api, Attempt, Failure
from activities.model.preparing import Order, prepare
from activities.model.recording import record
from activities.scope import Scope
from retinue.contracts import names
from retinue.contracts.messages import Reply, Turn
from retinue.files.workspace import Workspace
from retinue.store import ledger, spend
from retinue.store.database import Db, Store

_WATCH_SECONDS = 0.5
_ATTEMPTS_AFTER_A_BUG = 3
log = structlog.get_logger()


class ModelCalls:
    def __init__(self, store: Store, api: Api, home: Path) -> None:
        self._store, self._api, self._home = store, api, home
        self._flights: dict[tuple[str, int], asyncio.Task[Reply | Hold]] = {}
        self._streams: dict[asyncio.Task[Attempt], spend.Call] = {}
        self._stopping = False

    @activity.defn(name=names.CALL_MODEL)
    async def call_model(self, turn: Turn) -> Reply:
        key = (turn.agent, turn.number)
        if key not in self._flights:
            self._flights[key] = asyncio.create_task(self._fly(turn))
            self._flights[key].add_done_callback(lambda _: self._flights.pop(key))
        try:
            outcome = await asyncio.shield(self._flights[key])
        except Exception as error:
            hopeless = activity.info().attempt >= _ATTEMPTS_AFTER_A_BUG
            raise ApplicationError(f"an error in Retinue: {error!r}", non_retryable=hopeless) from error
        if isinstance(outcome, Hold):
            raise outcome.error()
        return outcome

    async def watch(self) -> None:
        """Keeps the leases of calls in flight, and stops the calls of agents that were cancelled."""
        for tick in itertools.count():
            await asyncio.sleep(_WATCH_SECONDS)
            if streams := dict(self._streams):
                if tick % 8 == 0:
                    await self._store.write(spend.renew, [call.id for call in streams.values()])
                closed = await self._store.read(ledger.closed_among, [call.agent_id for call in streams.values()])
                for stream, call in streams.items():
                    if call.agent_id in closed:
                        stream.cancel()

    async def stop(self) -> None:
        """Ends the calls in flight, and bills them."""
        self._stopping = True
        for stream in self._streams:
            stream.cancel()
        if self._flights:
            await asyncio.wait(self._flights.values(), timeout=5)

    async def _fly(self, turn: Turn) -> Reply | Hold:
        order = await self._store.write(prepare, turn, await self._own_map(turn))
        if not isinstance(order, Order):
            return order
        attempt = await self._stream(order)
        outcome = await self._store.write(record, order, attempt)
        if attempt.failure:
            log.warning("model call failed", turn=turn.number, model=order.call.model, reason=attempt.failure.reason)
        else:
            log.info("model call", turn=turn.number, model=order.call.model, **attempt.usage.model_dump())
        return outcome

    async def _stream(self, order: Order) -> Attempt:
        stream = asyncio.create_task(self._api.attempt(order.body, rehearsal=order.scope.run.options.rehearse))
        self._streams[stream] = order.call
        if self._stopping:
            stream.cancel()
        await asyncio.wait([stream])
        del self._streams[stream]
        return Attempt(failure=Failure("aborted", "the call was never made")) if stream.cancelled() else stream.result()

    async def _own_map(self, turn: Turn) -> str | None:
        """Made outside the transaction, which a slow disk would hold up for every other agent."""
        if turn.number > 0:
            return None
        folder, item = await self._store.read(_item_of, turn)
        if not (folder and item):
            return None
        return await asyncio.to_thread(lambda: item_map(Workspace(folder, self._home), item))


def _item_of(db: Db, turn: Turn) -> tuple[Path | None, str | None]:
    scope = Scope.read(db, turn.run, turn.agent)
    return scope.job.workspace, ledger.task_of(db, scope.agent).item
