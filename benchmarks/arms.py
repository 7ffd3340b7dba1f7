"""Compares one long-lived agent, one fresh agent, and Retinue's defaults on the same research job.

With the stand-in it shows cost and time, and nothing about the quality of answers. `--real` runs it against the Claude
API with your key, within $20 for each of the eight runs.
"""

import json
import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import workload
from retinue.standin.script import Call, Say
from tests.rig import embedded, is_coordinator

READS = 8


def latency(usage):
    """An assumption, not a measurement."""
    uncached = usage.input_tokens + usage.cache_write_tokens
    return 0.8 + uncached / 10_000 + usage.cache_read_tokens / 100_000 + usage.output_tokens / 60


def scripted():
    """Reads each document once, one a turn. A sub-agent returns 200 words, and a report has 400."""
    made = Counter()

    def policy(request):
        if is_coordinator(request):
            return workload.words(400, "report")
        paths = [
            f"{name}/{number}.txt" for name in re.findall(r"competitor-\d+", request.task) for number in range(READS)
        ]
        key = (request.section("context")[:40], request.task)
        if not request.tools:
            return workload.words(200, "notes")
        if made[key] == len(paths):
            return workload.words(200 if len(paths) == READS else 400, request.task)
        made[key] += 1
        return Say(calls=[Call("read_file", {"path": paths[made[key] - 1]})])

    return policy


def arms(number):
    history = "Earlier conversation: " + workload.words(40_000, "history")[:160_000]  # 40,000 tokens.
    for name, flags, keys in [
        ("one agent with history", ["--solo"], {"context_limit": 900_000}),
        ("one fresh agent", ["--solo"], {}),
        ("Retinue", [], {}),
        ("Retinue, Haiku children", [], {"agent": "reader"}),
    ]:
        # Its first words keep one arm from reading another's cache.
        yield name, flags, keys | {"context": f"{number} items, {name}.".ljust(40) + history * ("history" in name)}


def main(real):
    with tempfile.TemporaryDirectory() as folder, embedded(Path(folder)) as rig:
        rig.script(scripted())
        rig.stand_in.latency = latency
        if real:
            rig.env |= {name: os.environ.get(name) for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")}
        rig.cli("up")
        started = []
        for number in (5, 20):
            names = [f"competitor-{index}" for index in range(number)]
            files = {f"docs/{name}/{n}.txt": workload.document(f"{name} {n}") for name in names for n in range(READS)}
            job = {"task": "Compare these in 400 words.", "items": names, "each": "Read all the files of {item}."}
            for name, flags, keys in arms(number):
                path = rig.job(files, **job, budget=20, web=False, **keys)
                started.append((f"{number} items, {name}", rig.spawn("starter.py", "run", path, "--json", *flags)))
                if not flags:  # The slow arms, which mostly wait, run alongside. Two fan-outs would compete.
                    started[-1] += (started[-1][1].communicate()[0],)
        for name, process, *printed in started:
            run = json.loads(printed[0] if printed else process.communicate()[0])
            tokens = sum(value for key, value in run["usage"].items() if key.endswith("tokens"))
            print(
                f"{name:36}{run['status']:8}{run['seconds']:7.1f} s{tokens:12,} tokens  ${run['cost_usd']:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main("--real" in sys.argv)
