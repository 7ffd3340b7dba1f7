"""A request as a chain of blocks. Signatures and the prompt cache both depend on all that comes before a block."""

import hashlib
import json
import threading
import time
from dataclasses import dataclass

from retinue.pricing import Usage
from retinue.standin.script import Json, blocks_of

_LOOKBACK = 20
_TTL_SECONDS = 300


@dataclass(frozen=True)
class Link:
    block: Json
    in_messages: bool
    before: str
    digest: str
    # Of the request up to the end of this block.
    tokens: int


def tokens_in(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace")) // 4 + 1


def chain(body: Json) -> list[Link]:
    parts = [("tools", tool) for tool in body.get("tools", [])]
    parts += [("system", block) for block in blocks_of(body.get("system") or [])]
    parts += [(message["role"], block) for message in body["messages"] for block in blocks_of(message["content"])]
    links, digest, tokens = [], "", 0
    for place, block in parts:
        bare = {key: value for key, value in block.items() if key != "cache_control" and value is not None}
        text = json.dumps(bare, sort_keys=True, ensure_ascii=False).encode(errors="replace")
        before, digest = digest, hashlib.sha256(f"{digest}{place}".encode() + text).hexdigest()
        tokens += len(text) // 4 + 1
        links.append(Link(block, place in ("user", "assistant"), before, digest, tokens))
    return links


def signature(before: str, thinking: str) -> str:
    return hashlib.sha256(f"signed {before} {thinking}".encode()).hexdigest()


def breakpoints(body: Json, links: list[Link]) -> list[int]:
    marked = {index for index, link in enumerate(links) if link.block.get("cache_control")}
    return sorted(marked | ({len(links) - 1} if body.get("cache_control") else set()))


class PromptCache:
    """Entries are written at breakpoints alone, and can be read only once the reply that wrote them has begun."""

    def __init__(self) -> None:
        self._expiry: dict[tuple[str, ...], float] = {}
        self._lock = threading.Lock()

    def price(self, body: Json, links: list[Link]) -> tuple[Usage, list[tuple[str, ...]]]:
        """The prompt's usage, and the entries to `keep` when the reply begins."""
        least = 4096 if body["model"].startswith("claude-haiku-4") else 512
        marks, now = [index for index in breakpoints(body, links) if links[index].tokens >= least], time.monotonic()

        def key(link: Link) -> tuple[str, ...]:
            return body["model"], link.digest, str(body.get("tool_choice")) if link.in_messages else ""

        seen = [link for mark in marks for link in _look_back(links, mark) if self._expiry.get(key(link), 0) > now]
        hit = max(seen, key=lambda link: link.tokens, default=None)
        read, cached = hit.tokens if hit else 0, links[marks[-1]].tokens if marks else 0
        usage = Usage(input_tokens=links[-1].tokens - cached, cache_read_tokens=read, cache_write_tokens=cached - read)
        return usage, [key(link) for link in [*(links[mark] for mark in marks), *filter(None, [hit])]]

    def keep(self, keys: list[tuple[str, ...]]) -> None:
        now = time.monotonic()
        with self._lock:
            if len(self._expiry) > 100_000:
                self._expiry = {}
            self._expiry.update(dict.fromkeys(keys, now + _TTL_SECONDS))


def _look_back(links: list[Link], mark: int) -> list[Link]:
    """A run of tool calls, or of their results, counts as one position."""
    found: list[Link] = []
    positions = 0
    for link in reversed(links[: mark + 1]):
        kind = link.block.get("type")
        positions += not (found and kind in ("tool_use", "tool_result") and kind == found[-1].block.get("type"))
        if positions > _LOOKBACK:
            break
        found.append(link)
    return found
