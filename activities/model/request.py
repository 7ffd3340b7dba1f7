"""From a transcript to the body of a Messages API request."""

from collections.abc import Sequence
from typing import Any

from retinue.store.transcripts import Block, Entry, Mode, Setup

_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


def request_body(setup: Setup, entries: Sequence[Entry], mode: Mode, max_tokens: int) -> dict[str, Any]:
    body = {"model": setup.model, "max_tokens": max_tokens, "system": setup.system, "messages": _messages(entries)}
    if not any(entry.kind == "shared" for entry in entries):  # Then the system prompt is all that siblings share.
        body["system"] = [{"type": "text", "text": setup.system, **_BREAKPOINT}]
    if setup.tools:
        body["tools"] = setup.tools
        # The tools stay when they are off, because thinking signatures cover them. A transcript that will not be sent
        # again is not worth the price of a cache write.
        body |= _BREAKPOINT if mode == "normal" else {"tool_choice": {"type": "none"}}
    return body


def _messages(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    calls: list[Block] = []
    outputs: dict[int, Block] = {}

    def add(role: str, *blocks: Block) -> None:
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += blocks

    for entry in entries:
        if entry.kind in ("carried", "discarded"):
            continue
        if entry.kind == "reply":
            blocks = entry.blocks
            calls, outputs = [block for block in blocks if block["type"] == "tool_use"], {}
            add("assistant", *blocks)
        elif entry.call is None:
            add("user", {"type": "text", "text": entry.text, **(_BREAKPOINT if entry.kind == "shared" else {})})
        elif entry.call in outputs:
            outputs[entry.call]["content"] += "\n" + entry.text
        else:
            outputs[entry.call] = {"type": "tool_result", "tool_use_id": calls[entry.call]["id"], "content": entry.text}
            if entry.kind == "error":
                outputs[entry.call]["is_error"] = True
            add("user", outputs[entry.call])
    return messages
