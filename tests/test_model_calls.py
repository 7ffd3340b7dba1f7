import itertools

import pytest

from retinue.standin.script import Call, Refuse, Say
from tests.rig import KEY, call, items, team, until

DOCS = {"docs/a.md": "Text of a.", "docs/b.md": "Text of b."}
READ = [Call("read_file", {"path": "a.md"})]


def in_order(*moves):
    """One move for each request. The last is repeated."""
    upcoming = itertools.chain(moves, itertools.repeat(moves[-1]))
    return lambda _: next(upcoming)


def test_each_call_of_a_turn_is_answered_in_order_and_bad_ones_with_errors(rig):
    calls = [
        *READ,
        Call("read_file", {"file": "b.md"}),
        Call("bash"),
        Call("read_file", {"path": "c.md"}),
        Call("today"),
    ]
    rig.script(in_order(Say(calls=calls), "The answer."))
    assert rig.run("--solo", files=DOCS)["status"] == "done"
    outputs = rig.requests()[1].outputs
    assert [bool(output.get("is_error")) for output in outputs] == [False, True, True, True, False]
    expected = ["Text of a.", "path: Field required", "no tool called bash", "c.md does not exist", "day 20"]
    assert all(text in output["content"] for text, output in zip(expected, outputs, strict=True))


def test_the_tools_of_one_turn_are_scheduled_together(rig):
    rig.script(in_order(Say(calls=[*READ, Call("read_file", {"path": "b.md"})]), "The answer."))
    events = rig.history(rig.run("--solo", files=DOCS)["id"]).events
    reads = [
        event for event in events if event.activity_task_scheduled_event_attributes.activity_type.name == "read_file"
    ]
    assert [event.event_id - reads[0].event_id for event in reads] == [0, 1]


def test_a_cut_off_reply_runs_no_tools_and_is_asked_again_with_more_room(rig):
    rig.script(in_order(Say(calls=READ, stop="max_tokens"), "The answer."))
    assert rig.run("--solo", files=DOCS)["status"] == "done"
    assert [request.body["max_tokens"] for request in rig.requests()] == [8192, 32768]
    assert "Text of a." not in rig.requests()[1].heard


@pytest.mark.parametrize("stop", ["max_tokens", "model_context_window_exceeded"])
def test_an_answer_that_is_always_cut_off_is_kept_as_partial(rig, stop):
    rig.script(lambda _: Say("Half an answ", stop=stop))
    run = rig.run("--solo")
    assert (run["status"], run["reason"]) == ("partial", "its reply was cut short")
    assert "Half an answ" in run.report


def test_an_empty_reply_gets_a_nudge_in_a_new_message(rig):
    rig.script(in_order(Say(" \n"), "The answer."))
    assert rig.run("--solo")["status"] == "done"
    assert "had no text" in rig.requests()[1].latest


@pytest.mark.parametrize(
    "move",
    [Say(""), Say("x", stop="schema_enforcement_failed"), Say(calls=READ, fault="bad json"), Say(fault="html")],
    ids=["empty", "schema", "bad json", "html"],
)
def test_replies_that_are_never_usable_fail_the_agent_after_a_few(rig, move):
    asked = []
    rig.script(lambda request: asked.append(request) or move)
    assert rig.run("--solo", files=DOCS)["status"] == "failed"
    assert len(asked) == 4


def test_a_refusal_fails_the_agent_and_its_text_is_dropped(rig):
    rig.script(lambda _: Say("Partial output", stop="refusal"))
    run = rig.run("--solo")
    assert (run["status"], len(rig.requests())) == ("failed", 1)
    assert "refused" in run["reason"]
    assert "Partial output" not in run.report


def pausing(request):
    search = {"type": "server_tool_use", "id": f"srv_{len(str(request.body))}", "name": "web_search", "input": {}}
    return Say(blocks=[search], stop="pause_turn")


def test_a_paused_turn_is_sent_back_with_nothing_after_it(rig):
    rig.script(lambda request: Say("The answer.", stop="stop_sequence") if request.turn else pausing(request))
    assert rig.run("--solo")["status"] == "done"
    assert rig.requests()[1].body["messages"][-1]["role"] == "assistant"


def test_pauses_are_capped(rig):
    rig.script(pausing)
    assert (rig.run("--solo")["status"], len(rig.requests())) == ("failed", 6)


