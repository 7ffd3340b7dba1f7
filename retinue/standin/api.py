"""A strict Messages API whose replies come from a policy. It knows nothing of sockets."""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from retinue.pricing import Usage
from retinue.standin import rules
from retinue.standin.prefixes import Link, PromptCache, chain, signature, tokens_in
from retinue.standin.script import Json, Policy, Refuse, Request, Say

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass
class Response:
    status: int
    chunks: Iterator[bytes]
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    # The connection is to be dropped after the last chunk.
    cut: bool = False


@dataclass(frozen=True)
class Exchange:
    """A request as it ended. `usage` is what it would be billed."""

    request: Request
    at: float
    status: int
    usage: Usage
    # The rule that the request broke, as opposed to a refusal that the policy chose.
    fault: str | None = None


class StandIn:
    def __init__(self, policy: Policy, *, key: str | None = None, observe: Callable[[Exchange], object] = id) -> None:
        self.policy, self.context_window = policy, 1_000_000
        # Seconds before a reply begins, given its usage.
        self.latency: Callable[[Usage], float] = lambda _: 0
        self._key, self._observe, self.cache = key, observe, PromptCache()

    def respond(self, path: str, authorization: str, content: bytes) -> Response:
        if path.partition("?")[0] != "/v1/messages":
            return _error(Refuse(404))
        if self._key and authorization != f"Bearer {self._key}":
            return _error(Refuse(401, "invalid API key"))
        began, request, links = time.time(), Request({}), []
        try:
            request = Request(json.loads(content))
            if not (fault := next(rules.shape_faults(request.body), None)):
                links = chain(request.body)
                fault = next(rules.content_faults(request.body, links, self.context_window), None)
        except (ValueError, TypeError, KeyError, AttributeError, IndexError) as error:
            fault = f"malformed request: {error!r}"
        move = Refuse(400, fault) if fault else self.policy(request)
        if isinstance(move, Refuse):
            self._observe(Exchange(request, began, move.status, Usage(), fault))
            return _error(move)
        say = Say(move) if isinstance(move, str) else move
        if say.fault == "html":
            return Response(200, iter([b"<html>Sign in</html>"]), {"content-type": "text/html"})
        usage, cache_keys = self.cache.price(request.body, links)
        message = _message(request.body, links, say, usage)
        time.sleep(self.latency(usage))
        self.cache.keep(cache_keys)
        self._observe(Exchange(request, began, 200, usage))
        if not request.body.get("stream"):
            return Response(200, iter([json.dumps(message).encode()]))
        return Response(200, _events(message, say), {"content-type": "text/event-stream"}, cut=say.fault == "cut")


def _error(refusal: Refuse) -> Response:
    error: Json = {"type": _ERROR_TYPES.get(refusal.status, "api_error"), "message": refusal.message}
    if refusal.code:
        error["details"] = {"error_code": refusal.code}
    response = Response(refusal.status, iter([json.dumps({"type": "error", "error": error}).encode()]))
    if refusal.retry_after is not None:
        response.headers["retry-after"] = f"{refusal.retry_after:g}"
    return response


def _message(body: Json, links: list[Link], say: Say, usage: Usage) -> Json:
    content: list[Json] = [{"type": "thinking", "thinking": "", "signature": signature(links[-1].digest, "")}]
    content += say.blocks + [{"type": "text", "text": say.text}] * bool(say.text)
    content += [
        {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:20]}", "name": call.name, "input": call.input}
        for call in say.calls
    ]
    stop = say.stop or ("tool_use" if say.calls else "end_turn")
    usage.output_tokens = tokens_in([say.text, [[call.name, call.input] for call in say.calls]])
    usage.web_searches = say.searches
    if usage.output_tokens > body["max_tokens"]:
        stop, usage.output_tokens = "max_tokens", body["max_tokens"]
        content = [
            block | {"text": say.text[: body["max_tokens"] * 3]} if "text" in block else block for block in content
        ]
    return {
        "id": f"msg_{uuid.uuid4().hex[:20]}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": content,
        "stop_reason": stop,
        "usage": {
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens,
            "server_tool_use": {"web_search_requests": say.searches, "web_fetch_requests": 0},
        },
    }


def _events(message: Json, say: Say) -> Iterator[bytes]:
    opening: Json = message | {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield _event("message_start", message=opening)
    if say.during:
        say.during()
    events = []
    for index, block in enumerate(message["content"]):
        start, delta = _split(block, broken=say.fault == "bad json")
        events.append(_event("content_block_start", index=index, content_block=start))
        events += [_event("content_block_delta", index=index, delta=delta)] if delta else []
        events.append(_event("content_block_stop", index=index))
    if say.fault in ("cut", "ends early", "overloaded"):
        events[-1:] = [_event("error", error={"type": "overloaded_error", "message": "Overloaded"})] * (
            say.fault == "overloaded"
        )
    else:
        events.append(_event("message_delta", delta={"stop_reason": message["stop_reason"]}, usage=message["usage"]))
        events.append(_event("message_stop"))
    yield b"".join(events)


def _split(block: Json, *, broken: bool) -> tuple[Json, Json | None]:
    if block["type"] == "text":
        return block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    if block["type"] == "thinking":
        return block | {"signature": ""}, {"type": "signature_delta", "signature": block["signature"]}
    if "input" in block:
        arguments = "{not json}" if broken else json.dumps(block["input"])
        return block | {"input": {}}, {"type": "input_json_delta", "partial_json": arguments}
    return block, None


def _event(name: str, **data: object) -> bytes:
    return f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n".encode()
