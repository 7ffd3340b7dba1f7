"""Records the histories that test_replay.py replays: `python -m tests.record_histories NAME`.

Each folder holds what one version of the workflows wrote. Add a folder when they change, and keep the others.
"""

import gzip
import re
import sys
import tempfile
import threading
from pathlib import Path

from retinue.standin.script import Call, Refuse, Say
from tests.rig import call, external, items, spawn, team, until

HISTORIES = Path(__file__).with_name("histories")
DOCS = {f"docs/{number}.md": f"Line of file {number}.\n" * 300 for number in range(12)}


def delegating(rig):
    def child(request):
        if request.task == "middle":
            return [spawn("leaf", wait=False), "Too early.", "Result."][min(request.turn, 2)]
        return Refuse(400) if request.task == "failing" else "Result."

    reads = Say(calls=[Call("read_file", {"path": name[5:]}) for name in list(DOCS)[:7]])
    moves = [reads, call("plan", labels=["never"]), spawn("middle", "failing", tools=["spawn"]), "The answer."]
    rig.script(team(moves, child))
    return rig.run(files=DOCS)


def rolling_over(rig):
    odd = iter([Say(""), Say("Cut", stop="max_tokens")])

    def child(request):
        if request.task != "0" or not request.tools:
            return "Result."
        return next(odd, None) or call("read_file", path=f"{len(rig.requests('0')) % 12}.md")

    rig.script(team(child=child))
    return rig.run(files=DOCS, **items(*range(24)), concurrency=4, context_limit=8000, max_turns=20)


def steered_and_cancelled(rig):
    release = threading.Event()
    rig.script(team("Noted.", Say("Result.", during=release.wait)))
    run_id = rig.start(**items("terminated", "cancelled"))
    until(lambda: len(rig.requests()) == 2)
    rig.cli("steer", run_id, "Be brief.")
    until(lambda: rig.status(run_id)["usage"]["calls"])
    rig.temporal(lambda client: client.get_workflow_handle(f"{run_id}/1-terminated").terminate())
    until(lambda: rig.status(run_id).statuses["terminated"] == "cancelled")
    run = rig.command("cancel", run_id)
    release.set()
    return run


def approved_and_delivered(rig):
    rig.script(team(child=[call("today"), "Result."]))
    run_id = rig.start(**items("a"), approve="today", deliver={"folder": "out"})
    until(lambda: rig.status(run_id)["approvals"])
    rig.cli("approve", run_id)
    run = rig.watch(run_id)
    run["agents"].append({"id": f"{run_id}/delivery", "kind": "task"})
    return run


def chain(rig, workflow_id, run_id=None):
    """A workflow's histories, from the last back through each continue-as-new."""
    history = rig.temporal(lambda client: client.get_workflow_handle(workflow_id, run_id=run_id).fetch_history())
    earlier = history.events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    return [*(chain(rig, workflow_id, earlier) if earlier else []), history]


def main(name):
    (HISTORIES / name).mkdir(parents=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        external(Path(folder), tuning=["limit.historyCount.suggestContinueAsNew=100"]) as rig,
    ):
        for scenario in (delegating, rolling_over, steered_and_cancelled, approved_and_delivered):
            rig.exchanges.clear()
            run = scenario(rig)
            for number, agent in enumerate([run, *(each for each in run["agents"][:3] if each["kind"] == "task")]):
                until(lambda agent=agent: rig.describe(agent["id"]).close_time)
                for part, history in enumerate(chain(rig, agent["id"])):
                    # These name the recording machine, and play no part in a replay.
                    text = re.sub(
                        r'"(identity|name|stackTrace)": "(\d+@|[^"]*File \\")(?:[^"\\]|\\.)*"',
                        r'"\1": ""',
                        history.to_json(),
                    )
                    path = HISTORIES / name / f"{scenario.__name__}-{number}-{part}.json.gz"
                    path.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1])
