import json
import random
import re
import time

import pytest

from retinue.standin.script import Call, Refuse, Say
from tests.rig import call, is_coordinator, items, team, until

FIELDS = {"price": "The price"}


def reading(request, *calls):
    """Makes the calls, or else reads the file that the task names, and answers with all that it was told."""
    if request.turn == 0:
        return Say(calls=list(calls) or [Call("read_file", {"path": request.task})])
    prose = "Read." if calls else f'[It]({request.task} "{request.latest}")'
    return f"{prose}\n```json\n{json.dumps({'price': request.latest})}\n```"


def folder_job(rig, number=2, **keys):
    files = {f"docs/{index}.md": f"Price is ${index}00" for index in range(number)}
    rig.script(team(child=reading))
    return rig.job(
        files | keys.pop("files", {}), **{"items": {"glob": "docs/*"}, "each": "{item}", "fields": FIELDS} | keys
    )


def again(rig, job, *flags):
    rig.exchanges.clear()
    return rig.command("run", job, *flags)


def changes(run):
    return run.report.partition("## What changed")[2].partition("## Answer")[0]


def test_fifty_items_cost_nothing_unchanged_and_with_two_changed_only_those_are_redone(rig):
    job = folder_job(rig, 50, schedule={"cron": "0 7 1 1 *"})
    rig.cli("schedule", "add", job)

    def triggered():
        rig.exchanges.clear()
        run_id = until(lambda: rig.cli("schedule", "trigger", job.stem, "--json").out)
        return rig.watch(json.loads(run_id)["id"])

    first, second = triggered(), triggered()
    assert (second["status"], second["cost_usd"], rig.exchanges) == ("done", 0, [])
    assert (second["changes"], second["citations"]) == ({"unchanged": 50}, {"verified": 50, "unverified": 0})
    assert re.search(r"\| 7.md \| reused \| unchanged since \d{4}-", second.report)
    assert "## Answer\n\nThe answer." in second.report

    for index in (3, 7):
        (job.parent / f"docs/{index}.md").write_text("Price is $9 now")
    third = triggered()
    rig.cli("schedule", "remove", job.stem)
    assert {request.task for request in rig.requests() if not is_coordinator(request)} == {"3.md", "7.md"}
    assert sum(each["cost_usd"] for each in third["agents"]) <= sum(each["cost_usd"] for each in first["agents"]) / 10
    assert "| 3.md | changed | price | Price is $300 | Price is $9 now |" in changes(third)
    assert changes(third).count("| changed |") == 2
    assert changes(first) == ""


def test_new_removed_and_could_not_check_are_told_apart_and_a_failure_keeps_the_baseline(rig):
    job = folder_job(rig, 4)
    again(rig, job)
    (job.parent / "docs/0.md").rename(job.parent / "docs/new.md")
    (job.parent / "docs/1.md").write_text("Price is $5 now")
    rig.script(team(child=lambda request: Refuse(400) if request.task == "1.md" else reading(request)))
    second = again(rig, job)
    assert second["changes"] == {"new": 1, "removed": 1, "could not check": 1, "unchanged": 2}
    assert all(
        row in changes(second) for row in ("| new.md | new |", "| 0.md | removed |", "| 1.md | could not check |")
    )
    rig.script(team(child=reading))
    assert "| 1.md | changed | price | Price is $100 | Price is $5 now |" in changes(again(rig, job))
    assert "What changed" in rig.cli("report", job.stem, "--format", "html").out


def test_a_rotating_banner_is_no_change_and_a_page_that_is_down_is_not_unchanged(rig, site):
    def page(banner):
        return (
            f'<div class="banner">{banner}</div><!-- {banner} --><h1>Plans</h1><p>Starter is $12 a month, for everyone.'
        )

    rig.script(team(child=lambda request: reading(request, Call("web_fetch", {"url": request.task}))))
    job = rig.job(**items(site.url("/p")), allow_hosts=[site.host], fields=FIELDS)
    for banner in ("Sale today", "New office"):
        site.pages = {"/p": page(banner)}
        run = again(rig, job)
    assert (run["changes"], rig.exchanges) == ({"unchanged": 1}, [])
    site.pages = {"/p": (503, {}, b"")}
    assert again(rig, job)["changes"] == {"could not check": 1}
    site.pages = {"/p": page("Back")}
    assert again(rig, job).statuses == {site.url("/p"): "reused"}


