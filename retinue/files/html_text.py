"""HTML as Markdown, with its tables and links."""

import re
from contextlib import suppress
from urllib.parse import urljoin

import html_to_markdown
import lxml.html
from lxml.etree import ParserError

_NEVER_TEXT = "//script | //style | //template | //svg | //noscript | //iframe"
_SURROUNDINGS = (
    ".//nav | .//*[self::footer or self::aside or self::header][not(.//h1)]"
    "[not(ancestor::main or ancestor::article or ancestor::*[@role='main'])]"
    " | .//*[@role='navigation' or @role='banner' or @role='contentinfo' or @role='search'][not(.//h1)]"
)
_CLUTTER = re.compile(
    r"""(^|\s) ( ads? | advert\w* | ad[_-](slot|unit|container|wrapper) | promo
    | ((ad|top|site|promo|rotating|announcement)[_-])?banner | cookies?[_-](banner|notice|consent|bar) ) ($|\s)""",
    re.IGNORECASE | re.VERBOSE,
)
_END_TAGS = re.compile(r"</(html|body)\s*>", re.IGNORECASE)
_OPTIONS = html_to_markdown.ConversionOptions(
    extract_metadata=False,
    compact_tables=True,
    skip_images=True,
    expand_abbreviations=False,
    autolinks=False,
    sup_symbol="^",
    highlight_style="none",
    # Unlike the library, `_main_part` keeps forms, which some sites wrap around the whole page.
    preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),
)


def html_text(html: str, url: str | None) -> tuple[str, dict[str, str]]:
    """The text, and each link's address and words. A page from the web loses its menus and banners, and a file none."""
    html = _END_TAGS.sub("", html)  # Browsers show what follows them, and lxml would not.
    try:
        page = lxml.html.document_fromstring(html.encode(), lxml.html.HTMLParser(encoding="utf-8", huge_tree=True))
    except ParserError:
        return "", {}
    for icon in page.xpath("//td//*[self::img or @aria-label][not(normalize-space(text()))]"):  # Ticks and crosses.
        icon.tail = f" {icon.get('aria-label') or icon.get('alt') or ''} {icon.tail or ''}"
    for element in page.xpath(_NEVER_TEXT):
        element.drop_tree()
    links: dict[str, str] = {}
    base = next(iter(page.xpath("//base/@href")), "")
    for link in page.xpath("//a[@href]"):
        link.attrib.pop("title", None)
        target = link.get("href").strip()
        if target.startswith("#"):
            link.drop_tag()
        elif url:
            with suppress(ValueError):
                link.set("href", address := urljoin(urljoin(url, base), target))
                links.setdefault(address, " ".join(link.text_content().split()))
    title, body = " ".join((page.findtext("head/title") or "").split()), next(iter(page.xpath("body")), page)
    shown = lxml.html.tostring(_main_part(body) if url else body, encoding="unicode", with_tail=False)
    text = (html_to_markdown.convert(shown, _OPTIONS).content or "").strip()
    return f"{title}\n\n{text}" if title and text and title not in text[:300] else text, links


def _main_part(body: lxml.html.HtmlElement) -> lxml.html.HtmlElement:
    """Nothing that holds most of a page's text is taken for clutter, whatever it is called."""
    mains = body.xpath(".//main | .//*[@role='main']")
    part = mains[0] if len(mains) == 1 and _length(mains[0]) > min(_length(body) / 3, 200) else body
    whole = _length(part)
    named = [
        element
        for element in part.xpath(".//*[@class or @id]")
        if _CLUTTER.search(f"{element.get('class', '')} {element.get('id', '')}")
        and not element.xpath(".//h1|.//h2|.//h3|.//table")
    ]
    for element in dict.fromkeys(part.xpath(_SURROUNDINGS) + named):
        if element.tag == "nav" or _length(element) < whole * 0.7:
            element.drop_tree()
    return part


def _length(element: lxml.html.HtmlElement) -> int:
    return sum(map(len, element.text_content().split()))
