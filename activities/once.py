"""Work that must not be cut short or done again because Temporal timed out the activity attempt that began it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from activities.holding import Hold
from retinue.errors import BadInput
from retinue.store import blobs, claims
from retinue.store.claims import Claim
from retinue.store.database import Store

T = TypeVar("T")


class Flights(Generic[T]):
    """Each piece of work runs in a task of its own, which a later attempt on this worker joins."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[T]] = {}

    async def join(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(work())
            self._tasks[key].add_done_callback(lambda _: self._tasks.pop(key))
        return await asyncio.shield(self._tasks[key])

    async def land(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks.values(), timeout=seconds)


class Once:
    """Keeps each piece of work's text, or its error, for the rest of the run and for every worker."""

    def __init__(self, store: Store) -> None:
        self._store, self.flights = store, Flights[Claim | Hold]()

    async def get(
        self, run_id: str, name: str, work: Callable[[], Awaitable[str | Hold]], seconds: float, if_lost: str = ""
    ) -> str:
        """`seconds` is the longest that the work can take. With `if_lost`, work that a crash cut off is that error."""
        key = blobs.digest_of(name)
        outcome = await self.flights.join((run_id, key), lambda: self._do(run_id, key, work, seconds, if_lost))
        if isinstance(outcome, Hold):
            raise outcome.error()
        if outcome.state == "failed":
            raise BadInput(outcome.text)
        return outcome.text

    async def _do(
        self, run_id: str, key: str, work: Callable[[], Awaitable[str | Hold]], seconds: float, if_lost: str
    ) -> Claim | Hold:
        claim = await self._store.write(claims.take, run_id, key, seconds)
        if claim.state in ("done", "failed"):
            return claim
        if claim.state == "busy":
            return Hold("waiting for another worker that is doing the same")
        try:
            text = await work() if claim.state == "new" or not if_lost else None
        except BadInput as error:
            claim = Claim("failed", str(error))
        else:
            if isinstance(text, Hold):
                await self._store.write(claims.release, run_id, key)
                return text
            claim = Claim("failed", if_lost) if text is None else Claim("done", text)
        await self._store.write(claims.finish, run_id, key, claim)
        return claim
