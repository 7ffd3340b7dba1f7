"""Runs one job on Retinue and on three peers, with one Temporal server and one stand-in."""

import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from benchmarks import workload
from benchmarks.products import PEERS, Ours, Peer
from retinue.standin.prefixes import chain
from tests.rig import external, until

REPEATS = 3
RECOVERY_LIMIT = 30


def spread(values, unit="s"):
    return f"{statistics.median(values):.2f} {unit} ({min(values):.2f} to {max(values):.2f})"


def fresh(product):
    product.reset()
    product.launch()
    product.wait_until_ready()


def wall_time(rig, product, number, reads, latency):
    rig.stand_in.latency, times = lambda _: latency, []
    for _ in range(REPEATS):
        rig.exchanges.clear()
        seconds, error = product.run(workload.task(number, reads))
        if error or len(rig.requests()) != number * (reads + 1) + 2:
            return f"failed after {len(rig.requests())} calls: {error}"
        times.append(seconds)
    rig.stand_in.latency = lambda _: 0
    return spread(times)


def stored(rig, product):
    fresh(product)
    _, error = product.run(workload.task(1, 100))
    return f"{(product.store_bytes() + product.history_bytes(product.id)) / 1e6:.2f} MB" + " (failed)" * bool(error)


def until_next_request(rig, act):
    before, began = len(rig.exchanges), time.time()
    act()
    until(lambda: len(rig.exchanges) > before, seconds=400)
    return rig.exchanges[before].at - began


def launch_time(rig, product):
    def launch_and_begin():
        product.launch()
        product.begin(workload.task(1, 1))

    times = []
    for _ in range(REPEATS):
        if isinstance(product, Ours):  # Its worker stays up between commands.
            job, started = product.job(workload.task(1, 1)), []
            times.append(
                until_next_request(
                    rig,
                    lambda job=job, started=started: started.append(
                        rig.spawn("starter.py", "run", job, **product.places)
                    ),
                )
            )
            started[0].communicate()
        else:
            product.reset()
            times.append(until_next_request(rig, launch_and_begin))
    return spread(times)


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


def measure(rig, product):
    fresh(product)
    product.run(workload.task(1, 1))  # A warm-up, which also shows a sub-agent's fixed prompt.
    yield "Sub-agent's first prompt", f"{chain(rig.requests()[-3].body)[-1].tokens} tokens"
    for number, latency in ((5, 0), (5, 0.5), (50, 0), (50, 0.5)):
        yield f"N={number}, K=8, {latency * 1000:.0f} ms", wall_time(rig, product, number, 8, latency)
    yield "Peak worker memory", f"{product.peak_memory():.0f} MB"
    yield "Launch to first request", launch_time(rig, product)
    yield "Stored, N=1, K=100", stored(rig, product)
    yield "kill -9 to next call", recovery(rig, product)


def main(names):
    with tempfile.TemporaryDirectory() as folder, external(Path(folder), workers=0) as rig:
        (rig.folder / "documents").mkdir()
        for number in range(400):
            (rig.folder / f"documents/{number}.txt").write_text(workload.document(number))
        rig.script(workload.model)
        for name in names or ["retinue", *PEERS]:
            product = Ours(rig) if name == "retinue" else Peer(rig, name)
            try:
                for row, value in measure(rig, product):
                    print(f"{name:24}{row:28}{value}", flush=True)
            finally:
                product.stop()


if __name__ == "__main__":
    main(sys.argv[1:])
