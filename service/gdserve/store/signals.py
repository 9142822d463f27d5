"""Wakes whoever waits for a change, in this process and, through PostgreSQL, in the others.

A signal can be lost, so those who wait also look for themselves now and then.
"""

import itertools
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa

from gdserve import telemetry
from gdserve.store.database import Database

QUEUE = "queue"  # the other topics are ids of jobs
POLL_SECONDS, CHECK_SECONDS = 0.2, 30
_CHANNEL = "gdserve"


class Signals:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listeners: dict[str, list[Callable[[], object]]] = {}
        self._lock, self._sender = threading.Lock(), secrets.token_hex(8)
        if database.shared:
            threading.Thread(target=self._relay, name="signals", daemon=True).start()

    def send(self, topic: str) -> None:
        """After the change is committed."""
        self._deliver(topic)
        if self._database.shared:
            with suppress(sa.exc.SQLAlchemyError):
                self._notify(f"{self._sender} {topic}")

    def _notify(self, payload: str) -> None:
        with self._database.read() as connection:
            connection.execute(sa.select(sa.func.pg_notify(_CHANNEL, payload)))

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
        has_told = False
        while True:
            try:
                self._listen()
            except Exception as error:
                telemetry.log_cause("listen", error)
                time.sleep(0.5)
                continue
            if not has_told:
                telemetry.log.warning("listen=unheard polling_ms=%d", POLL_SECONDS * 1000)
            has_told = True
            for _ in range(int(CHECK_SECONDS / POLL_SECONDS)):
                self.wake_all()
                time.sleep(POLL_SECONDS)

    def _listen(self) -> None:
        """For as long as it hears its own signals, which it does not through a pooler that lends by transaction."""
        with self._database.read() as connection:
            driver: Any = connection.connection.driver_connection
            connection.detach()
            driver.execute(f"LISTEN {_CHANNEL}")
            self.wake_all()
            for seconds in itertools.chain([1], itertools.repeat(CHECK_SECONDS)):
                self._notify(self._sender)
                is_heard = False
                for notification in driver.notifies(timeout=seconds):
                    is_heard, (sender, _, topic) = True, notification.payload.partition(" ")
                    if sender != self._sender:
                        self._deliver(topic)
                if not is_heard:
                    return
