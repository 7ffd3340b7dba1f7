import itertools
import re

from retinue.standin.script import Call, Say
from tests.rig import call, is_coordinator, items, spawn, team, until

DOCS = {f"docs/{number}.md": f"Line of file {number}.\n" * 300 for number in range(40)}


def reader(files):
    """Reads each file once, and finds its place again from whatever the transcript holds."""

    def policy(request):
        done = max(map(int, re.findall(r"(?:Line of file|Read up to) (\d+)", request.heard)), default=-1)
        if not request.tools:
            return f"Read up to {done}."
        return call("read_file", path=f"{done + 1}.md") if done + 1 < files else f"Read all {files}."

    return policy


def reads_made(rig, agent_id):
    entries = rig.cli("transcript", agent_id, "--json").json["entries"]
    return [int(re.search(r"\d+", entry["text"])[0]) for entry in entries if entry["kind"] == "call"]


def test_an_agent_hands_over_at_its_context_limit_and_repeats_nothing(rig):
    rig.script(reader(20))
    run = rig.run("--solo", files=DOCS, context_limit=8000)
    assert "Read all 20." in run.report
    assert max(exchange.usage.prompt for exchange in rig.exchanges) <= 8000
    assert reads_made(rig, run["id"]) == list(range(20))
    assert sum("<notes>" in request.brief and request.turn == 0 for request in rig.requests()) >= 3


def test_an_instruction_outlasts_a_hand_over(rig, gate):
    rig.script(lambda request: Say(calls=[Call("today")], during=gate) if not gate.held else reader(12)(request))
    run_id = rig.start("--solo", files=DOCS, context_limit=8000)
    until(lambda: gate.held)
    rig.cli("steer", run_id, "Use euros.")
    gate.open()
    rig.watch(run_id)
    assert "<notes>" in rig.requests()[-1].brief
    assert all(request.heard.count("Use euros.") == 1 for request in rig.requests()[1:])


def test_a_prompt_that_the_api_finds_too_long_leads_to_a_fresh_transcript(rig):
    rig.stand_in.context_window = 6000
    rig.script(reader(10))
    run = rig.run("--solo", files=DOCS)
    assert "Read all 10." in run.report
    assert any(exchange.status == 400 for exchange in rig.exchanges)


def test_results_that_do_not_fit_one_request_are_condensed_in_tiers(rig):
    def policy(request):
        if request.system.startswith("You condense") or is_coordinator(request):
            return " ".join(re.findall(r"found-\d+", request.heard)) + " padding" * 80
        return f"found-{request.task}" + " padding" * 100

    rig.script(policy)
    run = rig.run(**items(*range(60)), context_limit=4000)
    assert (run["status"], len(run["agents"])) == ("done", 60)
    assert sorted(re.findall(r"found-(\d+)", rig.requests()[-1].heard), key=int) == [str(n) for n in range(60)]
    assert any("digest of" in request.task for request in rig.requests() if request.system.startswith("You condense"))
    assert max(exchange.usage.prompt for exchange in rig.exchanges) <= 4000


def test_briefs_outputs_and_results_past_temporals_payload_limit_do_not_reach_it(rig):
    many = Say(calls=[Call("read_file", {"path": "big.txt", "offset": number}) for number in range(100)])
    rig.script(team(child=[many, "long result " * 15_000]))
    run = rig.run(files={"docs/big.txt": "x" * 6_000_000}, context="c " * 1_200_000, budget=200, **items("a"))
    assert run["status"] == "done"
    for workflow_id in (run["id"], run["agents"][0]["id"]):
        assert max(event.ByteSize() for event in rig.history(workflow_id).events) < 30_000


def test_a_childs_steps_add_nothing_to_its_parents_history_and_its_own_grows_linearly(rig):
    sizes = {}
    for files in (3, 30):
        rig.script(team(child=reader(files)))
        run = rig.run(files=DOCS, **items("a"))
        until(lambda run=run: rig.describe(run["id"]).close_time)  # The report is saved just before that.
        parent, child = (rig.history(each["id"]).events for each in (run, run["agents"][0]))
        steps = [event for event in parent if "workflow_task" not in event.WhichOneof("attributes")]
        sizes[files] = len(steps), sum(event.ByteSize() for event in child)
    assert sizes[3][0] == sizes[30][0]
    assert sizes[30][1] <= 10 * sizes[3][1]


def test_rolling_over_in_mid_fan_out_with_a_message_pending_loses_nothing(rolling_rig, gate):
    rig = rolling_rig
    rig.script(
        team(child=lambda request: Say(f"Result of {request.task}.", during=gate if request.task == "9" else None))
    )
    run_id = rig.start(**items(*range(24)), concurrency=3)
    until(lambda: gate.held)
    rig.cli("steer", run_id, "Be brief.")
    gate.open()
    run = rig.watch(run_id)
    assert run.statuses == {str(number): "done" for number in range(24)}
    assert rig.has_rolled_over(run_id)
    final = rig.requests()[-1].heard
    assert all(final.count(f"Result of {n}.") == len(rig.requests(str(n))) == 1 for n in range(24))
    assert final.count("Be brief.") == 1


def test_a_result_appears_once_after_a_restart_and_continue_as_new(rolling_rig, gate):
    rig, numbers = rolling_rig, itertools.count()
    steps = [lambda _: call("plan", drop=[], labels=[], **{f"x{next(numbers)}": 1})] * 5
    rig.script(team([spawn("a"), Say(calls=[Call("today")], during=gate), *steps, "The answer."]))
    run_id = rig.start()
    until(lambda: gate.held)
    rig.workers.pop().kill()
    rig.workers.append(rig.add_worker())
    gate.open()
    assert rig.watch(run_id)["status"] == "done"
    assert rig.has_rolled_over(run_id)
    assert rig.requests()[-1].heard.count("Result of a.") == 1


def test_cancel_reaches_a_child_that_has_rolled_over(rolling_rig, gate):
    rig = rolling_rig
    rig.script(team(child=lambda request: Say("-", during=gate) if request.turn == 8 else reader(40)(request)))
    run_id = rig.start(files=DOCS, **items("a"))
    until(lambda: gate.held)
    assert rig.has_rolled_over(f"{run_id}/1-a")
    rig.temporal(lambda client: client.get_workflow_handle(run_id).cancel())
    until(lambda: all(rig.describe(name).status.name == "CANCELED" for name in (run_id, f"{run_id}/1-a")))
    assert rig.status(run_id).statuses == {"a": "cancelled"}
