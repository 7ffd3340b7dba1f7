import os
import signal

import pytest

from retinue.standin.script import Call, Say
from tests.chaos import run_chaos
from tests.rig import external, items, kill, team, until

DOCS = {f"docs/{number}.md": f"Text of file {number}." for number in range(5)}


def held_in_third_step(gate):
    def child(request):
        calls = [Call("read_file", {"path": f"{request.turn}.md"})] * (request.turn < 4)
        return Say("The one result." * (not calls), calls, during=gate if request.turn == 2 else None)

    return team(child=child)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["kill -9", "SIGTERM"])
def test_a_worker_that_dies_in_a_childs_third_step_repeats_that_call_alone(own_rig, gate, number):
    rig = own_rig
    rig.script(held_in_third_step(gate))
    run_id = rig.start(files=DOCS, **items("a"))
    until(lambda: gate.held)
    os.kill(rig.engine.worker.pid, number)
    until(lambda: gate.held == 2)
    gate.open()
    run = rig.watch(run_id)
    assert [request.turn for request in rig.requests("a")] == [0, 1, 2, 2, 3, 4]
    assert (run["status"], run.report.count("The one result.")) == ("done", 1)
    assert run["cost_usd"] - run["estimated_usd"] < rig.billed <= run["cost_usd"]
    assert "is an estimate" in run.report


def test_siblings_that_were_waiting_for_the_prompt_cache_are_not_billed_for_a_crash(own_rig, gate):
    rig = own_rig
    rig.script(lambda _: gate() or "Found.")
    run_id = rig.start(context="Shared by all. " * 50_000, budget=100, **items(*"abcd"))
    until(lambda: gate.held and set(rig.status(run_id).statuses.values()) == {"running"})
    kill(rig.engine.worker)
    sent = gate.held
    gate.open()
    run = rig.watch(run_id)
    assert (run["status"], run["usage"]["calls"]) == ("done", sent + 5)


def test_a_killed_server_comes_back_and_no_call_is_repeated(own_rig, gate):
    rig = own_rig
    rig.script(held_in_third_step(gate))
    run_id = rig.start(files=DOCS, **items("a"))
    until(lambda: gate.held)
    kill(rig.engine.server)
    gate.open()
    assert rig.watch(run_id)["status"] == "done"
    assert [request.turn for request in rig.requests("a")] == [0, 1, 2, 3, 4]


def test_a_worker_that_stalls_past_its_heartbeat_does_not_pay_again(own_rig, gate):
    rig = own_rig
    rig.script(held_in_third_step(gate))
    run_id = rig.start(files=DOCS, **items("a"))
    until(lambda: gate.held)
    os.kill(rig.engine.worker.pid, signal.SIGSTOP)
    try:
        until(lambda: rig.describe(f"{run_id}/1-a").raw_description.pending_activities[0].attempt > 1)
    finally:
        os.kill(rig.engine.worker.pid, signal.SIGCONT)
    gate.open()
    run = rig.watch(run_id)
    assert (run["status"], run["estimated_usd"]) == ("done", 0)
    assert [request.turn for request in rig.requests("a")] == [0, 1, 2, 3, 4]


def test_a_run_goes_on_after_the_whole_engine_was_killed(own_rig, gate):
    rig = own_rig
    rig.script(held_in_third_step(gate))
    run_id = rig.start(files=DOCS, **items("a"))
    until(lambda: gate.held)
    engine = rig.engine
    for process in (engine.supervisor, engine.worker, engine.server):
        kill(process)
    gate.open()
    assert "`retinue up`" in until(lambda: rig.status(run_id)["warning"])
    assert rig.watch(run_id)["status"] == "done"


def test_the_budget_holds_across_workers(tmp_path):
    with external(tmp_path, workers=2) as rig:
        until(lambda: (tmp_path / "processes.log").read_text().count("worker ready") == 2)
        rig.script(lambda request: "word " * 6000)
        run = rig.run(**items(*range(40)), budget=1)
    assert 0.5 < rig.billed <= 1
    assert run["cost_usd"] == pytest.approx(rig.billed)


def test_a_short_chaos_run_loses_and_doubles_nothing(own_rig):
    outcome = run_chaos(own_rig, jobs=8, seed=1)
    assert outcome.faults == []
    assert outcome.completed == 8
    assert min(outcome.injected[kind] for kind in ("worker killed", "server killed")) >= 1
