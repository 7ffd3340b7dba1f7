"""Lets one sibling write the prompt cache before the rest read it.

An entry can be read only once the reply that writes it has begun, so siblings that start together would all miss it.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import cachetools

from activities.scope import Scope
from retinue.pricing import NANO, Usage
from retinue.settings import fingerprint
from retinue.store import ledger
from retinue.store.database import Db
from retinue.text import byte_size

_WORTH_A_WAIT = NANO // 100
_LEAST_CACHED_TOKENS = 512
# A first reply that has not begun after this long is not waited for.
_WAIT_SECONDS, _TOKENS_PER_SECOND = 3, 5000
# The API keeps an entry for five minutes.
_WARM_SECONDS = 240


@dataclass(frozen=True)
class Prefix:
    key: str
    tokens: int


def shared_prefix(db: Db, scope: Scope, body: dict[str, Any]) -> Prefix | None:
    """For an agent's first request. Names what it shares with its siblings, if sharing would save them a cent."""
    shared = [block for block in body["messages"][0]["content"] if "cache_control" in block]
    text = json.dumps([body["model"], body.get("tools"), body["system"], shared], ensure_ascii=False)
    if not scope.agent.parent_id or (tokens := byte_size(text) // 4) < _LEAST_CACHED_TOKENS:
        return None
    written, read = (
        scope.prices.cost(body["model"], Usage(**{kind: tokens}))
        for kind in ("cache_write_tokens", "cache_read_tokens")
    )
    others = ledger.count_open(db, scope.run.id, scope.agent.parent_id, scope.job.concurrency) - 1
    return (
        Prefix(fingerprint([text, scope.run.options.rehearse]), tokens)
        if (written - read) * others > _WORTH_A_WAIT
        else None
    )


class Warming:
    def __init__(self) -> None:
        self._begun = cachetools.TTLCache[Prefix, asyncio.Event](1000, _WARM_SECONDS, time.monotonic)

    @asynccontextmanager
    async def turn(self, prefix: Prefix | None, begun: asyncio.Event) -> AsyncIterator[None]:
        """`begun` is set when this caller's own reply begins."""
        if prefix and (first := self._begun.setdefault(prefix, begun)) is not begun:
            with suppress(TimeoutError):
                await asyncio.wait_for(first.wait(), _WAIT_SECONDS + prefix.tokens / _TOKENS_PER_SECOND)
        try:
            yield
        finally:
            if prefix and not begun.is_set() and self._begun.get(prefix) is begun:  # It failed, and wrote nothing.
                del self._begun[prefix]
            begun.set()
