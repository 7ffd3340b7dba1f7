import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest
from temporalio.client import WorkflowFailureError

from retinue.standin.script import Refuse, Say
from tests.rig import items, until

WEEKLY = {"cron": "0 7 * * MON", "timezone": "Asia/Seoul"}


def listed(rig, name):
    return next((each for each in rig.cli("schedule", "list", "--json").json if each["name"] == name), None)


def test_a_schedule_is_added_triggered_paused_resumed_and_removed(rig):
    job = rig.job({"list.txt": "a\n"}, name="Weekly news", schedule=WEEKLY, items={"file": "list.txt"})
    added = rig.cli("schedule", "add", job, "--json").json
    assert added["next_runs"][0].endswith("T22:00:00Z")
    assert listed(rig, "Weekly news")["when"] == "0 7 * * MON Asia/Seoul"

    job.with_name("list.txt").write_text("a\nb\n")
    job.write_text(job.read_text().replace("Do the job.", "Changed, but not added again."))
    assert rig.cli("schedule", "trigger", "Weekly news").code == 0
    run = rig.watch("Weekly news")
    assert run.statuses == {"a": "done", "b": "done"}
    assert "Task: Do the job." in run.report

    rig.cli("schedule", "pause", "Weekly news")
    assert rig.cli("schedule", "add", job, "--json").json["paused"]
    rig.cli("schedule", "resume", "Weekly news")
    assert not listed(rig, "Weekly news")["paused"]
    rig.cli("schedule", "remove", "Weekly news")
    assert listed(rig, "Weekly news") is None
    assert rig.cli("schedule", "pause", "Weekly news").code == 2


def test_a_schedule_starts_runs_by_itself(own_rig):
    own_rig.cli("schedule", "add", own_rig.job(schedule={"every": "2s"}), "--rehearse")
    until(lambda: sum(run["status"] == "done" for run in own_rig.cli("runs", "--json").json) >= 2)
    assert own_rig.exchanges == []


@pytest.mark.parametrize(("keys", "clue"), [({}, "has no schedule"), ({"schedule": {"cron": "61 * * * *"}}, "refused")])
def test_a_bad_schedule_is_bad_input(rig, keys, clue):
    printed = rig.cli("schedule", "add", rig.job(**keys))
    assert printed.code == 2
    assert clue in printed.err


def test_two_job_files_cannot_share_a_schedule(rig):
    first, second = (rig.job(name="shared name", schedule=WEEKLY) for _ in range(2))
    rig.cli("schedule", "add", first)
    printed = rig.cli("schedule", "add", second)
    rig.cli("schedule", "remove", "shared name")
    assert printed.code == 2
    assert str(first) in printed.err


def test_any_temporal_client_can_start_a_saved_job_by_name_and_no_other(rig):
    def start(name):
        return lambda client: client.execute_workflow(
            "Coordinator", {"job": name}, id=f"by-hand-{name}", task_queue="retinue"
        )

    rig.run(name="saved")
    assert rig.temporal(start("saved"))["status"] == rig.status("by-hand-saved")["status"] == "done"
    with pytest.raises(WorkflowFailureError) as failure:
        rig.temporal(start("invented"))
    assert "has no job 'invented'" in str(failure.value.cause)


def test_add_gives_the_worst_month_and_says_whether_the_engine_will_last(own_rig):
    for keys, worst in [
        ({"schedule": WEEKLY, "budget": 2}, "$10.00 in 5 runs"),
        ({"schedule": {"cron": "*/30 * * * *"}, "budget": 1}, "$1,488.00 in 1,488 runs"),
        ({"schedule": {"every": "6h"}, "monthly_budget": 40}, "$40.00 in 124 runs"),
    ]:
        printed = own_rig.cli("schedule", "add", own_rig.job(**keys))
        assert worst in printed.out
        assert "Next runs:" in printed.out
        assert "will not survive a reboot" in printed.err


