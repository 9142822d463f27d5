"""Connections to PostgreSQL that keep no state between transactions, so that PgBouncer may pool them."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any, ClassVar

import psycopg
import sqlalchemy as sa

SILENCE_SECONDS = 10.0
_MIGRATION_LOCK = 0x6764_7365_7276
# A paused process must not hold a job's row against the worker that takes the job over.
_IDLE_LIMIT = "SET LOCAL idle_in_transaction_session_timeout = {}"


class _Connection(psycopg.Connection[Any]):
    """A frozen server keeps its sockets open, so only a deadline on this side ends the wait for it."""

    patience: ClassVar[float | None] = SILENCE_SECONDS

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, self.patience if timeout is None else timeout)
        except psycopg.OperationalError:
            if timeout is None and self.pgconn.transaction_status == psycopg.pq.TransactionStatus.ACTIVE:
                self.pgconn.finish()
            raise


@sa.event.listens_for(sa.Engine, "do_connect")  # DBOS makes an engine of its own to migrate
def _connect(dialect: sa.Dialect, _record: Any, arguments: Any, options: Any) -> _Connection | None:
    if dialect.name != "postgresql":
        return None
    return _Connection.connect(*arguments, **{"connect_timeout": 3} | options, prepare_threshold=None)


def engine(url: sa.URL, **options: Any) -> sa.Engine:
    made = sa.create_engine(
        url, pool_pre_ping=True, pool_size=6, max_overflow=6, pool_timeout=SILENCE_SECONDS, **options
    )

    @sa.event.listens_for(made, "begin")
    def limit_idling(connection: Any) -> None:
        if not connection.connection.driver_connection.autocommit:
            connection.exec_driver_sql(_IDLE_LIMIT.format(5000 * bool(_Connection.patience)))

    return made


@contextmanager
def migrating(of: sa.Engine) -> Iterator[None]:
    """One process at a time, and without deadlines, since a migration may be long."""
    _Connection.patience = None
    try:
        # The other's CREATE INDEX waits for the transactions that it has seen at work, so each try has its own.
        while True:
            with of.begin() as connection:
                if connection.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_MIGRATION_LOCK})").scalar():
                    yield
                    return
            sleep(0.1)
    finally:
        _Connection.patience = SILENCE_SECONDS
