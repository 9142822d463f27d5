"""SQLite in the data folder, or PostgreSQL, behind the same two kinds of transaction."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from gdserve.errors import CannotStart
from gdserve.settings import Settings
from gdserve.store.reserve import Reserve

RECORDS_FILE = "records.sqlite"


def _url(settings: Settings) -> sa.URL:
    if not settings.database_url:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / RECORDS_FILE))
    text = settings.database_url.get_secret_value()
    if not text.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise CannotStart("DATABASE_URL must start with postgresql://. Leave it unset for SQLite in the data folder.")
    return sa.make_url(text).set(drivername="postgresql+psycopg")


def _sqlite(url: sa.URL, synchronous: str, **options: Any) -> sa.Engine:
    engine = sa.create_engine(url, connect_args={"timeout": 60}, pool_size=8, max_overflow=-1, **options)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.isolation_level = "IMMEDIATE"
        for pragma in (
            "foreign_keys=ON",
            f"synchronous={synchronous}",
            "journal_size_limit=4194304",
            "secure_delete=FAST",
            "cache_size=-256",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql() -> Any:
    from gdserve.store import postgresql  # its driver is slow to import

    return postgresql


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = _url(settings)
        self.shared = settings.database_url is not None  # with other processes
        self._reserve = Reserve(settings.data_dir)
        options = {
            "json_serializer": lambda value: to_json(value, inf_nan_mode="null").decode(),
            "json_deserializer": from_json,
            "hide_parameters": True,  # users' data stays out of error logs
        }
        # `engine` may lose its last commits to a power cut, never to a crash. What is acknowledged uses the other.
        self.engine: sa.Engine = (
            _postgresql().engine(self.url, **options) if self.shared else _sqlite(self.url, "NORMAL", **options)
        )
        self._durable = self.engine if self.shared else _sqlite(self.url, "FULL", **options)
        self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT") if self.shared else self.engine
        # SQLite has one writer. Its own way to wait is to sleep and try again.
        self._write_lock: AbstractContextManager[Any] = nullcontext() if self.shared else threading.Lock()

    def read(self) -> sa.Connection:
        return self._reader.connect()

    @contextmanager
    def write(self, durable: bool = True) -> Iterator[sa.Connection]:
        with self._write_lock, (self._durable if durable else self.engine).begin() as connection:
            if not self.shared:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def write_even_if_full(self) -> AbstractContextManager[sa.Connection]:
        """For what ends a job or frees space."""
        self._reserve.spend_if_full()
        return self.write()

    @contextmanager
    def migrating(self) -> Iterator[None]:
        """Of the processes that start together, one at a time."""
        if self.shared:
            with _postgresql().migrating(self.engine):
                yield
            return
        with self.read() as connection:
            connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            yield
        self._reserve.restore()

    def give_back_space(self) -> None:
        """PostgreSQL sees to this itself."""
        if self.shared:
            return
        with self._write_lock, self.read() as connection:
            if connection.exec_driver_sql("PRAGMA freelist_count").scalar_one() > 16:
                driver: Any = connection.connection.driver_connection
                driver.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")
        self._reserve.restore()
