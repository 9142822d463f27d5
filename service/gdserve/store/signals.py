"""Wakes whoever waits for a change, in this process and, through PostgreSQL, in the others.

A signal can be lost, so those who wait also look for themselves now and then.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from gdserve.store.database import Database

QUEUE = "queue"  # the other topics are ids of jobs
_CHANNEL = "gdserve"


class Signals:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listeners: dict[str, list[Callable[[], object]]] = {}
        self._lock = threading.Lock()
        if database.shared:
            threading.Thread(target=self._relay, name="signals", daemon=True).start()

    def send(self, topic: str) -> None:
        """After the change is committed."""
        if not self._database.shared:
            self._deliver(topic)
            return
        with suppress(sa.exc.SQLAlchemyError), self._database.read() as connection:
            connection.execute(sa.select(sa.func.pg_notify(_CHANNEL, topic)))

    @contextmanager
    def listening(self, topic: str, listener: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._listeners.setdefault(topic, []).append(listener)
        try:
            yield
        finally:
            with self._lock:
                self._listeners[topic].remove(listener)
                if not self._listeners[topic]:
                    del self._listeners[topic]

    def wake_all(self) -> None:
        for topic in list(self._listeners):
            self._deliver(topic)

    def _deliver(self, topic: str) -> None:
        with self._lock:
            listeners = list(self._listeners.get(topic, ()))
        for listener in listeners:
            listener()

    def _relay(self) -> None:
        import psycopg

        address = self._database.url.set(drivername="postgresql").render_as_string(hide_password=False)
        while True:
            with suppress(psycopg.Error), psycopg.connect(address, autocommit=True, connect_timeout=3) as connection:
                connection.execute(f"LISTEN {_CHANNEL}")
                self.wake_all()
                for notification in connection.notifies():
                    self._deliver(notification.payload)
            time.sleep(0.5)
