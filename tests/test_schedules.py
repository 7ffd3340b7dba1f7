import pytest
from temporalio.client import WorkflowFailureError

from tests.rig import until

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
