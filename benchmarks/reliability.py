"""Measures growth, recovery and the chaos run, with the stand-in: `python -m benchmarks.reliability [NAME ...]`."""

import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from retinue.standin.script import Call, Say
from tests.chaos import run_chaos
from tests.cluster import run_on_cluster
from tests.postgres import SERVER, new_database
from tests.record_histories import chain
from tests.rig import call, embedded, items, kill, team, until
from tests.test_reuse import again, folder_job

RESULT = "finding " * 200


def documents(number):
    """8 KB each, and as hard to compress as prose is."""
    return {f"docs/{index}.md": " ".join(os.urandom(2).hex() for _ in range(1600)) for index in range(number)}


def stored(rig, run):
    with closing(sqlite3.connect(rig.settings.home / "store.db")) as db:
        store = db.execute("PRAGMA page_count").fetchone()[0] * db.execute("PRAGMA page_size").fetchone()[0]
    agents = [run, *run["agents"], *run["digests"]]
    events = (event for agent in agents for history in chain(rig, agent["id"]) for event in history.events)
    return f"store {store / 1e6:.2f} MB, histories {sum(event.ByteSize() for event in events) / 1e6:.2f} MB"


def turns(rig, number):
    made = iter(range(number))

    def policy(request):
        index = next(made, None) if request.tools else None
        return RESULT if index is None else call("read_file", path=f"{index}.md")

    rig.script(policy)
    run = rig.run("--solo", files=documents(number), budget=50)
    return f"{run['status']} in {run['seconds']:.1f} s, {stored(rig, run)}"


def width(rig, number):
    def child(request):
        if request.system.startswith("You condense") or request.turn:
            return f"{request.task[:20]} {RESULT}"
        return call("read_file", path=request.task)

    rig.script(team(child=child))
    files = documents(number)
    run = rig.run(files=files, budget=100, **items(*(name[5:] for name in files)))
    memory = rig.engine.worker.find().memory_info().rss / 1e6
    return f"{run['status']} in {run['seconds']:.1f} s, {stored(rig, run)}, worker {memory:.0f} MB"


def restart(rig, times):
    release, waits = threading.Event(), []
    rig.script(lambda _: Say("The answer.", during=release.wait))
    rig.start()
    for calls in range(1, times + 1):
        until(lambda calls=calls: len(rig.exchanges) == calls)
        time.sleep(1 + calls / times)  # Each kill falls at another point between two heartbeats.
        kill(rig.engine.worker)
        killed = time.time()
        until(lambda calls=calls: len(rig.exchanges) > calls)
        waits.append(rig.exchanges[-1].at - killed)
    release.set()
    return f"from kill -9 to the next model call: {min(waits):.1f} to {max(waits):.1f} s"


def busy(rig, hogs):
    rig.cli("up")
    rig.stand_in.latency = lambda _: 3
    rig.script(team(child=[Say(calls=[Call("today")])] * 3 + [RESULT]))
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(hogs)]
    try:
        run = rig.run(**items(*range(60)))
    finally:
        for process in processes:
            process.kill()
    events = [event for agent in [run, *run["agents"]] for event in rig.history(agent["id"]).events]
    failures = [event.activity_task_started_event_attributes.last_failure for event in events]
    timeouts = sum(failure.HasField("timeout_failure_info") for failure in failures)
    return f"{run['status']}, {len(rig.exchanges)} calls paid of {60 * 4 + 1} needed, {timeouts} activity timeouts"


def chaos(rig, jobs):
    outcome = run_chaos(rig, jobs=jobs, seed=2027)
    return f"{outcome.completed} of {jobs} complete; {dict(outcome.injected)}; faults: {outcome.faults or 'none'}"


def cluster(rig, number):
    if not SERVER:
        return "skipped: TEST_POSTGRES_URL is not set"
    with new_database() as url:
        run, billed, wrong = run_on_cluster(rig.folder, url, number)
    bill = f"${run['cost_usd']:.4f}, of which ${run['estimated_usd']:.4f} estimated; the stand-in counted ${billed:.4f}"
    return f"{run['status']} in {run['seconds']:.1f} s, {len(wrong)} lost or doubled; {bill}"


def series(rig, runs):
    """One file of five changes before each run."""
    job, seconds, sizes = folder_job(rig, 5), [], []
    for number in range(runs + 1):
        (job.parent / f"docs/{number % 5}.md").write_text(f"Price is ${number:04}")
        seconds.append(again(rig, job)["seconds"])
        sizes.append(max(exchange.usage.prompt for exchange in rig.exchanges))
    early, late = (
        f"{statistics.median(seconds[part]):.2f} s, {max(sizes[part])} tokens"
        for part in (slice(5, 25), slice(-20, None))
    )
    return f"median time and largest request: {early} early on, and {late} in the last 20"


CASES = [
    (turns, 30),
    (turns, 300),
    (width, 100),
    (width, 1000),
    (restart, 8),
    (busy, 8),
    (chaos, 100),
    (cluster, 1000),
    (series, 200),
]

if __name__ == "__main__":
    for measure, size in CASES:
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            with tempfile.TemporaryDirectory() as folder, embedded(Path(folder)) as rig:
                print(f"{measure.__name__} {size}: {measure(rig, size)}", flush=True)
