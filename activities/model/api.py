"""One attempt at a model call through the `anthropic` SDK, and what its failure means."""

import asyncio
import json
import time
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import anthropic
import httpx2
from anthropic.types import Message

from activities.scope import BYTES_PER_TOKEN
from retinue.pricing import Usage
from retinue.settings import has_credentials, without_secrets
from retinue.standin.api import StandIn
from retinue.standin.rehearsal import rehearse
from retinue.standin.transport import StandInTransport
from retinue.store.transcripts import Block
from retinue.text import byte_size, one_line

# Thinking is billed but not streamed in full, so a reply that broke off is taken to have thought this fast throughout.
_TOKENS_PER_SECOND = 300
_SPEND_LIMITS = ("spend_limit_reached", "usage limits", "credit balance")
_UNUSABLE_TRANSCRIPT = ("prompt is too long", "context size", "different conversation", "`signature`")


@dataclass(frozen=True)
class Failure:
    kind: Literal[
        "outage",  # Try again.
        "crowded",  # Try again, and have every other caller hold off too.
        "garbled",
        "transcript",  # Only a fresh transcript can go on.
        "request",  # This agent cannot go on.
        "account",  # No agent can go on.
        "keyless",
        "aborted",
    ]
    reason: str
    retry_after: float | None = None


@dataclass
class Attempt:
    blocks: list[Block] = field(default_factory=list)
    stop_reason: str | None = None
    refusal: str | None = None
    usage: Usage = field(default_factory=Usage)
    us_only: bool = False
    # The API did not report the whole usage.
    estimated: bool = False
    failure: Failure | None = None


class Progress:
    """What is known of a reply while it streams."""

    def __init__(self, body: dict[str, Any]) -> None:
        self.body, self._began = body, time.monotonic()
        self.message: Message | None = None
        self.begun = asyncio.Event()

    def so_far(self, *, seconds_more: float) -> Attempt:
        """With the most output that it can have been billed for, that much later."""
        attempt = _read(self.message) if self.message else Attempt()
        if not attempt.usage.prompt:
            attempt.usage.input_tokens = _tokens_in(self.body)
        written = _tokens_in(attempt.blocks) + _TOKENS_PER_SECOND * (time.monotonic() - self._began + seconds_more)
        attempt.usage.output_tokens, attempt.estimated = min(self.body["max_tokens"], int(written)), True
        return attempt


class Api:
    async def attempt(self, progress: Progress, *, rehearsal: bool) -> Attempt:
        """Never raises. Cancelling it closes the stream, and returns what is known of the cost."""
        if not rehearsal and not has_credentials():
            reason = "the worker has no API key. Set ANTHROPIC_API_KEY where it runs, and restart it"
            return Attempt(failure=Failure("keyless", reason))
        try:
            async with (self._rehearsal if rehearsal else self._real).messages.stream(**progress.body) as stream:
                async for _ in stream:
                    progress.message = stream.current_message_snapshot
                    progress.begun.set()
            if progress.message and progress.message.stop_reason:
                whole = _read(progress.message)
                return (
                    whole if whole.usage.prompt else progress.so_far(seconds_more=0)
                )  # Some gateways report no usage.
            failure = Failure(
                "outage" if progress.message else "garbled", "the model's reply broke off or was no stream"
            )
        except asyncio.CancelledError:
            failure = Failure("aborted", "the call was stopped")
        except Exception as error:
            failure = _failure(error, progress.body["model"])
        attempt = progress.so_far(seconds_more=1) if progress.message or failure.kind == "aborted" else Attempt()
        attempt.failure = failure
        return attempt

    @cached_property
    def _real(self) -> anthropic.AsyncAnthropic:
        return anthropic.AsyncAnthropic(max_retries=0)  # Temporal owns the retries.

    @cached_property
    def _rehearsal(self) -> anthropic.AsyncAnthropic:
        client = httpx2.AsyncClient(transport=StandInTransport(StandIn(rehearse)), trust_env=False)
        return anthropic.AsyncAnthropic(
            api_key="rehearsal", base_url="http://rehearsal.invalid", max_retries=0, http_client=client
        )


