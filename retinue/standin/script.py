"""What a policy sees of a request, and what it can answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Json = dict[str, Any]


def blocks_of(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(content: str | list[Json]) -> str:
    return "\n".join(
        block["text"] if block["type"] == "text" else text_of(block.get("content", ""))
        for block in blocks_of(content)
        if block["type"] in ("text", "tool_result")
    )


@dataclass(frozen=True)
class Request:
    body: Json

    @property
    def system(self) -> str:
        return text_of(self.body.get("system", ""))

    @property
    def tools(self) -> list[str]:
        """The tools that the model may call in this turn."""
        off = self.body.get("tool_choice", {}).get("type") == "none"
        return [] if off else [tool["name"] for tool in self.body.get("tools", [])]

    @property
    def turn(self) -> int:
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @cached_property
    def brief(self) -> str:
        return text_of(self.body["messages"][0]["content"])

    @property
    def task(self) -> str:
        return self.section("task")

    @property
    def latest(self) -> str:
        return text_of(self.body["messages"][-1]["content"])

    @cached_property
    def heard(self) -> str:
        """All that the model has been told."""
        return "\n".join(text_of(message["content"]) for message in self.body["messages"] if message["role"] == "user")

    @property
    def outputs(self) -> list[Json]:
        """The tool results in the last message."""
        return [block for block in blocks_of(self.body["messages"][-1]["content"]) if block["type"] == "tool_result"]

    def section(self, tag: str) -> str:
        found = re.search(f"<{tag}>\n(.*?)\n</{tag}>", self.brief, re.DOTALL)
        return found[1] if found else ""


@dataclass(frozen=True)
class Call:
    name: str
    input: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Say:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    stop: str | None = None
    # Whole content blocks that come before the text, such as a server tool's.
    blocks: list[Json] = field(default_factory=list)
    searches: int = 0
    # Called after the stream has begun, which lets a test hold a reply open.
    during: Callable[[], object] | None = None
    fault: Literal["cut", "ends early", "overloaded", "bad json", "html"] | None = None


@dataclass(frozen=True)
class Refuse:
    status: int
    message: str = "Refused by the stand-in."
    retry_after: float | None = None
    code: str | None = None


Policy = Callable[[Request], Say | Refuse | str]
