"""The model-call activity.

A call runs in a task of its own, apart from the activity attempt that began it. If Temporal times the attempt out by
mistake, the call still finishes and is saved, and the next attempt joins it and does not pay again.
"""

import asyncio
from pathlib import Path

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from activities.briefs import item_map
from activities.holding import Hold
from activities.model.preparing import Order, prepare
from activities.model.recording import record
from activities.model.streams import Streams
from activities.once import Flights
from activities.scope import Scope
from retinue.client import signals
from retinue.contracts import names
from retinue.contracts.messages import Reply, Turn
from retinue.files.workspace import Workspace
from retinue.store import ledger
from retinue.store.database import Db, Store

# A long wait is kept in the store and slept in parts, so that the end of the run or of its time is noticed.
_LONGEST_SLEEP = 5
_ATTEMPTS_AFTER_A_BUG = 3
log = structlog.get_logger()


class ModelCalls:
    def __init__(self, store: Store, streams: Streams, home: Path) -> None:
        self._store, self._streams, self._home = store, streams, home
        self.flights = Flights[Reply | Hold]()

    @activity.defn(name=names.CALL_MODEL)
    async def call_model(self, turn: Turn) -> Reply:
        try:
            outcome = await self.flights.join((turn.agent, turn.number), lambda: self._fly(turn))
        except Exception as error:
            hopeless = activity.info().attempt >= _ATTEMPTS_AFTER_A_BUG
            raise ApplicationError(f"an error in Retinue: {error!r}", non_retryable=hopeless) from error
        if isinstance(outcome, Hold):
            raise outcome.error(longest=_LONGEST_SLEEP)
        if outcome.stop == "closed" and outcome.reason:  # The whole run has failed, and its other agents may be asleep.
            await signals.cancel(activity.client(), turn.run)
        return outcome

    async def _fly(self, turn: Turn) -> Reply | Hold:
        order = await self._store.write(prepare, turn, await self._own_map(turn))
        if not isinstance(order, Order):
            return order
        attempt = await self._streams.attempt(order.scope, order.call, order.body, order.shared_prefix)
        outcome = await self._store.write(record, order, attempt)
        if attempt.failure:
            log.warning("model call failed", turn=turn.number, model=order.call.model, reason=attempt.failure.reason)
        else:
            log.info("model call", turn=turn.number, model=order.call.model, **attempt.usage.model_dump())
        return outcome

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
