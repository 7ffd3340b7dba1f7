"""Runs one job on Retinue and on three peers, with one Temporal server and one stand-in.

The products take turns within each repeat, so that a machine whose speed drifts slows them all alike.
"""

import itertools
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import workload
from benchmarks.products import PEERS, Ours, Peer
from retinue.standin.prefixes import chain
from tests.rig import external

RECOVERY_LIMIT = 30
_editions = itertools.count()


def spread(times):
    """A repeat that failed is None. It is counted, and left out of the figures."""
    good = [seconds for seconds in times if seconds is not None]
    figures = f"{statistics.median(good):.2f} s ({min(good):.2f} to {max(good):.2f})" if good else "no result"
    return figures + f", {len(times) - len(good)} failed" * (len(good) < len(times))


def fresh(product):
    product.reset()
    product.launch()
    product.wait_until_ready()


def write_documents(rig, number):
    """New ones for each run, so that no product has them in a cache or a store."""
    edition = next(_editions)
    for index in range(number):
        (rig.folder / f"documents/{index}.txt").write_text(workload.document(f"{edition} {index}"))


def first_prompt(rig, product):
    """Also the warm-up."""
    fresh(product)
    assert run_job(rig, product, 1, 1)
    return f"{chain(rig.requests()[-3].body)[-1].tokens} tokens"


def run_job(rig, product, number, reads, latency=0):
    """The seconds that it took, or None unless it made just the calls expected and the model saw every document."""
    write_documents(rig, number * reads)
    rig.exchanges.clear()
    rig.stand_in.latency = lambda _: latency
    seconds, error = product.run(workload.task(number, reads))
    rig.stand_in.latency = lambda _: 0
    seen = sum(len(request.latest) >= 8000 for request in rig.requests() if workload.CHILD.search(request.brief))
    if error or (len(rig.requests()), seen) != (number * (reads + 1) + 2, number * reads):
        print(f"{product.name} failed after {len(rig.requests())} calls and {seen} reads: {error}", file=sys.stderr)
        return None
    return seconds


def wall_time(rig, product, number, latency):
    if (seconds := run_job(rig, product, number, 8, latency)) is None:
        first_prompt(rig, product)  # What is left of the job must not run on into the next product's turn.
    return seconds


def memory(rig, product):
    """Of a new worker, because what a process has once taken it seldom gives back."""
    fresh(product)
    failed = run_job(rig, product, 50, 8, 0.5) is None
    size = product.peak_memory()
    product.stop()
    return f"{size:.0f} MB" + " (failed)" * failed


def stored(rig, product):
    fresh(product)
    failed = run_job(rig, product, 1, 100) is None
    return f"{(product.store_bytes() + product.history_bytes(product.id)) / 1e6:.2f} MB" + " (failed)" * failed


def launch_time(rig, product):
    """Retinue's worker stays up between commands, so its time is that of `retinue run`."""
    if isinstance(product, Peer):
        product.reset()
    job = product.job(workload.task(1, 1)) if isinstance(product, Ours) else None
    rig.exchanges.clear()
    began = time.time()
    if job:
        rig.spawn("starter.py", "run", job, **product.places).communicate()
    else:
        product.launch()
        product.run(workload.task(1, 1))
    return rig.exchanges[0].at - began


def recovery(rig, product):
    """Killed while a sub-agent's third call is in flight. The peers have their default timeouts."""
    release = threading.Event()

    def held(usage):
        if len(rig.exchanges) == 3:
            arrived.set()
            release.wait()
        return 0

    fresh(product)
    rig.exchanges.clear()
    arrived, rig.stand_in.latency = threading.Event(), held
    product.begin(workload.task(1, 8))
    arrived.wait()
    time.sleep(1.5)
    product.stop()
    arrived.clear()
    began = time.time()
    product.launch()
    product.resume()
    seconds = f"{time.time() - began:.2f} s" if arrived.wait(RECOVERY_LIMIT) else f"over {RECOVERY_LIMIT} s"
    product.stop()
    release.set()
    rig.stand_in.latency = lambda _: 0
    return seconds


def measure(rig, products):
    def once(case):
        return [case(rig, product) for product in products]

    def repeated(case, times=5):
        return map(spread, zip(*(once(case) for _ in range(times)), strict=True))

    yield "Sub-agent's first prompt", once(first_prompt)
    for number, latency, times in ((5, 0, 5), (5, 0.5, 3), (50, 0, 3), (50, 0.5, 3)):
        case = partial(wall_time, number=number, latency=latency)
        yield f"N={number}, K=8, {latency * 1000:.0f} ms", repeated(case, times)
    yield "Launch to first request (Retinue: `run`, engine up)", repeated(launch_time)
    yield "Peak worker memory, N=50", once(memory)
    yield "Stored, N=1, K=100", once(stored)
    yield "kill -9, restart to next call, default timeouts", once(recovery)


def main(names):
    with tempfile.TemporaryDirectory() as folder, external(Path(folder), workers=0) as rig, ExitStack() as stack:
        (rig.folder / "documents").mkdir()
        rig.script(workload.model)
        products = [Ours(rig) if name == "retinue" else Peer(rig, name) for name in names]
        for product in products:
            stack.callback(product.stop)
        print("| |", " | ".join(names), "|\n" + "|---" * (len(names) + 1) + "|")
        for row, cells in measure(rig, products):
            print("|", " | ".join([row, *cells]), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["retinue", *PEERS])
