"""The requests that the Messages API answers with 400."""

import re
from collections.abc import Iterator
from itertools import groupby

from retinue.standin.prefixes import Link, breakpoints, signature
from retinue.standin.script import Json, blocks_of

_FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream", "cache_control"}
_FIELDS |= {"metadata", "stop_sequences", "output_config", "thinking", "service_tier", "inference_geo"}
_BLOCK_FIELDS = {
    "text": {"text", "citations"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
    "tool_use": {"id", "name", "input", "caller"},
    "tool_result": {"tool_use_id", "content", "is_error"},
    "server_tool_use": {"id", "name", "input", "caller"},
    "web_search_tool_result": {"tool_use_id", "content", "caller"},
}
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def shape_faults(body: Json) -> Iterator[str]:
    yield from (f"{name}: Field required" for name in ("model", "max_tokens", "messages") if name not in body)
    yield from (f"{name}: Extra inputs are not permitted" for name in body.keys() - _FIELDS)
    if not 1 <= len(body["messages"]) <= 100_000:
        yield "messages: at least one message is required"
    if not 1 <= body["max_tokens"] <= (64_000 if body["model"].startswith("claude-haiku-4") else 128_000):
        yield "max_tokens: out of range for this model"
    if body.get("thinking", {}).get("type") in ("enabled", "disabled"):
        yield "thinking: this type is not supported for this model"


def content_faults(body: Json, links: list[Link], context_window: int) -> Iterator[str]:
    yield from _tool_faults(body)
    yield from _message_faults(body["messages"])
    for link in links:
        block, kind = link.block, link.block.get("type")
        if kind == "text" and not block["text"].strip():
            yield "text content blocks must be non-empty"
        if link.in_messages and block.keys() - _BLOCK_FIELDS.get(str(kind), set()) - {"type", "cache_control"}:
            yield f"{kind}: Extra inputs are not permitted"
        if kind == "thinking" and block.get("cache_control"):
            yield "cache_control cannot be set for thinking blocks"
        if kind == "thinking" and block["signature"] != signature(link.before, block["thinking"]):
            yield "Invalid `signature` in `thinking` block: it is bound to a different conversation"
    if len(breakpoints(body, links)) > 4:
        yield "A maximum of 4 blocks with cache_control may be provided"
    if links[-1].tokens > context_window:
        yield f"prompt is too long: {links[-1].tokens} tokens > {context_window} maximum"


def _tool_faults(body: Json) -> Iterator[str]:
    tools = body.get("tools", [])
    if len({tool["name"] for tool in tools}) < len(tools):
        yield "tools: Tool names must be unique."
    for tool in tools:
        schema = tool.get("input_schema", {"type": "object"} if "type" in tool else {})
        if not _NAME.fullmatch(tool["name"]):
            yield "tools: a name does not match the pattern"
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "allOf", "anyOf"}:
            yield "tools: input_schema must be a plain object"
    choice = body.get("tool_choice", {}).get("type")
    if choice in ("tool", "any") and "haiku" not in body["model"]:
        yield 'tool_choice: type "tool" and "any" are not supported for this model.'
    if choice and not tools:
        yield "tool_choice may only be given with tools"


def _message_faults(messages: list[Json]) -> Iterator[str]:
    if any(not message["content"] for message in messages):
        yield "messages: all messages must have non-empty content"
    awaited: list[str] = []
    used: list[str] = []
    for role, group in groupby(messages, key=lambda message: message["role"]):
        blocks = [block for message in group for block in blocks_of(message["content"])]
        results = [block for block in blocks if block["type"] == "tool_result"]
        answered = [block["tool_use_id"] for block in results]
        if set(awaited) - set(answered):
            yield "`tool_use` ids were found without `tool_result` blocks immediately after"
        if sorted(answered) != sorted(awaited):
            yield "unexpected `tool_use_id` found in `tool_result` blocks"
        if blocks[: len(results)] != results:
            yield "`tool_result` blocks must come first in their message"
        if any(block.get("is_error") and not block.get("content") for block in results):
            yield "content cannot be empty if `is_error` is true"
        if role == "assistant" and blocks[-1]["type"] == "thinking":
            yield "The final block in an assistant message cannot be `thinking`."
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        used += awaited
    if len(set(used)) < len(used) or not all(map(_NAME.fullmatch, used)):
        yield "`tool_use` ids must be unique"
    if role == "assistant" and not any(block["type"] == "server_tool_use" for block in blocks):
        yield "This model does not support assistant message prefill."
