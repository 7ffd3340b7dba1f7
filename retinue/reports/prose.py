"""Markdown that a model wrote. It may format text, but it cannot load anything or pass for a part of the report."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pydantic import BaseModel

from retinue.files.names import is_url
from retinue.text import markdown_text, printable


class Citation(BaseModel):
    target: str
    quote: str
    # The target, as the run's snapshots name it.
    source: str
    problem: str | None = None


# Looks a link up by its target and title.
Verdict = Callable[[str, str], Citation]

# A citation as models write it: with spaces in its path, or with quotation marks or bars in its quote.
_LOOSE_CITATION = re.compile(
    r"""(?P<code> ^[ ]*(?P<fence>`{3,}|~{3,}) .*? (?:^[ ]*(?P=fence)|\Z) | `[^`\n]+` )
    | \]\( <?(?P<target> (?:[^\n"“<>()]|\([^()\n]{0,100}\)){1,1000}? )(?<!,)>? [ ]
      (?: "(?P<paired> (?:\\.|"[^"\n\\]*"|(?!\n\n|\]\()[^"\\]){1,2000}? )"
        | "(?P<any> (?:\\.|(?!\n\n)[^\\]){1,2000}? )"
        | “(?P<curly> [^\n]{1,2000}? )”
      )\)""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def links(text: str) -> Iterator[tuple[str, str]]:
    """The target and title of each link."""
    if "](" in text or "]:" in text or "<" in text:
        for block in _parse(text):
            yield from (_link(token) for token in block.children or [] if token.type == "link_open")


def plain_text(text: str) -> str:
    blocks = (block.children or [block] for block in _parse(text) if block.content)
    return "\n".join("".join(" " if "break" in token.type else token.content for token in block) for block in blocks)


def as_markdown(text: str, verdict: Verdict, *, under: int) -> str:
    from mdformat.plugins import PARSER_EXTENSIONS  # Slow to import, and only needed once for each run.
    from mdformat.renderer import MDRenderer

    options = {"mdformat": {"number": True, "compact_tables": True}, "parser_extension": [PARSER_EXTENSIONS["tables"]]}
    try:
        return MDRenderer().render(checked(text, verdict, under), options, {}).strip()
    except RecursionError:  # Emphasis that is nested hundreds deep.
        return "\n\n".join(markdown_text(line, len(line)) for line in text.splitlines() if line.strip())


def checked(text: str, verdict: Verdict, under: int) -> list[Token]:
    """A link that fails the check becomes text and a mark. Headings go below the level `under`."""
    blocks = _parse(text)
    top = min((int(block.tag[1]) for block in blocks if block.type == "heading_open"), default=0)
    for block in blocks:
        if block.type in ("heading_open", "heading_close"):
            level = min(int(block.tag[1]) - top + under + 1, 6)
            block.tag, block.markup = f"h{level}", "#" * level
        elif block.children:
            block.children = list(_marked(block.children, verdict))
    return blocks


def _marked(tokens: list[Token], verdict: Verdict) -> Iterator[Token]:
    problem = None
    for token in tokens:
        if token.type == "link_open":
            citation = verdict(*_link(token))
            problem, token.info, token.meta = citation.problem, "", {"source": citation.source}
            if not is_url(citation.source):  # Another spelling of the same path could pass for a web address.
                token.attrs["href"] = quote(citation.source)
        if problem is None or not token.type.startswith("link_"):
            yield token
        elif token.type == "link_close":
            yield Token("text", "", 0, content=" ")
            yield Token("strong_open", "strong", 1, markup="**", attrs={"class": "unverified"})
            yield Token("text", "", 0, content=f"(unverified: {problem})")
            yield Token("strong_close", "strong", -1, markup="**")


def _link(token: Token) -> tuple[str, str]:
    target = str(token.attrs["href"])
    return target if is_url(target) else unquote(target), str(token.attrs.get("title", ""))


def _parse(text: str) -> list[Token]:
    return parser().parse(_LOOSE_CITATION.sub(_tightened, printable(text)))


def _tightened(found: re.Match[str]) -> str:
    if found["code"]:
        return found[0]
    words = (found["paired"] or found["any"] or found["curly"]).split()
    title = re.sub(r'(\\.)|["|`]', lambda mark: mark[1] or "\\" + mark[0], " ".join(words))
    return f'](<{found["target"].strip()}> "{title}")'


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Every link is a citation to check. One to a source that the run never read is not rendered."""
        return True


@cache
def parser() -> MarkdownIt:
    return _Parser("js-default").disable(["image", "strikethrough"])
