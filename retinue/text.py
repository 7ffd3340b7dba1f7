"""Making text from users, models and files safe to show."""

import difflib
import re
from collections.abc import Iterable
from datetime import UTC, datetime

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*\[\]<>|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")


def printable(text: str) -> str:
    """Text without the control characters that could drive a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text.lstrip()[: limit * 8].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def clip(text: str, size: int) -> str:
    """As much of the start of a text as fits in `size` bytes."""
    return text[:size].encode(errors="replace")[:size].decode(errors="ignore")


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def markdown_text(text: str, limit: int = 2000) -> str:
    """One line that Markdown shows as it is, in a table cell too."""
    return _MARKUP.sub(r"\\\g<0>", one_line(text, limit))


def slug(text: str, limit: int = 32) -> str:
    return "-".join(re.findall(r"[^\W_]+", text[:200].lower()))[:limit].strip("-")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount == round(amount, 2) or amount >= 1 else f"${amount:.4f}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    names = sorted(known)
    if near := difflib.get_close_matches(word.lower()[:100], names, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {one_line(', '.join(names), 400)}." if names else "There are none."


def day(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}"
