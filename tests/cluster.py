"""Three workers on PostgreSQL do a job while one is killed for good."""

from collections import Counter

from retinue.standin.script import Call, Say
from tests.rig import external, items, until


def run_on_cluster(folder, database_url, number):
    """Returns the run, the stand-in's bill, and the items that were answered more or less than once."""
    with external(folder, workers=3, RETINUE_DATABASE_URL=database_url) as rig:
        until(lambda: (folder / "processes.log").read_text().count("worker ready") == 3)

        def policy(request):
            if len(rig.exchanges) >= number // 2:
                rig.workers[0].kill()
            if request.turn or not request.task.isdecimal():
                return f"Result of {request.task[:9]}."
            return Say(calls=[Call("read_file", {"path": "a.md"})])

        rig.script(policy)
        rig.stand_in.latency = lambda _: 0.1
        run = rig.run(files={"docs/a.md": "Text. " * 1000}, budget=100, **items(*range(number)))
        assert rig.workers[0].poll() == -9
        report = run.report
        seen = Counter({str(item): report.count(f"\nResult of {item}.\n") for item in range(number)})
        return run, rig.billed, [item for item, times in seen.items() if times != 1]
