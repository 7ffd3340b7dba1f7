"""Times each feature on a large input, through the interface that users call."""

import re
import tempfile
import time
from pathlib import Path

from fpdf import FPDF

from benchmarks import workload
from retinue.store import schema
from retinue.store.database import Store
from tests.rig import call, embedded, is_coordinator, team


def command(rig, *words):
    began = time.perf_counter()
    process = rig.spawn("starter.py", *words)
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    return time.perf_counter() - began


def tool(rig, move, **job):
    """From the request that asked for the call to the one that holds its output."""
    rig.exchanges.clear()
    [output] = rig.use(move, **job)
    assert "needle" in output, output[:200]
    return rig.exchanges[1].at - rig.exchanges[0].at


def thousand_items(rig):
    def child(request):
        if request.system.startswith("You condense") or is_coordinator(request):
            return "In short."
        if not request.turn:
            return call("read_file", path=request.task)
        quotes = re.findall(r"(?:\w+ ){8}", request.latest)[:5]
        return " ".join(f'[{n}]({request.task} "{quote.strip()}")' for n, quote in enumerate(quotes)) + workload.words(
            150, 0
        )

    rig.script(team(child=child))
    files = {f"docs/{number}.txt": workload.document(number) for number in range(1000)}
    job = rig.job(files, name="large", items={"glob": "docs/*"}, each="{item}", budget=100)
    run = rig.command("run", job)
    assert run["citations"]["verified"] > 4900
    yield (
        "Checking 5,000 citations and saving the report",
        run["started_at"] + run["seconds"] - run["coordinator"]["ended_at"],
    )
    yield "`status` of 1,000 items, which is one frame of the live tree", command(rig, "status", "large")
    yield "`report` of 1,000 items as HTML", command(rig, "report", "large", "--format", "html")
    yield "`report` of 1,000 items as Markdown", command(rig, "report", "large")
    again = rig.command("run", job)
    assert again["usage"]["calls"] == 0
    yield "A run that reuses 1,000 items", again["seconds"]


def measure(rig):
    rig.run(name="small")
    for words in (["--help"], ["runs"], ["status", "small"]):
        yield f"`{words[0]}`, on a new store", min(command(rig, *words) for _ in range(3))
    yield from thousand_items(rig)

    endings = ["\n", "\r\n", " “café”\n", " 가격표\n"]
    files = {f"docs/{n // 100}/{n}.txt": (workload.words(10, n) + endings[n % 4]) * 30 for n in range(49_999)}
    job = rig.job(files | {"docs/z/last.txt": "the needle"})
    yield (
        "Searching 50,000 files of 2 KB, half of them not ASCII",
        tool(rig, call("search_files", pattern="needle"), workspace=str(job.with_name("docs"))),
    )

    pdf = FPDF()
    pdf.set_font("helvetica", size=9)
    for page in range(500):
        pdf.add_page()
        for line in range(50):
            pdf.text(10, 10 + 5 * line, f"A needle on line {line} of page {page}. " * 3)
    yield (
        "Opening a PDF of 500 pages",
        tool(rig, call("read_file", path="a.pdf"), files={"docs/a.pdf": bytes(pdf.output())}),
    )

    with Store(rig.settings).writing() as db:
        row = dict(db.execute(schema.runs.select()).mappings().first())
        times = [row["started_at"] - 200 * number for number in range(10_000)]
        db.execute(
            schema.runs.insert(), [row | {"id": f"old-{at}", "started_at": at, "ended_at": at + 9} for at in times]
        )
    for words in (["runs"], ["runs", "--json"], ["stats"]):
        yield f"`{' '.join(words)}` over 10,000 runs", command(rig, *words)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, embedded(Path(folder)) as rig:
        for name, seconds in measure(rig):
            print(f"{name:64}{seconds:6.2f} s", flush=True)