@pytest.mark.parametrize("fault", ["cut", "ends early", "overloaded"])
def test_a_broken_stream_is_retried_and_billed_as_an_estimate(rig, fault):
    rig.script(in_order(Say(calls=READ, fault=fault), "The answer."))
    run = rig.run("--solo", files=DOCS)
    assert (run["status"], run["usage"]["calls"]) == ("done", 2)
    assert rig.requests()[0].body == rig.requests()[1].body
    assert run["cost_usd"] - run["estimated_usd"] < rig.billed <= run["cost_usd"]


def test_529_529_200_succeeds_and_only_the_200_is_billed(rig):
    rig.script(in_order(Refuse(529), Refuse(529), "The answer."))
    run = rig.run("--solo")
    assert (run["status"], run["usage"]["calls"], len(rig.exchanges)) == ("done", 1, 3)
    assert run["cost_usd"] == pytest.approx(rig.billed)


def test_a_429_holds_the_whole_fan_out_for_as_long_as_the_api_says_and_is_visible(rig, gate):
    first = in_order(Refuse(429, retry_after=3), "Found.")
    slow = [Say(calls=READ, during=gate), "Found."]

    def child(request):
        if request.task == "slow":
            return slow[request.turn]
        until(lambda: gate.held)
        return first(request)

    rig.script(team(child=child))
    run_id = rig.start(files=DOCS, **items("limited", "slow"))
    until(lambda: "rate limited (429)" in str(rig.status(run_id)["agents"]) or len(rig.exchanges) > 2)
    gate.open()
    assert rig.watch(run_id)["status"] == "done"
    refused, *later = rig.exchanges[1:]
    assert all(exchange.at >= refused.at + 3 for exchange in later)


def test_429s_past_the_jobs_patience_fail_that_child_alone(rig):
    rig.script(team(child=lambda request: Refuse(429, retry_after=0.2) if request.task == "b" else "Found."))
    run = rig.run(**items("a", "b", "c"), patience="2s")
    assert (run["status"], run.statuses) == ("partial", {"a": "done", "b": "failed", "c": "done"})
    assert "| b | failed | the API is rate limited (429)" in run.report


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (Refuse(401), "ANTHROPIC_API_KEY"),
        (Refuse(429, code="enforced_spend_limit_reached"), "Raise its limit"),
        (Refuse(400, "You have reached your specified API usage limits"), "Raise its limit"),
    ],
    ids=["401", "tier cap", "own limit"],
)
def test_trouble_with_the_account_stops_the_whole_run_at_once(rig, refusal, advice):
    rig.script(lambda _: refusal)
    run = rig.run(**items(*range(30)), concurrency=2)
    assert (run.code, run["status"]) == (1, "failed")
    assert run.err.count(advice) == 1
    assert len(rig.exchanges) <= 2
    assert set(run.statuses.values()) == {"failed", "skipped"}


def test_a_key_that_a_gateway_echoes_is_stored_nowhere(rig):
    rig.script(lambda _: Refuse(403, f"Denied: Bearer {KEY}"))
    run = rig.run("--solo")
    assert "Denied" in run["reason"]
    assert not any(KEY.encode() in path.read_bytes() for path in rig.settings.home.rglob("*") if path.is_file())


def test_an_agent_that_goes_in_circles_is_warned_and_then_ends_as_partial(rig):
    rig.script(lambda request: call("read_file", path="a.md") if request.tools else "What I have.")
    run = rig.run("--solo", files=DOCS)
    assert (run["status"], run["reason"]) == ("partial", "it made no progress in 12 turns")
    assert "nothing new" in rig.requests()[4].latest


def test_a_model_that_ignores_its_last_turn_still_ends(rig):
    rig.script(lambda request: call("read_file", path=f"{len(rig.exchanges)}.md"))
    run = rig.run("--solo", files=DOCS, max_turns=2)
    assert (run["status"], run["reason"]) == ("partial", "it reached the limit of 2 turns")


def test_trouble_with_the_account_ends_agents_that_are_in_a_long_wait(rig):
    def child(request):
        if request.task == "waits":
            return Refuse(503, retry_after=3600)
        until(lambda: rig.exchanges)
        return Refuse(401)

    rig.script(team(child=child))
    assert rig.run(**items("waits", "stops"))["status"] == "failed"


def test_one_runs_long_429_does_not_hold_a_run_with_less_patience(own_rig):
    own_rig.script(in_order(Refuse(429, retry_after=3600), "The answer."))
    first = own_rig.start("--solo")
    until(lambda: "rate limited" in (own_rig.status(first)["coordinator"]["step"] or ""))
    assert own_rig.run("--solo", patience="5s")["status"] == "done"
    assert own_rig.status(first)["status"] == "running"
