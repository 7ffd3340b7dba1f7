"""Checks citations by code: the run read that source, and the quote is in it."""

import html
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from retinue.files.names import source_name
from retinue.reports.prose import Citation, links
from retinue.store import sources
from retinue.store.database import Db

SHORTEST_QUOTE = 10
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys('"\u2018\u2019\u201a\u201b\u201c\u201d\u201e\u2032\u00ab\u00bb', "'")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\\`", "")
)
_ENTITY = re.compile(r"&#?\w{1,12};")
# Emphasis and raised text. Between two digits they are arithmetic.
_MARKS = re.compile(r"(?<![\d*^])[*^]+|[*^]+(?![\d*^])")
_RAISED = re.compile("[\u2070\u00b9\u00b2\u00b3\u2074-\u2079]+")
_LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]{0,100}\]){0,500})\]\((?:[^()\s]|\([^()\s]*\)){1,2000}\)")
_QUOTED_LINE = re.compile(r"^ {0,12}(?:> ?)+", re.MULTILINE)
_BROKEN_WORD = re.compile(r"(?<=[^\W\d])[-\u2010] ?\n *(?=[^\W\d])")
# A place inside a number, or inside a word of a script that puts spaces between words.
_LETTER = "[0-9a-z\u00df-\u024f\u0370-\u052f]"
_INSIDE = re.compile(
    rf"""(?<={_LETTER})(?={_LETTER})
    | (?<=\d)(?=[.']\d | ,\d{{1,3}}(?!\d)) | (?<=\d[.'])(?=\d) | (?<=\d,)(?=\d{{1,3}}(?!\d))
    | (?<!\d{{4}})(?<=\d)(?=[ ]\d{{3}}(?!\d)) | (?<!\d{{4}}[ ])(?<=\d[ ])(?=\d{{3}}(?!\d))
    | (?<=[ (][-.])(?=[$\u20ac\u00a3]?\d)""",
    re.VERBOSE,
)


def check(db: Db, run_id: str, workspace: Path | None, texts: Iterable[str]) -> list[Citation]:
    """Each different citation in the texts, with what is wrong with it."""
    cited = [
        Citation(target=target, quote=quote, source=source_name(target, workspace))
        for target, quote in dict.fromkeys(link for text in texts for link in links(text))
    ]
    by_source: dict[str, list[Citation]] = {}
    for citation in cited:
        by_source.setdefault(citation.source, []).append(citation)
    for name, citations in by_source.items():
        snapshots = sources.snapshots(db, run_id, name)
        if not snapshots:  # A place within a file, as in notes.md#prices or main.py:12.
            name = re.sub(r"#.*|:\d+(-\d+)?$", "", name)
            snapshots = sources.snapshots(db, run_id, name)
        readings = [reading for snapshot in snapshots for reading in _readings(snapshot)]
        for citation in citations:
            citation.source, citation.problem = name, _problem(citation.quote, readings)
    return cited


def _problem(quote: str, readings: list[str]) -> str | None:
    if not readings:
        return "the run never read this source"
    if len(wanted := _normal(quote)) < SHORTEST_QUOTE:
        return f"it has no quote of {SHORTEST_QUOTE} characters or more"
    return None if any(_holds(reading, wanted) for reading in readings) else "the quote is not in the source"


def _holds(text: str, quote: str) -> bool:
    """The match is exact, and may not cut a number or a word: "costs $1" is no quote from "costs $12"."""
    start = -1
    while (start := text.find(quote, start + 1)) >= 0:
        if not _INSIDE.match(text, start) and not _INSIDE.match(text, start + len(quote)):
            return True
    return False


def _readings(snapshot: str) -> set[str]:
    """The text as it was extracted, and as a person reads it: without markup, and with broken words joined."""
    plain = _QUOTED_LINE.sub("", _LINK.sub(r"\1", snapshot) if "](" in snapshot else snapshot)
    joined = (_BROKEN_WORD.sub(joint, plain) for joint in ("", "-"))
    return {f" {_normal(text)}" for text in {snapshot, plain, plain.replace(" | ", " "), *joined}}


def _normal(text: str) -> str:
    text = _RAISED.sub(r"^\g<0>", _ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return " ".join(_MARKS.sub("", text).casefold().split())
