"""The URLs that a run may fetch. They come from its job, its user, its searches and its pages, never a model."""

import re
from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from retinue.files.names import source_name
from retinue.store import blobs
from retinue.store.database import Db, insert_new
from retinue.store.schema import links

_LONGEST_URL = 2000
_URL = re.compile(r"https?://[^\s<>\"`]+", re.IGNORECASE)
# A site as people write it, such as example.com/pricing.
_BARE = re.compile(r"(?<![\w./@:-])(?:[a-z0-9-]{1,63}\.){1,6}[a-z]{2,24}(?![\w@-])(?:/[^\s<>\"`]*)?", re.IGNORECASE)


def urls_in(text: str, *, bare: bool = False) -> Iterator[str]:
    """Punctuation after a URL may or may not be part of it, so each reading is given."""
    found = _URL.findall(text) + [
        f"{scheme}://{site}" for site in (_BARE.findall(text) if bare else []) for scheme in ("http", "https")
    ]
    for url in (url for url in found if len(url) <= _LONGEST_URL):
        marks = len(url) - len(url.rstrip(".,;:!?')]}*|"))
        yield from (url[: len(url) - cut] for cut in {*range(min(marks, 4)), marks})
        yield re.split(r"[^\x21-\x7e]|[,|\]]", url)[0]


def allow(db: Db, run_id: str, urls: Iterable[str]) -> None:
    usable = {_key(url): url for url in urls if len(url) <= _LONGEST_URL and url.isprintable() and _URL.match(url)}
    insert_new(db, links, [{"run_id": run_id, "key": key, "url": usable[key]} for key in sorted(usable)])


def find(db: Db, run_id: str, url: str) -> str | None:
    """The URL as it was first met. That spelling is the one to fetch, so that a model's own can carry nothing out."""
    found: str | None = db.scalar(sa.select(links.c.url).where(links.c.run_id == run_id, links.c.key == _key(url)))
    return found


def _key(url: str) -> str:
    return blobs.digest_of(source_name(url, None))
