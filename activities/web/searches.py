"""Searches the web, once for each query in a run: through Anthropic's server tool, or the job's SearXNG."""

from typing import Any

import httpx2
from pydantic import BaseModel
from temporalio import activity

from activities.holding import Hold
from activities.model import budget, outages
from activities.model.api import Attempt
from activities.model.streams import Streams
from activities.once import Once
from activities.prompts.wording import prompt
from activities.scope import Scope
from activities.web.download import download
from retinue.contracts.messages import ToolCall
from retinue.errors import BadInput
from retinue.pricing import Usage, model_id
from retinue.store import ledger, links, runs, spend
from retinue.store.database import Db, Store
from retinue.text import one_line

# The cheapest model will do, since it only has to pass the query on and sum up each result.
_MODEL = model_id("haiku")
_TOOL = {"type": "web_search_20260318", "name": "web_search", "max_uses": 1, "allowed_callers": ["direct"]}
# What one search reserves. The API decides how much text the results hold, so this is an allowance and not a bound.
_ALLOWANCE = Usage(input_tokens=100_000, output_tokens=1500, web_searches=1)
_MOST_RESULTS = 10
_LONGEST_SEARCH = 120


class Hit(BaseModel):
    url: str
    title: str = ""
    page_age: str | None = None
    content: str | None = None


class _Answer(BaseModel):
    results: list[Hit]


class Searches:
    def __init__(self, store: Store, once: Once, streams: Streams) -> None:
        self._store, self._once, self._streams = store, once, streams

    async def get(self, scope: Scope, call: ToolCall, query: str) -> str:
        name = "search " + " ".join(query.casefold().split())
        return await self._once.get(scope.run.id, name, lambda: self._search(scope, call, query), _LONGEST_SEARCH)

    async def _search(self, scope: Scope, call: ToolCall, query: str) -> str | Hold:
        found = await (_searxng(scope.job.search, query) if scope.job.search else self._anthropic(scope, call, query))
        if isinstance(found, Hold):
            return found
        hits = found[:_MOST_RESULTS]
        await self._store.write(links.allow, scope.run.id, [hit.url for hit in hits])
        lines = (
            [one_line(hit.title), one_line(hit.url, 2000), hit.page_age, one_line(hit.content or "", 400)]
            for hit in hits
        )
        return "\n\n".join("\n".join(filter(None, entry)) for entry in lines) or "No results."

    async def _anthropic(self, scope: Scope, call: ToolCall, query: str) -> list[Hit] | Hold:
        reserved = await self._store.write(_reserve, call)
        if isinstance(reserved, Hold):
            return reserved
        body = {
            "model": _MODEL,
            "max_tokens": _ALLOWANCE.output_tokens,
            "system": prompt("search"),
            "tools": [_TOOL],
            "messages": [{"role": "user", "content": query}],
        }
        attempt = await self._streams.attempt(scope, reserved, body)
        info = activity.info()
        setback = await self._store.write(
            _settle, scope, reserved, attempt, info.scheduled_time.timestamp(), info.attempt
        )
        if isinstance(setback, str):
            raise BadInput(f"The search failed: {setback}.")
        return setback or _hits(attempt.blocks)


def _reserve(db: Db, call: ToolCall) -> spend.Call | Hold:
    runs.lock(db, call.run)
    spend.in_flight(db, call.run)
    scope = Scope.read(db, call.run, call.agent)
    amount, free = scope.prices.cost(_MODEL, _ALLOWANCE, us_only=True), budget.unspent(scope)
    if not scope.agent.open:
        return Hold("the agent has ended")
    if amount > free:
        raise BadInput(f"No search was made, because {budget.exhausted(scope)}.")
    if amount > free - scope.run.reserved:
        return Hold(budget.RESERVED)
    return outages.shared_pause(db, scope, _MODEL) or spend.reserve(db, call.run, call.agent, call.turn, _MODEL, amount)


def _settle(db: Db, scope: Scope, call: spend.Call, attempt: Attempt, since: float, attempts: int) -> Hold | str | None:
    runs.lock(db, call.run_id)
    if attempt.estimated:  # The results are counted only at the end of the stream.
        spend.settle(db, call, attempt.usage, call.cost, "estimated")
    else:
        spend.settle(db, call, attempt.usage, scope.prices.cost(_MODEL, attempt.usage, us_only=attempt.us_only))
    if not (failure := attempt.failure):
        return None
    if failure.kind == "aborted":
        return Hold("the worker is stopping", 0)
    if failure.kind not in ("outage", "crowded"):
        return failure.reason
    wait = outages.wait_out(db, scope, _MODEL, failure, since, attempts - 1)
    if isinstance(wait, Hold):
        ledger.update(db, call.agent_id, step=wait.why)
    return wait


def _hits(blocks: list[dict[str, Any]]) -> list[Hit]:
    """The pages' own text is encrypted. What the model quoted from each is not."""
    results = [block["content"] for block in blocks if block["type"] == "web_search_tool_result"]
    hits = {hit["url"]: Hit.model_validate(hit) for found in results if isinstance(found, list) for hit in found}
    if not hits and (error := next((found for found in results if isinstance(found, dict)), None)):
        raise BadInput(f"The search failed: {one_line(str(error.get('error_code')))}.")
    for citation in (citation for block in blocks for citation in block.get("citations") or []):
        if hit := hits.get(citation.get("url")):
            hit.content = f"{hit.content or ''} {citation.get('cited_text', '')}"
    return list(hits.values())


async def _searxng(address: str, query: str) -> list[Hit]:
    url = httpx2.URL(
        address.removesuffix("/").removesuffix("/search") + "/search", params={"q": query, "format": "json"}
    )
    try:
        found = await download(url, [address])
        if found.status != 200:
            raise BadInput(f"SearXNG answered {found.status}. It needs `json` among its `search.formats`")
        return _Answer.model_validate_json(found.body).results
    except BadInput as error:
        raise BadInput(f"The search failed: {error}.") from None
    except ValueError:
        raise BadInput("The search failed: the answer was not SearXNG's JSON.") from None