@pytest.mark.parametrize("hour", [1, 2, 7])
def test_a_daily_schedule_runs_once_on_each_day_of_the_year_at_its_local_time(rig, hour):
    zone, job = (
        ZoneInfo("America/New_York"),
        rig.job(schedule={"cron": f"30 {hour} * * *", "timezone": "America/New_York"}),
    )
    rig.cli("schedule", "add", job, "--rehearse")
    request = ListScheduleMatchingTimesRequest(namespace="default", schedule_id=f"retinue-{job.stem}")
    first = datetime.now(zone).replace(hour=12) + timedelta(days=1)
    request.start_time.FromDatetime(first)
    request.end_time.FromDatetime(first + timedelta(days=366))
    found = rig.temporal(lambda client: client.workflow_service.list_schedule_matching_times(request))
    rig.cli("schedule", "remove", job.stem)
    times = [moment.ToDatetime(UTC).astimezone(zone) for moment in found.start_time]
    assert len(times) == len({moment.date() for moment in times}) == 366
    assert sum((moment.hour, moment.minute) != (hour, 30) for moment in times) <= 2


def test_times_missed_while_the_engine_was_down_give_one_run_and_runs_do_not_overlap(own_rig, gate):
    rig = own_rig
    job = rig.job(schedule={"every": "1s"})
    rig.cli("schedule", "add", job)
    until(lambda: rig.requests())
    rig.script(lambda _: Say("The answer.", during=gate))
    until(lambda: gate.held)
    assert "still going" in rig.cli("schedule", "trigger", job.stem).err
    gate.open()
    rig.cli("down")
    stopped = datetime.now(UTC)
    time.sleep(6)
    restarted = datetime.now(UTC)
    rig.cli("up")

    def due_times():
        return [datetime.fromisoformat(run["id"][-20:]) for run in rig.cli("runs", "--json").json]

    assert sum(stopped < due < restarted for due in until(lambda: max(due_times()) > restarted and due_times())) <= 1


def test_a_schedule_pauses_itself_after_three_failures_and_says_so(rig):
    rig.script(lambda _: Refuse(400, "no good"))
    job = rig.job(schedule={"every": "1s"}, deliver={"folder": "out", "when": "change"})
    rig.cli("schedule", "add", job)
    assert "no good" in until(lambda: listed(rig, job.stem)["note"])
    assert listed(rig, job.stem)["paused"]
    assert "paused itself" in rig.cli("schedule", "list").out
    assert "paused itself" in until(lambda: list(job.parent.glob("out/*.md")))[0].read_text()
    rig.cli("schedule", "remove", job.stem)


def test_the_monthly_budget_caps_the_series(rig):
    rig.script(lambda _: "word " * 3000)
    job = rig.job(**items("a"), monthly_budget=0.3)
    runs = [rig.command("run", job) for _ in range(6)]
    assert (runs[0]["status"], runs[-1]["status"], runs[-1]["cost_usd"]) == ("done", "partial", 0)
    assert 0.2 < rig.billed <= 0.3
    assert "of the monthly budget of $0.30 was left" in runs[-1].report


def test_up_in_the_foreground_serves_until_it_is_stopped(own_rig):
    with own_rig.spawn("starter.py", "up", "--foreground", INVOCATION_ID="as systemd sets it") as service:
        assert "Temporal is at" in service.stdout.readline()
        until(lambda: "under systemd" in own_rig.cli("schedule", "list").err)
        service.terminate()
    assert (service.returncode, own_rig.engine.server_is_up) == (0, False)


def test_a_renamed_job_is_not_scheduled_twice(rig):
    job = rig.job(name="before", schedule=WEEKLY)
    rig.cli("schedule", "add", job)
    job.write_text(job.read_text().replace("before", "after"))
    printed = rig.cli("schedule", "add", job)
    rig.cli("schedule", "remove", "before")
    assert (printed.code, "scheduled as 'before'" in printed.err) == (2, True)
