"""The job that every product runs: delegate N items, each of which reads K documents of 8 KB, one a turn."""

import random
import re
import string

from retinue.standin.script import Call, Say

CHILD = re.compile(r"Read (\d+) documents on item (\d+)\.")
_dice = random.Random(2027)
_WORDS = ["".join(_dice.choices(string.ascii_lowercase, k=_dice.randint(2, 8))) for _ in range(5000)]
_ZIPF = [1 / rank for rank in range(1, len(_WORDS) + 1)]


def words(number, seed):
    """Made-up words at the frequencies of real ones, so that the text compresses about as prose does."""
    return " ".join(random.Random(seed).choices(_WORDS, _ZIPF, k=number))


def document(name):
    return words(1700, name)[:8000]


def task(items, reads):
    return f"Compare {items} items, from {reads} documents each."


def model(request):
    """The same calls for every product, through whichever tools it offers."""
    if child := CHILD.search(request.brief):
        reads, item = map(int, child.groups())
        if request.turn == reads:
            return words(200, item)
        name = "read_doc" if "read_doc" in request.tools else "read_file"
        return Say(calls=[Call(name, {"path": f"{item * reads + request.turn}.txt"})])
    if request.turn:
        return words(400, "report")
    items, reads = re.search(r"Compare (\d+) items, from (\d+)", request.brief).groups()
    briefs = [f"Read {reads} documents on item {item}." for item in range(int(items))]
    if "spawn" in request.tools:
        return Say(calls=[Call("spawn", {"tasks": [{"label": str(n), "task": text} for n, text in enumerate(briefs)]})])
    if "delegate_task" in request.tools:
        return Say(calls=[Call("delegate_task", {"agent_name": "reader", "task": text}) for text in briefs])
    return Say(calls=[Call("task", {"subagent_type": "reader", "description": text}) for text in briefs])
