"""Text, stored once under its digest."""

import hashlib
import zlib
from collections.abc import Sequence

import sqlalchemy as sa

from retinue.store.database import Db, insert_new
from retinue.store.schema import blobs

_GET = sa.select(blobs.c.body).where(blobs.c.digest == sa.bindparam("digest"))
_EXISTS = _GET.with_only_columns(blobs.c.digest)
# A text of this length takes longer to compress than to look up.
_WORTH_A_LOOK = 30_000


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def put(db: Db, text: str) -> str:
    if len(text) > _WORTH_A_LOOK and db.scalar(_EXISTS, {"digest": (digest := digest_of(text))}):
        return digest
    return put_all(db, [text])[0]


def put_all(db: Db, texts: Sequence[str]) -> list[str]:
    digests = [digest_of(text) for text in texts]
    rows = [
        {"digest": digest, "body": zlib.compress(text.encode(errors="replace"), 1)}
        for digest, text in sorted(zip(digests, texts, strict=True))
    ]
    insert_new(db, blobs, rows)
    return digests


def get(db: Db, digest: str) -> str:
    return unpack(db.execute(_GET, {"digest": digest}).scalar_one())


def find(db: Db, digest: str) -> str | None:
    body = db.scalar(_GET, {"digest": digest})
    return None if body is None else unpack(body)


def unpack(body: bytes) -> str:
    return zlib.decompress(body).decode()
