import json

from retinue.standin.script import Call, Refuse, Say
from tests.rig import call, is_coordinator, items, spawn, team

FIELDS = {"price": {"description": "Cheapest plan", "type": "number"}, "launch": "Latest launch"}


def answer(prose="", **values):
    return f"{prose}\n```json\n{json.dumps(values)}\n```"


def test_a_task_that_is_spawned_again_runs_once(rig):
    other_label = call("spawn", tasks=[{"label": "again", "task": " a "}])
    rig.script(team([spawn("a", "a"), spawn("a"), other_label, "The answer."]))
    run = rig.run()
    assert (run["status"], run.statuses) == ("done", {"a": "done", "again": "reused"})
    assert len([request for request in rig.requests() if not is_coordinator(request)]) == 1
    assert all("Result of a." in request.latest for request in rig.requests("Do the job.")[1:])


def test_twins_that_start_together_run_once(rig):
    rig.script(team([call("spawn", tasks=[{"label": label, "task": "same"} for label in "abc"]), "The answer."]))
    assert sorted(rig.run().statuses.values()) == ["done", "reused", "reused"]
    assert len(rig.requests("same")) == 1


def test_a_spawn_with_one_bad_task_starts_none(rig):
    tasks = [{"label": "a", "task": "a"}, {"label": "b", "task": "b", "model": "made-up"}]
    rig.script(team([call("spawn", tasks=tasks), "The answer."]))
    assert rig.run()["agents"] == []
    assert "no known price" in rig.requests()[1].outputs[0]["content"]


def test_a_coordinator_that_skips_planned_work_is_reminded_and_then_reported(rig):
    rig.script(team([call("plan", labels=list("abcde")), spawn("a", "B", "c"), "All five are done."]))
    run = rig.run()
    assert (run["status"], run.statuses["d"], run.statuses["e"]) == ("partial", "skipped", "skipped")
    assert "neither delegated nor explained: d, e" in rig.requests()[-1].latest
    assert "| d | skipped | planned, but never delegated" in run.report


def test_a_reminded_coordinator_can_finish_its_plan_or_explain_it(rig):
    drop = call("plan", drop=[{"label": "c", "reason": "it closed in 2020"}])
    rig.script(team([call("plan", labels=list("abc")), spawn("a"), "Too early.", spawn("b"), drop, "The answer."]))
    run = rig.run()
    assert run.statuses == {"a": "done", "b": "done", "c": "skipped"}
    assert "it closed in 2020" in run.report
    assert "Too early." not in run.report


def test_retry_redoes_only_what_is_not_done_and_rewrites_the_report(rig):
    cited = [call("read_file", path="a.md"), '[Found](a.md "The text of a")']
    rig.script(team(child=lambda request: Refuse(400) if request.task == "b" else cited[request.turn]))
    first = rig.run(files={"docs/a.md": "The text of a."}, **items("a", "b"))
    rig.exchanges.clear()
    rig.script(team("The new answer."))
    second = rig.command("retry", first["id"])
    assert (second.code, second.statuses) == (0, {"a": "reused", "b": "done"})
    assert second["id"] != first["id"]
    assert [request.task[:2] for request in rig.requests()] == ["b", "Do"]
    assert "[Found]" in rig.requests()[-1].heard
    assert "The new answer." in second.report
    assert second["citations"] == {"verified": 1, "unverified": 0}


def test_retry_of_spawned_work_reaches_a_failed_grandchild(rig):
    def child(broken):
        middle = [spawn("good", "bad"), "Middle result."]
        return lambda request: (
            middle[request.turn] if request.task == "m" else Refuse(400) if request.task == broken else "Ok."
        )

    rig.script(team([spawn("m", "other", tools=["spawn"]), "The answer."], child("bad")))
    first = rig.run()
    rig.script(team("The answer.", child(None)))
    second = rig.command("retry", first["id"])
    assert (first["status"], second["status"]) == ("partial", "done")
    assert second.statuses == {"m": "done", "good": "reused", "bad": "done", "other": "reused"}


def test_limit_tries_a_few_items_projects_the_cost_and_retry_does_the_rest(rig):
    trial = rig.run("--limit", "2", **items(*range(10)))
    assert list(trial.statuses.values()) == ["done"] * 2 + ["skipped"] * 8
    item_cost = trial["agents"][0]["cost_usd"]
    assert abs(trial["projected_usd"] - trial["cost_usd"] - 8 * item_cost) < item_cost
    assert "Projected cost" in trial.err
    assert "spawn" not in rig.requests()[-1].tools
    assert list(rig.command("retry", trial["id"]).statuses.values()) == ["reused"] * 2 + ["done"] * 8


def test_fields_get_one_chance_to_be_corrected_and_every_item_has_a_row(rig):
    replies = {
        "good": [answer("Fine.", price=12, launch="A | B")],
        "mended": [answer("The findings at length.", price="cheap", launch="X"), answer("Sorry.", price=5, launch="X")],
        "stubborn": [answer("Prose.", launch="Y")] * 2,
        "broken": [Refuse(400)],
    }
    rig.script(team(child=lambda request: replies[request.task][request.turn]))
    run = rig.run(**items(*replies), fields=FIELDS)
    assert "price must be a number" in rig.requests("mended")[1].latest
    assert len(rig.requests("stubborn")) == 2
    rows = ["| good | done | 12 | A \\| B |", "| mended | done | 5 | X |", "| stubborn | partial |  | Y |"]
    assert "\n".join([*rows, "| broken | failed |  |  |"]) in run.report
    assert "The findings at length." in run.report


def test_a_model_that_always_spawns_stops_at_the_depth_and_total_limits(rig):
    def always(request):
        if "Tools are off" in request.latest:
            return "What I have."
        names = [f"{request.task[:20]}.{request.turn}.{number}" for number in range(3)]
        return Say(calls=[Call("spawn", {"tasks": [{"label": n, "task": n, "tools": ["spawn"]} for n in names]})])

    rig.script(always)
    run = rig.run(max_agents=10)
    started = [agent for agent in run["agents"] if agent["status"] != "skipped"]
    assert (run["status"], len(started), max(agent["depth"] for agent in started)) == ("partial", 10, 2)
    assert {agent["status"] for agent in started} == {"partial"}
    assert "depth limit of 2" in run.report
    assert "limit of 10 spawned agents" in run["reason"]


def test_a_retry_that_never_opened_does_not_lose_the_finished_work(rig):
    rig.script(team(child=lambda request: Refuse(400) if request.task == "b" else "Found."))
    job = rig.job({"tools.py": "def f() -> None: ..."}, tools="tools.py", **items("a", "b"))
    first = rig.command("run", job)
    job.with_name("tools.py").write_text("broken(")
    assert rig.command("retry", first["id"])["status"] == "failed"
    job.with_name("tools.py").write_text("def f() -> None: ...")
    rig.script(team())
    assert rig.command("retry", first["name"]).statuses == {"a": "reused", "b": "done"}


def test_no_listed_item_vanishes(rig):
    files = {"docs/a.txt": "", "docs/secrets.txt": "", "list.csv": "name,city\nAcme,Paris\nAcme,Rome\nAcme,Rome"}
    assert rig.run(files=files, items={"glob": "docs/*"}).statuses == {"a.txt": "done", "secrets.txt": "skipped"}
    run = rig.run(files=files, items={"file": "list.csv", "column": "name"})
    assert [agent["status"] for agent in run["agents"]] == ["done", "done"]
    assert any("city: Rome" in request.task for request in rig.requests())
