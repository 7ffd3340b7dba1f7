"""Opening the store, and its transactions."""

import asyncio
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, OperationalError

from retinue.errors import BadInput, RetinueError, StoreUnavailable
from retinue.settings import Settings, without_secrets
from retinue.store.schema import HEAD
from retinue.text import one_line

P = ParamSpec("P")
T = TypeVar("T")
Db = sa.Connection
# A connection that has gone silent is given up.
_POSTGRES_OPTIONS = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}


class Store:
    def __init__(self, settings: Settings) -> None:
        try:
            url = sa.make_url(
                settings.database_url or sa.URL.create("sqlite", database=str(settings.folder() / "store.db"))
            )
            if url.drivername in ("postgres", "postgresql"):
                url = url.set(drivername="postgresql+psycopg")
            if "@" in (url.host or ""):
                raise BadInput("RETINUE_DATABASE_URL has two @ signs. Write the one in the password as %40.")
            self._sqlite = url.get_backend_name() == "sqlite"
            options = {} if self._sqlite else _POSTGRES_OPTIONS
            self._engine = sa.create_engine(
                url, pool_pre_ping=not self._sqlite, hide_parameters=True, connect_args=options
            )
        except (ArgumentError, ValueError):
            raise BadInput("RETINUE_DATABASE_URL is not a database URL. Write postgresql://user@host/name.") from None
        except ImportError as error:
            raise BadInput(f"The store needs {error.name}. Install Retinue with its `postgres` extra.") from None
        self.name = str(url.set(query={}))  # With no password.
        # Why the last write failed, until one succeeds.
        self.trouble: str | None = None
        if not self._sqlite:
            sa.event.listen(self._engine, "connect", _tune_postgres)
        else:
            with suppress(OSError):  # SQLite gives its journal the same mode.
                os.close(os.open(url.database or "", os.O_CREAT | os.O_EXCL, 0o600))
            sa.event.listen(self._engine, "connect", _tune_sqlite)
        # SQLite has one writer, and threads that wait for its lock do so by sleeping.
        self._threads = ThreadPoolExecutor(1 if self._sqlite else 5, thread_name_prefix="store")
        try:
            self._migrate(settings)
        except sa.exc.DBAPIError as error:
            raise self._unavailable(error) from None

    @contextmanager
    def reading(self) -> Iterator[Db]:
        with self._transaction("BEGIN") as db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[Db]:
        """Durable once the block ends. Code that reads and then writes a run's rows locks the run first."""
        with self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    async def write(self, work: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._persist(self.writing, lambda db: work(db, *args, **kwargs))

    async def read(self, work: Callable[Concatenate[Db, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._persist(self.reading, lambda db: work(db, *args, **kwargs))

    async def _persist(self, begin: Callable[[], AbstractContextManager[Db]], work: Callable[[Db], T]) -> T:
        """Runs a transaction off the event loop, which must stay free to send heartbeats.

        A lock, a full disk or a lost connection is waited out, so that a reply that was paid for is not dropped.
        """

        def transact() -> T:
            with begin() as db:
                return work(db)

        stalled = False
        while True:
            try:
                value = await asyncio.get_running_loop().run_in_executor(self._threads, transact)
            except StoreUnavailable as error:
                if self.trouble != str(error):
                    logging.getLogger(__name__).warning("%s", error)
                self.trouble, stalled = str(error), True
                await asyncio.sleep(1)
            else:
                self.trouble = None if stalled else self.trouble
                return value

    def shrink(self) -> None:
        """Gives freed space back to the disk. PostgreSQL reuses it by itself."""
        if self._sqlite:
            with suppress(OperationalError), self._engine.connect() as db:
                db.exec_driver_sql("VACUUM")
                db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._threads.shutdown()
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Db]:
        try:
            with self._engine.begin() as db:
                if self._sqlite:
                    db.exec_driver_sql(begin)
                yield db
        except (OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
            if str(getattr(getattr(error, "orig", None), "sqlstate", "")).startswith(
                "54"
            ):  # A limit, which will not pass.
                raise
            raise self._unavailable(error) from None

    def _unavailable(self, error: Exception) -> StoreUnavailable:
        cause = one_line(without_secrets(str(getattr(error, "orig", error)).partition("\n")[0]), 300)
        advice = "Check that its disk has room" if self._sqlite else "Check the database and RETINUE_DATABASE_URL"
        return StoreUnavailable(f"The store {self.name} is unavailable: {cause}. {advice}.")

    def _version(self) -> str | None:
        with self.reading() as db:
            if not sa.inspect(db).has_table("alembic_version"):
                return None
            return db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate(self, settings: Settings) -> None:
        version = self._version()
        if version == HEAD:
            return
        if version and version > HEAD:
            raise RetinueError(f"The store has format {version}, and this Retinue knows {HEAD}. Upgrade Retinue.")
        from alembic import command, config  # Slow to import, and rarely needed.
        from filelock import FileLock

        alembic = config.Config()
        alembic.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with FileLock(settings.folder() / "store.lock"):
            if self._sqlite:
                with self._engine.connect() as db:
                    db.exec_driver_sql("PRAGMA journal_mode=WAL")
            with self.writing() as db:
                if not self._sqlite:
                    db.exec_driver_sql("SELECT pg_advisory_xact_lock(7233)")
                alembic.attributes["connection"] = db
                command.upgrade(alembic, "head")


def insert_new(db: Db, table: sa.Table, rows: dict[str, Any] | list[dict[str, Any]]) -> None:
    """Inserts the rows whose keys are free. The first write wins, which makes a repeated one harmless."""
    if rows:
        db.execute(_insert_new(table, db.dialect.name), rows)


@cache
def _insert_new(table: sa.Table, dialect: str) -> sa.Insert:
    if dialect == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table).on_conflict_do_nothing()
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table).on_conflict_do_nothing()


def _tune_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # Transactions begin where `_transaction` says.
    connection.execute("PRAGMA busy_timeout=30000")
    connection.execute("PRAGMA synchronous=FULL")


def _tune_postgres(connection: Any, _record: object) -> None:
    """A worker whose machine vanishes in mid-transaction must not hold its run's lock for hours."""
    connection.execute("SET idle_in_transaction_session_timeout = '60s'")
    connection.commit()