@pytest.mark.parametrize(
    "edit",
    [
        ("Do the job.", "Do more."),
        ("The price", "The cost"),
        ("context: Old", "context: New"),
        ("model: sonnet", "model: opus"),
    ],
)
def test_a_changed_job_is_redone(rig, edit):
    job = folder_job(rig, 1, context="Old", model="sonnet")
    again(rig, job)
    job.write_text(job.read_text().replace(*edit))
    assert again(rig, job).statuses == {"0.md": "done"}


TOOLS = {"tools.py": "def look() -> str:\n    return 'Seen.'"}


@pytest.mark.parametrize(
    ("calls", "keys", "flags", "status"),
    [
        ([Call("look")], {"read_only": "look"}, [], "reused"),
        ([Call("look")], {"safe_to_repeat": "look"}, [], "done"),
        ([Call("list_files"), Call("web_search", {"query": "q"})], {}, [], "done"),
        ([Call("list_files"), Call("write_file", {"path": "a", "content": "b"})], {}, [], "done"),
        ([Call("today")], {}, [], "done"),
        ([], {"reuse": False}, [], "done"),
        ([], {}, ["--fresh"], "done"),
        ([], {"max_age": "0.001s"}, [], "done"),
    ],
    ids=["read-only", "side effects", "searched", "wrote", "read nothing", "off", "fresh", "too old"],
)
def test_anything_doubtful_is_redone(rig, calls, keys, flags, status):
    job = folder_job(rig, 1, files=TOOLS, tools="tools.py", **keys)
    rig.script(team(child=lambda request: reading(request, *calls) if request.task else "No results."))
    again(rig, job)
    assert again(rig, job, *flags).statuses == {"0.md": status}


def test_rehearsals_trials_and_another_file_of_the_same_name_feed_no_reuse(rig):
    job = folder_job(rig, 1, name="same")
    other = rig.job(name="same", workspace=str(job.parent / "docs"), **items("0.md"), fields=FIELDS)
    again(rig, other), again(rig, job, "--rehearse"), again(rig, job, "--limit", "1")
    run = again(rig, job)
    assert (run.statuses, run["changes"]) == ({"0.md": "done"}, {})


def test_a_result_that_asked_the_date_is_redone_on_another_day_and_one_that_did_not_stands(rig):
    def child(request):
        return reading(request, Call("read_file", {"path": "0.md"}), *[Call("today")] * (request.task == "0.md"))

    job = folder_job(rig, schedule={"every": "1d", "timezone": "Pacific/Kiritimati"})
    rig.script(team(child=child))
    again(rig, job)
    job.write_text(job.read_text().replace("Pacific/Kiritimati", "Etc/GMT+12"))  # These two never share a date.
    assert again(rig, job).statuses == {"0.md": "done", "1.md": "reused"}


@pytest.mark.parametrize("seed", range(2))
def test_a_stale_result_is_never_reused_as_sources_change_at_random(rig, seed):
    """Each item's answer depends on its own folder, on a file that may not exist, and on a search of them all."""
    dice, names = random.Random(seed), ["a", "b", "c", "d"]
    job = rig.job({f"docs/{name}/0.txt": "0" for name in names}, **items(*names), fields=FIELDS)

    def child(request):
        calls = [Call("read_file", {"path": path}) for path in request.section("workspace").splitlines()]
        calls += [
            Call("read_file", {"path": f"{request.task}.extra"}),
            Call("search_files", {"pattern": f"for {request.task}"}),
        ]
        return reading(request, *calls)

    rig.script(team(child=child))
    reused = 0
    for _ in range(6):
        for _ in range(dice.randint(0, 2)):
            name = dice.choice(names)
            path = job.parent / "docs" / dice.choice([f"{name}/0.txt", f"{name}/1.txt", f"{name}.extra", "notes.txt"])
            if path.exists() and path.name != "0.txt" and dice.random() < 0.4:
                path.unlink()
            else:
                path.write_text(f"{dice.randrange(10)} for {dice.choice(names)}")
        run = again(rig, job)
        truth = rig.command("run", job, "--limit", "9")  # A trial reuses nothing, and leaves the series as it is.
        assert [agent["fields"] for agent in run["agents"]] == [agent["fields"] for agent in truth["agents"]]
        reused += list(run.statuses.values()).count("reused")
    assert reused >= 4


