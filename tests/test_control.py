from retinue.standin.script import Call, Say
from tests.rig import call, is_coordinator, items, spawn, team, until


def closed(rig, workflow_id):
    return rig.describe(workflow_id).status.name != "RUNNING"


def test_five_results_that_arrive_during_a_slow_call_all_reach_the_next_turn(rig, gate):
    def child(request):
        until(lambda: gate.held)
        return f"Result of {request.task}."

    rig.script(team([spawn(*"abcde", wait=False), Say(calls=[Call("today")], during=gate), "The answer."], child))
    run_id = rig.start()
    until(lambda: list(rig.status(run_id).statuses.values()) == ["done"] * 5)
    gate.open()
    assert rig.watch(run_id)["status"] == "done"
    assert all(rig.requests()[-1].latest.count(f"Result of {name}.") == 1 for name in "abcde")


def test_a_coordinator_that_ends_its_turn_with_a_child_running_waits_and_then_reports(rig, gate):
    rig.script(team([spawn("a", wait=False), "Still waiting.", "The answer."], Say("Found.", during=gate)))
    run_id = rig.start()
    until(lambda: rig.status(run_id)["usage"]["calls"] == 2)
    assert rig.status(run_id)["status"] == "running"
    gate.open()
    report = rig.watch(run_id).report
    assert "The answer." in report
    assert "Still waiting." not in report


def test_a_middle_agent_gets_its_childrens_results_first_and_waits_without_model_calls(rig, gate):
    middle = [spawn("x", "y", wait=False), "Too early.", "Middle result."]
    rig.script(
        team(
            [spawn("m", tools=["spawn"]), "The answer."],
            lambda request: middle[request.turn] if request.task == "m" else Say(f"From {request.task}.", during=gate),
        )
    )
    run_id = rig.start()
    until(lambda: gate.held == 2 and rig.status(run_id)["usage"]["calls"] == 3)
    gate.open()
    run = rig.watch(run_id)
    assert run.agent("x")["parent"] == run.agent("m")["id"]
    assert len(rig.requests("m")) == 3
    assert all(text in rig.requests("m")[-1].latest for text in ("From x.", "From y."))
    assert "Middle result." in rig.requests()[-1].latest


def test_a_coordinator_can_wait_for_one_child_message_another_and_cancel_a_third(rig, gate):
    def child(request):
        if request.task == "quick" or request.turn:
            return f"Result of {request.task}."
        return Say(calls=[Call("today")], during=gate)

    def act(request):
        until(lambda: gate.held == 2)
        told = Call("message_agent", {"label": "told", "text": "Use euros."})
        return Say(calls=[told, Call("cancel_agent", {"label": "dropped", "reason": "not needed"})])

    def release(request):
        gate.open()
        return call("wait_for")

    moves = [
        spawn("quick", "told", "dropped", wait=False),
        call("wait_for", labels=["quick"]),
        act,
        release,
        "The answer.",
    ]
    rig.script(team(moves, child))
    run = rig.run()
    assert run.statuses == {"quick": "done", "told": "done", "dropped": "cancelled"}
    assert "Result of quick." in rig.requests("Do the job.")[2].heard
    assert "Use euros." in rig.requests("told")[1].latest
    assert len(rig.requests("dropped")) == 1


def test_a_long_result_is_clipped_for_the_parent_read_in_pages_and_whole_in_the_report(rig):
    long = "word " * 5000 + "THE END"
    rig.script(team([spawn("a"), call("read_result", label="a", offset=20_000), "The answer."], long))
    run = rig.run()
    _, clipped, paged = rig.requests("Do the job.")
    assert len(clipped.latest) < 6500
    assert "read_result" in clipped.latest
    assert paged.latest == long[20_000:]
    assert long in run.report


def test_steer_wakes_a_waiting_coordinator_and_reaches_a_child_that_was_about_to_end(rig, gate):
    rig.script(team(["Noted.", "The answer."], [Say("In dollars.", during=gate), "In euros."]))
    run_id = rig.start(**items("a"))
    until(lambda: gate.held)
    assert rig.cli("steer", run_id, "Be brief.").code == 0
    until(lambda: any(is_coordinator(request) and "Be brief." in request.latest for request in rig.requests()))
    rig.cli("steer", f"{run_id}/a", "Use euros.")
    gate.open()
    run = rig.watch(run_id)
    assert "Use euros." in rig.requests("a")[1].latest
    assert all(text in run.report for text in ("In euros.", "The answer."))
    assert rig.cli("steer", run_id, "Too late.").code == 2


