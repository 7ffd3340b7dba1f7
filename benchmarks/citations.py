"""Checks true and planted quotes from real documents: `python -m benchmarks.citations FILE ...`.

Quotes are drawn from the text that an agent is shown, and also from another program's reading of the same file:
lxml's for HTML, and `pdftotext`'s for PDF.
"""

import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import lxml.html

from retinue.files.documents import text_of
from retinue.reports.citations import check
from retinue.settings import Settings
from retinue.store import sources
from retinue.store.database import Store

QUOTES_PER_FILE = 50


def other_reading(path):
    if path.suffix == ".pdf":
        return subprocess.check_output(["pdftotext", path, "-"], text=True).split("\n\n")
    return [paragraph.text_content() for paragraph in lxml.html.parse(path).iter("p")]


def quotes(dice, paragraphs):
    long_enough = [words for words in map(str.split, paragraphs) if sum(map(str.isalpha, words)) >= 12]
    for words in dice.choices(long_enough, k=QUOTES_PER_FILE) if long_enough else []:
        start = dice.randrange(len(words) - 7)
        yield " ".join(words[start : start + dice.randint(6, 20)])


def planted(dice, true_quotes, text):
    flat = " ".join(text.split())
    for quote in true_quotes:
        altered = re.sub(r"\d", lambda digit: str((int(digit[0]) + 3) % 10), quote, count=1)
        invented = " ".join(dice.sample(quote.split(), k=len(quote.split())))
        yield from (
            (kind, bad) for kind, bad in (("altered number", altered), ("invented", invented)) if bad not in flat
        )


def main(paths):
    dice, tried, verified, seconds = random.Random(2027), Counter(), Counter(), 0
    with tempfile.TemporaryDirectory() as home, Store(Settings(Path(home), "")).writing() as db:
        for number, path in enumerate(paths):
            text = text_of(path, path.name)
            sources.add(db, "run", {str(number): text})
            shown = list(quotes(dice, text.split("\n\n")))
            cases = [(f"{path.suffix} as shown", number, quote) for quote in shown]
            cases += [(f"{path.suffix} other reading", number, quote) for quote in quotes(dice, other_reading(path))]
            cases += [(kind, number, quote) for kind, quote in planted(dice, shown, text)]
            cases += [("unread source", "unread", quote) for quote in shown]
            kinds = {(str(target), quote): kind for kind, target, quote in cases}
            links = ['[c]({} "{}")'.format(target, re.sub(r'[\\"&]', r"\\\g<0>", quote)) for target, quote in kinds]
            began = time.perf_counter()
            good = {(each.target, each.quote) for each in check(db, "run", None, links) if not each.problem}
            seconds += time.perf_counter() - began
            tried.update(kinds.values())
            verified.update(kind for key, kind in kinds.items() if key in good)
            if "--misses" in sys.argv:
                print(
                    *(f"{kind}: {key[1]}" for key, kind in kinds.items() if (key in good) != (kind[0] == ".")), sep="\n"
                )
    for kind in sorted(tried):
        print(f"{kind}: {verified[kind]} of {tried[kind]} verified ({verified[kind] / tried[kind]:.1%})")
    print(f"{tried.total()} checks in {seconds:.1f} s")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:] if not argument.startswith("--")])
