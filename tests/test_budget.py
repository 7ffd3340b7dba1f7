import re

import pytest

from retinue.pricing import Usage
from retinue.standin.prefixes import PromptCache
from retinue.standin.script import Call, Refuse, Say
from tests.rig import call, is_coordinator, items, spawn, team, until

DOCS = {f"docs/{number}.md": f"Line of file {number}.\n" * 400 for number in range(60)}


def reads(turns):
    return lambda request: (
        call("read_file", path=f"{request.turn}.md") if request.tools and request.turn < turns else "Found."
    )


def test_one_dollar_with_twenty_in_parallel_and_nested_is_a_ceiling_and_ends_in_a_report(rig):
    def greedy(request):
        if not request.tools:
            return "What I have."
        if "spawn" in request.tools:
            labels = (f"{request.task[:9]}.{request.turn}.{n}" for n in range(20 if is_coordinator(request) else 2))
            return spawn(*labels, tools=["spawn", "read_file"])
        return Say("Long thoughts. " * 600, [Call("read_file", {"path": f"{request.turn}.md"})])

    rig.script(greedy)
    run = rig.run("--budget", "1", files=DOCS)
    assert 0.5 < rig.billed <= 1
    assert run["cost_usd"] == pytest.approx(rig.billed)
    assert (run.code, run["status"]) == (3, "partial")
    assert "the budget of $1.00 ran out" in run.report
    assert "## Answer\n\nWhat I have." in run.report


def test_replies_that_use_all_their_tokens_stay_under_the_ceiling(rig):
    rig.script(lambda request: "word " * 200_000)
    run = rig.run(**items(*range(20)), budget=1)
    assert 0.5 < rig.billed <= 1
    assert run["status"] == "partial"


def test_near_the_ceiling_started_items_are_finished_before_more_start(rig):
    rig.script(team(child=reads(4)))
    run = rig.run(files=DOCS, **items(*range(60)), budget=0.8)
    statuses = list(run.statuses.values())
    assert rig.billed <= 0.8
    assert statuses.count("done") >= 15
    assert statuses.count("partial") <= 2
    assert statuses.count("skipped") >= 20
    assert "## Answer\n\nThe answer." in run.report


def test_with_no_money_for_any_call_code_writes_the_report(rig):
    run = rig.run(**items("a", "b"), budget=0.001)
    assert (run["status"], run.statuses, rig.exchanges) == ("partial", {"a": "skipped", "b": "skipped"}, [])
    assert "budget of $0.0010 is too small" in run.report


def test_a_call_that_is_short_only_of_reserved_money_waits_for_it(rig, gate):
    rig.script(team(child=Say("Found.", during=gate)))
    run_id = rig.start(**items(*"abcdef"), budget=0.3)
    until(lambda: any("waiting for budget" in (agent["step"] or "") for agent in rig.status(run_id)["agents"]))
    assert gate.held <= 2
    gate.open()
    assert rig.watch(run_id)["status"] == "done"


def test_the_total_is_the_stand_ins_own_count_with_failed_and_cancelled_children(rig, gate):
    def child(request):
        if request.turn == 0:
            return call("read_file", path="0.md")
        return {"ok": "Found.", "fails": Refuse(400), "cancelled": Refuse(500)}[request.task]

    rig.script(team(child=child))
    run_id = rig.start(files=DOCS, **items("ok", "fails", "cancelled"))
    until(lambda: sum(exchange.status == 500 for exchange in rig.exchanges) >= 2)
    rig.cli("cancel", f"{run_id}/cancelled")
    run = rig.watch(run_id)
    assert run.statuses == {"ok": "done", "fails": "failed", "cancelled": "cancelled"}
    assert run["cost_usd"] - run["estimated_usd"] == pytest.approx(rig.billed)
    assert run["usage"]["output_tokens"] == sum(exchange.usage.output_tokens for exchange in rig.exchanges)
    assert sum(agent["cost_usd"] for agent in [run["coordinator"], *run["agents"]]) == pytest.approx(run["cost_usd"])
    assert all(agent["cost_usd"] > 0 for agent in run["agents"])


def test_the_turn_limit_ends_in_a_last_turn_without_tools(rig):
    rig.script(team(child=reads(50)))
    run = rig.run(files=DOCS, **items("a"), max_turns=3)
    assert (run.agent("a")["status"], run.agent("a")["reason"]) == ("partial", "it reached the limit of 3 turns")
    assert [bool(request.tools) for request in rig.requests("a")] == [True, True, False]
    assert "Found." in run.report


def test_the_time_limit_ends_in_a_last_turn_and_starts_nothing_more(rig, gate):
    rig.run()  # The worker is up before the clock starts.
    rig.script(team(child=[Say(calls=[Call("today")], during=gate), "What I have."]))
    run_id = rig.start(**items("a", "b"), concurrency=1, max_time="4s")
    until(lambda: rig.status(run_id)["seconds"] > 4)
    gate.open()
    run = rig.watch(run_id)
    assert (run["status"], run.statuses) == ("partial", {"a": "partial", "b": "skipped"})
    assert "time limit" in run.agent("a")["reason"]


def test_a_model_with_no_known_price_is_refused_until_it_is_given_one(rig):
    refused = rig.cli("run", rig.job(model="house-model"))
    assert (refused.code, rig.exchanges) == (2, [])
    assert "no known price" in refused.err
    run = rig.run(model="house-model", prices={"house-model": {"input": 1, "output": 100, "cache_write": 1}})
    usage = rig.exchanges[0].usage
    assert run["cost_usd"] == pytest.approx((usage.prompt + 100 * usage.output_tokens) / 1e6)


def long_results(request):
    if request.system.startswith("You condense") or is_coordinator(request):
        return " ".join(re.findall(r"found-\d+", request.heard))
    return f"found-{request.task} " + "word " * 1100


def test_a_large_run_that_reaches_its_budget_keeps_enough_to_read_all_its_results(rig):
    rig.script(long_results)
    run = rig.run(**items(*range(100)), budget=1, context_limit=20_000)
    done = [label for label, status in run.statuses.items() if status == "done"]
    assert 30 < len(done) < 100
    assert sorted(re.findall(r"found-(\d+)", rig.requests()[-1].heard)) == sorted(done)
    assert rig.billed <= 1


def test_when_digests_fail_the_coordinator_still_sees_the_start_of_each_result(rig):
    rig.script(lambda request: Refuse(400) if request.system.startswith("You condense") else long_results(request))
    run = rig.run(**items(*range(12)), context_limit=20_000)
    assert (run["status"], len(re.findall(r"found-\d+", rig.requests()[-1].heard))) == ("partial", 12)


def test_one_dear_item_does_not_stop_cheap_ones(rig):
    rig.script(team(child=lambda request: "word " * 25_000 if request.task == "dear" else "Found."))
    assert rig.run(**items("dear", "a", "b"), budget=0.8, concurrency=1)["status"] == "done"


def test_a_call_whose_usage_is_not_reported_is_billed_as_an_estimate(rig, monkeypatch):
    monkeypatch.setattr(PromptCache, "price", lambda *_: (Usage(), []))
    run = rig.run("--solo")
    assert (run["status"], run["usage"]["calls"]) == ("done", 1)
    assert run["cost_usd"] == run["estimated_usd"] > 0