def _tokens_in(value: object) -> int:
    return byte_size(json.dumps(value, ensure_ascii=False)) // BYTES_PER_TOKEN


def _failure(error: Exception, model: str) -> Failure:
    cause = error.__cause__ or error
    if isinstance(error, anthropic.APIStatusError):
        return _rejection(error, model)
    if isinstance(cause, httpx2.UnsupportedProtocol | httpx2.InvalidURL):
        return Failure("account", "ANTHROPIC_BASE_URL is not a URL. Start it with http:// or https://")
    if isinstance(cause, httpx2.LocalProtocolError | UnicodeEncodeError):
        return Failure("account", "the request could not be sent. Look for stray characters in ANTHROPIC_API_KEY")
    if isinstance(error, anthropic.APIConnectionError | httpx2.TransportError):
        return Failure("outage", f"the connection to the API failed ({type(cause).__name__})")
    if isinstance(error, anthropic.AnthropicError):
        return Failure("account", f"the API client cannot be used: {_without_credentials(str(error))}")
    # The SDK meets a broken stream with ValueError, AssertionError and others.
    return Failure("garbled", f"the model's reply could not be read ({type(error).__name__})")


def _read(message: Message) -> Attempt:
    used = message.usage or anthropic.types.Usage(input_tokens=0, output_tokens=0)
    return Attempt(
        blocks=[block.to_dict(mode="json", warnings=False) for block in message.content or []],
        stop_reason=message.stop_reason,
        refusal=getattr(message.stop_details, "category", None),
        usage=Usage(
            input_tokens=used.input_tokens or 0,
            output_tokens=used.output_tokens or 0,
            cache_read_tokens=used.cache_read_input_tokens or 0,
            cache_write_tokens=used.cache_creation_input_tokens or 0,
            web_searches=getattr(used.server_tool_use, "web_search_requests", 0) or 0,
        ),
        us_only=used.inference_geo == "us",
    )


def _rejection(error: anthropic.APIStatusError, model: str) -> Failure:
    details = error.body.get("error") if isinstance(error.body, dict) else None
    said = _without_credentials(str(details.get("message", "")) if isinstance(details, dict) else error.message)
    status, clues = error.status_code, f"{error.error_code} {said}".lower()
    if status == 200:  # An error in the middle of a stream has only its type.
        status = {"rate_limit_error": 429, "overloaded_error": 529, "invalid_request_error": 400}.get(
            str(error.type), 500
        )
    if status == 401:
        return Failure("account", "the API rejected the key (401). Set ANTHROPIC_API_KEY to a valid one")
    if status == 402 or (status in (400, 429) and any(clue in clues for clue in _SPEND_LIMITS)):
        return Failure("account", f"the account cannot spend more ({status}: {said}). Raise its limit, then retry")
    if status in (429, 529):
        cause = "rate limited" if status == 429 else "overloaded"
        return Failure("crowded", f"the API is {cause} ({status})", _retry_after(error.response.headers))
    if status in (408, 409) or status >= 500:
        return Failure("outage", f"the API failed ({status}: {said})", _retry_after(error.response.headers))
    if status == 413 or (status == 400 and any(clue in clues for clue in _UNUSABLE_TRANSCRIPT)):
        return Failure("transcript", f"the API refused the prompt ({status}: {said})")
    if status == 404:
        return Failure("request", f"the API has no model {model} (404). Check `model` and ANTHROPIC_BASE_URL")
    return Failure("request", f"the API refused the request ({status}: {said})")


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if headers.get(name, "").replace(".", "", 1).isdecimal():
            return float(headers[name]) * unit
    return None


def _without_credentials(text: str) -> str:
    return one_line(without_secrets(text), 300)
