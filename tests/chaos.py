"""Runs jobs while workers and the server are killed and the API misbehaves, and audits each one."""

import random
import re
import threading
from collections import Counter
from dataclasses import dataclass, field

from retinue.pricing import NANO, Prices
from retinue.standin.script import Call, Refuse, Say
from tests.rig import is_coordinator, items, kill, spawn, until

_ITEMS, _READS, _AT_ONCE, _BUDGET = 4, 3, 4, 5
_REQUESTS_BETWEEN_KILLS = (25, 70)
_DOCS = {f"docs/{number}.md": f"Text of file {number}.\n" * 100 for number in range(_READS)}


@dataclass
class Outcome:
    completed: int = 0
    faults: list = field(default_factory=list)
    injected: Counter = field(default_factory=Counter)


def run_chaos(rig, *, jobs, seed):
    """The seed fixes which requests meet a fault, and how many requests pass between kills."""
    outcome, attempts, lock, dice = Outcome(), Counter(), threading.Lock(), random.Random(seed)
    countdown = dice.randint(*_REQUESTS_BETWEEN_KILLS)

    def policy(request):
        nonlocal countdown
        with lock:
            attempts[step := (request.task, request.turn)] += 1
            roll = random.Random(f"{seed} {step} {attempts[step]}").random()
            if (countdown := countdown - 1) == 0:
                countdown = dice.randint(*_REQUESTS_BETWEEN_KILLS)
                victim = "server" if outcome.injected["worker killed"] > outcome.injected["server killed"] else "worker"
                kill(getattr(rig.engine, victim))
                outcome.injected[f"{victim} killed"] += 1
            trouble = ["429", "529", "cut", "ends early"][int(roll * 40)] if roll < 0.1 else None
            outcome.injected.update(filter(None, [trouble]))
        if trouble in ("429", "529"):
            return Refuse(int(trouble), retry_after=0.2)
        move = _move(request)
        return Say(move.text, move.calls, fault=trouble)

    rig.script(policy)
    for first in range(0, jobs, _AT_ONCE):
        batch = {number: _start(rig, number) for number in range(first, min(first + _AT_ONCE, jobs))}
        for number, run_id in batch.items():
            faults = list(_audit(rig, number, rig.watch(run_id)))
            outcome.faults += [f"job {number}: {fault}" for fault in faults]
            outcome.completed += not faults
    return outcome


def _labels(job):
    return [f"job {job} part {part}" for part in range(_ITEMS)]


def _start(rig, job):
    """Every other job lists its items, and the rest spawn them. A start that meets a dead server is made again."""
    path = rig.job(_DOCS, task=f"job {job} whole", budget=_BUDGET, **(items(*_labels(job)) if job % 2 else {}))
    return until(lambda: rig.cli("run", path, "--detach").out.strip())


def _move(request):
    if not is_coordinator(request):
        reading = [Call("read_file", {"path": f"{request.turn}.md"})] * (request.turn < _READS)
        return Say("" if reading else f"Result of {request.task}.", reading)
    if results := re.findall(r"Result of (job \d+ part \d+)\.", request.heard):
        return Say("Saw " + "; ".join(sorted(results)) + ".")
    return spawn(*_labels(request.task.split()[1]))


def _audit(rig, job, run):
    exchanges = [each for each in list(rig.exchanges) if each.request.task.startswith(f"job {job} ")]
    billed = sum(Prices({}).cost(each.request.body["model"], each.usage) for each in exchanges) / NANO
    if run["status"] != "done" or [(a["label"], a["status"]) for a in run["agents"]] != [
        (n, "done") for n in _labels(job)
    ]:
        yield f"{run['status']}: {run.statuses}"
    if f"Saw {'; '.join(_labels(job))}." not in run.report:
        yield "the coordinator did not see each result once"
    if not run["cost_usd"] - run["estimated_usd"] - 1e-9 <= billed <= run["cost_usd"] + 1e-9 <= _BUDGET:
        yield f"the bill is {run['cost_usd']}, and the stand-in counted {billed}"
    for agent in [run, *run["agents"]]:
        calls = rig.cli("transcript", agent["id"], "--json").json["calls"]
        if max(Counter(call["turn"] for call in calls if call["state"] == "settled").values(), default=0) > 1:
            yield f"{agent['id']} bought a finished turn twice"
