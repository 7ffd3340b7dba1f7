"""Fetches a page once for each run: politely, and only from a URL that the run was given."""

import asyncio
import re
from functools import lru_cache
from itertools import islice

import httpx2
from protego import Protego
from pydantic import BaseModel

from activities.once import Once
from activities.scope import Scope
from activities.web.download import USER_AGENT, Download, download
from activities.web.guard import addresses_of
from retinue.errors import BadInput
from retinue.files.documents import document_from
from retinue.files.names import source_name
from retinue.store import links, pauses
from retinue.store.database import Store
from retinue.text import one_line

_REDIRECTS = 8
_HOST_INTERVAL, _LONGEST_CRAWL_DELAY = 0.25, 10
_LONGEST_RETRY_AFTER = 30
_MAX_LINKS = 5000
_LONGEST_FETCH = 180
_ROBOTS_BYTES = 512_000
_LOOKS_LIKE_HTML = re.compile(rb"\W{0,200}<(!doctype html|html)", re.IGNORECASE)


class Page(BaseModel):
    asked: str
    # Where it was found, after any redirects.
    url: str
    text: str
    links: dict[str, str]


class Pages:
    def __init__(self, store: Store, once: Once) -> None:
        self._store, self._once = store, once

    async def get(self, scope: Scope, asked: str) -> Page:
        asked = asked.strip() if "://" in asked else f"https://{asked.strip()}"
        url = await self._store.read(links.find, scope.run.id, asked)
        if url is None:
            raise BadInput(
                f"{one_line(asked)} did not come from the job, a search result or a fetched page, so it cannot be "
                "fetched. Search for it, or fetch a page that links to it with links=true."
            )
        name = f"page {source_name(url, None)}"
        return Page.model_validate_json(
            await self._once.get(scope.run.id, name, lambda: self._read(scope, url), _LONGEST_FETCH)
        )

    async def _read(self, scope: Scope, url: str) -> str:
        try:
            place, found = await self._follow(scope, httpx2.URL(url), polite=True)
            if not 200 <= found.status < 300:
                raise BadInput(f"the server answered {found.status}")
        except (BadInput, httpx2.InvalidURL) as error:
            raise BadInput(f"{one_line(url)} was not fetched: {one_line(str(error), 300)}.") from None
        html = "html" in found.content_type or bool(_LOOKS_LIKE_HTML.match(found.body))
        document = await asyncio.to_thread(
            document_from, found.body, one_line(url), html=html, url=str(place), charset=found.charset
        )
        named = dict(list(document.links.items())[:_MAX_LINKS])
        written = await asyncio.to_thread(lambda: list(islice(links.urls_in(document.text), 4 * _MAX_LINKS)))
        await self._store.write(links.allow, scope.run.id, [*written, *named, str(place)])
        return Page(asked=url, url=str(place), text=document.text, links=named).model_dump_json()

    async def _follow(self, scope: Scope, url: httpx2.URL, *, polite: bool) -> tuple[httpx2.URL, Download]:
        for _ in range(_REDIRECTS + 1):
            if polite:
                await addresses_of(url, scope.job.allow_hosts)  # A refused host gets no turn, and no claim.
                await self._wait_for_turn(scope, url)
            found = await download(url, scope.job.allow_hosts)
            if found.retry_after is not None and found.retry_after <= _LONGEST_RETRY_AFTER:
                await asyncio.sleep(found.retry_after)
                found = await download(url, scope.job.allow_hosts)
            if found.redirect is None:
                return url, found
            url = found.redirect
        raise BadInput(f"it redirects more than {_REDIRECTS} times")

    async def _wait_for_turn(self, scope: Scope, url: httpx2.URL) -> None:
        address = url.join("/robots.txt")
        rules = await self._once.get(
            scope.run.id, f"rules {address}", lambda: self._robots(scope, address), _LONGEST_FETCH
        )
        robots = await asyncio.to_thread(_parsed, rules)
        if not robots.can_fetch(str(url), USER_AGENT):
            raise BadInput("the site's robots.txt forbids it")
        interval = min(max(robots.crawl_delay(USER_AGENT) or 0, _HOST_INTERVAL), _LONGEST_CRAWL_DELAY)
        await asyncio.sleep(await self._store.write(pauses.next_slot, f"//{url.netloc.decode()}", interval))

    async def _robots(self, scope: Scope, address: httpx2.URL) -> str:
        """By RFC 9309, a missing file allows everything, and a server error nothing."""
        try:
            _, found = await self._follow(scope, address, polite=False)
        except BadInput as error:
            raise BadInput(f"the site's robots.txt could not be read, because {error}") from None
        if found.status >= 500:
            raise BadInput(f"the site's robots.txt could not be read ({found.status})")
        return found.body[:_ROBOTS_BYTES].decode("utf-8-sig", errors="replace")


@lru_cache(maxsize=64)
def _parsed(rules: str) -> Protego:
    return Protego.parse(rules)