def test_the_coordinator_gets_the_last_answer_alone_however_long_the_series(rig):
    rig.script(lambda request: f"Answer of {time.monotonic_ns():020}. " + "word " * 3000)
    job = rig.job()
    for _ in range(5):
        rig.command("run", job)
    first, *later = (request.brief for request in rig.requests())
    assert ("Answer of" in first, {brief.count("Answer of") for brief in later}) == (False, {1})
    assert len({len(brief) for brief in later}) == 1
    assert len(later[0]) < 7000


def test_a_follow_up_starts_from_the_report_can_look_things_up_and_does_not_grow(rig):
    job = folder_job(rig)
    rig.script(
        team(child=lambda request: Say("Musing.", reading(request).calls) if not request.turn else reading(request))
    )
    run_id = again(rig, job)["id"]
    (job.parent / "docs/1.md").unlink()
    look = Say(
        calls=[Call("search_saved", {"words": "$100 price"}), Call("read_saved", {"label": "1.md"}), Call("read_saved")]
    )
    rig.script(lambda request: '[So](1.md "Price is $100")' if request.turn else look)
    sizes = []
    for _ in range(4):
        rig.exchanges.clear()
        run = rig.command("ask", run_id, "Which is dearest?")
        run_id = run["id"]
        sizes.append(len(rig.requests()[0].brief))
        assert run["citations"] == {"verified": 1, "unverified": 0}
        assert all("Price is $100" in output for output in rig.outputs)
        assert "Musing" not in json.dumps([request.body for request in rig.requests()])
    assert max(sizes) == sizes[0]


def test_stats_count_real_runs_by_job_and_day(rig, tmp_path):
    job = folder_job(rig, name="<counted>")
    runs = [again(rig, job), again(rig, job), again(rig, job, "--rehearse")]
    rig.script(lambda _: Refuse(400))
    again(rig, job, "--fresh")
    days = rig.cli("stats", "--job", "<counted>", "--json").json
    totals = {key: sum(day[key] for day in days) for key in ("runs", "sub_agents", "cost_usd")}
    assert totals == {"runs": 3, "sub_agents": 4, "cost_usd": pytest.approx(runs[0]["cost_usd"])}
    for rate in ("error_rate", "reuse_rate"):
        assert sum(day[rate] * day["runs"] for day in days) == pytest.approx(1)
    assert "<counted>" in rig.cli("stats").out
    rig.cli("stats", "--html", tmp_path / "stats.html")
    assert all(text in (tmp_path / "stats.html").read_text() for text in ("&lt;counted&gt;", "<rect"))


def test_another_page_in_place_of_one_that_is_down_is_no_check(rig, site):
    def child(request):
        if request.turn == 0 or request.outputs[0].get("is_error"):
            return call("web_fetch", url=site.url("/home" if request.turn else "/p"))
        return '```json\n{"price": "12"}\n```'

    rig.script(team(child=child))
    job = rig.job(**items(site.url("/p")), context=site.url("/home"), allow_hosts=[site.host], fields=FIELDS)
    found = []
    for page in ("Starter is $12.", (503, {}, b""), "<script>draw()</script>", (404, {}, b"")):
        site.pages = {"/p": page, "/home": "Starter is $12."}
        found += again(rig, job)["changes"]
    assert found == ["could not check", "could not check", "unchanged"]


def test_a_retry_says_nothing_of_items_that_it_did_not_look_at(rig):
    job = folder_job(rig)
    rig.script(team(child=lambda request: Refuse(400) if request.task == "1.md" else reading(request)))
    first = again(rig, job)
    (job.parent / "docs/2.md").write_text("Price is $200")
    again(rig, job)
    rig.script(team(child=reading))
    assert rig.command("retry", first["id"])["changes"] == {"new": 1}
    assert again(rig, job)["changes"] == {"unchanged": 3}


def test_a_terminated_run_neither_swallows_a_change_nor_holds_the_months_budget(rig, gate):
    job = folder_job(rig, 1, monthly_budget=5)
    again(rig, job)
    (job.parent / "docs/0.md").write_text("Price is $9 now")
    rig.script(team(Say("The answer.", during=gate), reading))
    run_id = again(rig, job, "--detach")["id"]
    until(lambda: gate.held)
    rig.temporal(lambda client: client.get_workflow_handle(run_id).terminate())
    gate.open()
    run = again(rig, job)
    assert (run["status"], run["changes"]) == ("done", {"changed": 1})
