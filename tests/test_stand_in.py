"""The other tests rely on the stand-in to refuse what the real API would."""

import anthropic
import pytest

from retinue.standin.api import StandIn
from retinue.standin.server import serving
from tests.rig import call

TOOLS = [{"name": "today", "input_schema": {"type": "object"}}]
ASK = {"role": "user", "content": "Hello."}


@pytest.fixture(scope="module")
def send():
    with serving(StandIn(lambda _: call("today"))) as url:
        client = anthropic.Anthropic(api_key="key", base_url=url, max_retries=0)
        usual = {"model": "claude-sonnet-5-6", "max_tokens": 100, "tools": TOOLS, "system": "Be brief."}
        yield lambda *messages, **changes: client.messages.create(messages=list(messages), **usual | changes)


@pytest.fixture
def exchange(send):
    reply = send(ASK)
    output = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "Monday"}
    return {"role": "assistant", "content": [block.to_dict() for block in reply.content]}, output


def test_a_transcript_that_only_grows_is_accepted_and_an_edited_one_is_not(send, exchange):
    said, output = exchange
    assert send(ASK, said, {"role": "user", "content": [output]}).stop_reason == "tool_use"
    with pytest.raises(anthropic.BadRequestError, match="different conversation"):
        send(ASK, said, {"role": "user", "content": [output]}, system="Be long.")


def test_tool_results_must_answer_every_call_and_come_first(send, exchange):
    said, output = exchange
    with pytest.raises(anthropic.BadRequestError, match="without `tool_result`"):
        send(ASK, said, ASK)
    with pytest.raises(anthropic.BadRequestError, match="must come first"):
        send(ASK, said, ASK, {"role": "user", "content": [output]})


@pytest.mark.parametrize(
    ("messages", "changes", "clue"),
    [
        ([ASK], {"extra_body": {"temperature": 0}}, "Extra inputs"),
        ([{"role": "user", "content": " "}], {}, "non-empty"),
        ([ASK, {"role": "assistant", "content": "Well"}], {}, "prefill"),
        ([ASK], {"tool_choice": {"type": "any"}}, "not supported"),
        ([ASK], {"tools": TOOLS * 2}, "unique"),
        (
            [ASK],
            {"system": [{"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}] * 5},
            "maximum of 4",
        ),
    ],
)
def test_a_request_that_breaks_a_rule_gets_400(send, messages, changes, clue):
    with pytest.raises(anthropic.BadRequestError, match=clue):
        send(*messages, **changes)


def test_siblings_share_the_cache_only_through_an_explicit_breakpoint(send):
    mark = {"cache_control": {"type": "ephemeral"}}
    for system, shared in (("One. " * 999, False), ([{"type": "text", "text": "Two. " * 999, **mark}], True)):
        send(ASK, system=system, **mark)
        assert (
            bool(send({"role": "user", "content": "Other."}, system=system, **mark).usage.cache_read_input_tokens)
            == shared
        )