def test_cancel_closes_the_tree_stops_calls_in_flight_and_keeps_finished_work(rig, gate):
    def child(request):
        return spawn("x") if request.task == "m" else "Finished work." if request.task == "a" else Say("-", during=gate)

    rig.script(team([spawn("a", "m", "b", "queued", tools=["spawn"]), "The answer."], child))
    run_id = rig.start(concurrency=2)
    until(lambda: gate.held == 2)
    before = len(rig.exchanges)
    run = rig.command("cancel", run_id)
    assert (run["status"], rig.watch(run_id).code) == ("cancelled", 1)
    assert run.statuses == {"a": "done"} | dict.fromkeys(["m", "x", "b", "queued"], "cancelled")
    assert "Finished work." in run.report
    assert run["cost_usd"] >= rig.billed
    until(lambda: all(closed(rig, agent["id"]) for agent in [run, *run["agents"][:4]]))
    assert rig.describe(run_id).status.name == "CANCELED"
    assert len(rig.exchanges) == before


def test_cancelling_one_child_leaves_the_rest(rig, gate):
    rig.script(team(child=Say("Found.", during=gate)))
    run_id = rig.start(**items("a", "b", "c"), concurrency=2)
    until(lambda: gate.held == 2)
    rig.cli("cancel", f"{run_id}/1-a")
    until(lambda: gate.held == 3)
    gate.open()
    run = rig.watch(run_id)
    assert (run["status"], run.statuses) == ("partial", {"a": "cancelled", "b": "done", "c": "done"})


def test_a_child_terminated_in_temporal_shows_as_such(rig, gate):
    rig.script(team(child=lambda request: Say("Found.", during=gate if request.task == "a" else None)))
    run_id = rig.start(**items("a", "b"))
    until(lambda: gate.held)
    rig.temporal(lambda client: client.get_workflow_handle(f"{run_id}/1-a").terminate())
    run = rig.watch(run_id)
    assert (run.agent("a")["status"], run.agent("a")["reason"]) == ("cancelled", "terminated in Temporal")
    assert (run["status"], run.statuses["b"]) == ("partial", "done")


def test_a_run_terminated_in_temporal_shows_as_such_and_has_a_report(rig, gate):
    rig.script(team(child=Say("Found.", during=gate)))
    run_id = rig.start(**items("a"))
    until(lambda: gate.held)
    rig.temporal(lambda client: client.get_workflow_handle(run_id).terminate())
    run = rig.status(run_id)
    assert (run["status"], run.statuses) == ("cancelled", {"a": "cancelled"})
    assert "terminated in Temporal" in run.report


def test_a_run_cancelled_in_temporal_ends_with_a_report(rig, gate):
    rig.script(team(child=Say("Found.", during=gate)))
    run_id = rig.start(**items("a"))
    until(lambda: gate.held)
    rig.temporal(lambda client: client.get_workflow_handle(run_id).cancel())
    run = rig.watch(run_id)
    assert (run["status"], run.statuses) == ("cancelled", {"a": "cancelled"})


def test_a_short_reply_to_a_late_message_is_added_to_the_answer(rig, gate):
    rig.script(team(child=[Say("The findings, at some length.", during=gate), "Noted."]))
    run_id = rig.start(**items("a"))
    until(lambda: gate.held)
    rig.cli("steer", f"{run_id}/a", "Thank you.")
    gate.open()
    assert "The findings, at some length.\n\nAdded later:\n\nNoted." in rig.watch(run_id).report


def test_concurrency_binds_agents_that_can_delegate(rig, gate):
    def child(request):
        leaves = spawn(*(request.task + name for name in "xy"), tools=["spawn"])
        return "Done." if request.turn else leaves if len(request.task) == 1 else Say("Found.", during=gate)

    rig.script(team([spawn("a", "b", tools=["spawn"]), "The answer."], child))
    run_id = rig.start(concurrency=2, max_depth=3)
    until(lambda: gate.held > 1 and any("free place" in (each["step"] or "") for each in rig.status(run_id)["agents"]))
    assert gate.held == 2
    gate.open()
    assert rig.watch(run_id)["status"] == "done"
