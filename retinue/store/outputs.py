"""Files that agents wrote. They are kept here, and copied to the run's output folder with its report."""

import sqlalchemy as sa

from retinue.errors import BadInput
from retinue.store import blobs
from retinue.store.database import Db, insert_new
from retinue.store.schema import outputs

MAX_FILES = 20_000


def write(db: Db, run_id: str, agent_id: str, path: str, text: str) -> None:
    """The run must be locked. Names are compared without case, as some file systems do."""
    key, of_run = path.casefold(), outputs.c.run_id == run_id
    folders = [key.rsplit("/", depth)[0] for depth in range(1, key.count("/") + 1)]
    near = outputs.c.key.in_([key, *folders]) | outputs.c.key.between(key + "/", key + "/\U0010ffff")
    for row in db.execute(sa.select(outputs).where(of_run, near)):
        if row.key != key and (row.key in folders or row.key.startswith(key + "/")):
            raise BadInput(f"{path} clashes with the file {row.path}. Choose another name.")
        if row.key == key and row.agent_id not in (agent_id, None):
            raise BadInput(f"Another agent has written {row.path}. Choose another name.")
    db.execute(sa.delete(outputs).where(of_run, outputs.c.key == key))
    if (db.scalar(sa.select(sa.func.count()).where(of_run)) or 0) >= MAX_FILES:
        raise BadInput(f"The run has written {MAX_FILES:,} files, which is the limit.")
    row_values = {"run_id": run_id, "key": key, "path": path, "agent_id": agent_id, "digest": blobs.put(db, text)}
    db.execute(outputs.insert(), row_values)


def of(db: Db, run_id: str) -> dict[str, str]:
    """The digest of each path."""
    rows = db.execute(sa.select(outputs).where(outputs.c.run_id == run_id).order_by(outputs.c.key))
    return {row.path: row.digest for row in rows}


def copy(db: Db, from_run: str, to_run: str) -> None:
    """For a retry, whose agents may write over them."""
    rows = db.execute(sa.select(outputs).where(outputs.c.run_id == from_run)).mappings()
    insert_new(db, outputs, [{**row, "run_id": to_run, "agent_id": None} for row in rows])
