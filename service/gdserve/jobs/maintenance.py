"""Background maintenance: freeing what was deleted, and taking over from workers that fell silent."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa
from dbos import DBOS

from gdserve import telemetry
from gdserve.jobs.catalog import Jobs
from gdserve.jobs.queue import Queue
from gdserve.store.database import Database
from gdserve.store.faults import as_problem
from gdserve.store.signals import QUEUE, Signals
from gdserve.store.tables import workers

CLEANUP_SECONDS = 5.0


def _repeat(pause: Callable[[], object], *tasks: Callable[[], None]) -> None:
    def loop() -> None:
        while True:
            pause()
            for task in tasks:
                try:
                    task()
                except Exception as error:
                    if as_problem(error) is None:  # an outage is reported by those who wait for it
                        telemetry.log_fault("maintenance", error)

    threading.Thread(target=loop, name="maintenance", daemon=True).start()


class Cleanup:
    def __init__(self, database: Database, catalog: Jobs, queue: Queue, *tasks: Callable[[], None]) -> None:
        """A task that fails does not keep the others from running."""
        self._database, self._jobs, self._queue = database, catalog, queue
        self._woken = threading.Event()
        _repeat(self._pause, *tasks, self._clean)

    def wake(self) -> None:
        self._woken.set()

    def _pause(self) -> None:
        self._woken.wait(CLEANUP_SECONDS)
        time.sleep(0.2)  # deletions come in bursts
        self._woken.clear()

    def _clean(self) -> None:
        broken = self._queue.ended("ERROR", "CANCELLED")
        for job_id, run_number in (workflow.split(".", 1) for workflow in broken):
            if run_number.isdigit():
                self._jobs.fail_if_stranded(job_id, int(run_number))
        while ended := broken + self._queue.ended("SUCCESS"):
            self._queue.client.delete_workflows(ended)
            broken = []
        self._database.give_back_space()


class Heartbeat:
    """DBOS does not notice a dead worker. Each worker renews a lease, and recovers those whose lease ran out."""

    def __init__(self, database: Database, signals: Signals, worker_id: str, timeout: float, sign: Path) -> None:
        self._sign = sign  # of life, for a container's health check
        self._database, self._signals, self._id = database, signals, worker_id
        self._lease = 0.6 * timeout  # the rest is for noticing and resuming
        self._now = sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)
        self._last_beat = time.monotonic()
        self._trusting_until = 0.0
        self._retired = False
        self._renew()
        _repeat(lambda: time.sleep(min(timeout / 10, 1.0)), self._beat)

    def _renew(self) -> None:
        expires = self._now + (0 if self._retired else self._lease)
        with self._database.write() as connection:
            if not connection.execute(
                workers.update().where(workers.c.id == self._id).values(expires=expires)
            ).rowcount:
                connection.execute(workers.insert().values(id=self._id, expires=expires))
        self._sign.touch()

    def _beat(self) -> None:
        self._renew()
        now = time.monotonic()
        if now - self._last_beat > self._lease / 2:  # after an outage, the others get time to show themselves
            self._trusting_until = now + self._lease
        self._last_beat = now
        if now >= self._trusting_until and not self._retired:
            self._recover_the_silent()

    def _recover_the_silent(self) -> None:
        with self._database.read() as connection:
            silent = list(connection.scalars(sa.select(workers.c.id).where(workers.c.expires < self._now)))
        if not silent:
            return
        if recovered := DBOS.recover_workflows(silent):
            telemetry.log.warning("recovered=%d from=%s", len(recovered), ",".join(silent))
            self._signals.send(QUEUE)
        # A paused worker may wake just long enough to claim a job, so its name stays on the list for a while.
        with self._database.write() as connection:
            connection.execute(workers.delete().where(workers.c.expires < self._now - 10 * self._lease))

    def retire(self) -> None:
        """Lets the others take over at once."""
        self._retired = True
        self._renew()
