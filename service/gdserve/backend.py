"""The parts of one process, wired together."""

import math
import threading
from contextlib import suppress
from functools import partial

import sqlalchemy as sa

from gdserve import telemetry
from gdserve.datasets.catalog import Datasets
from gdserve.errors import CannotStart
from gdserve.health import Health
from gdserve.jobs.catalog import Jobs
from gdserve.jobs.distributed import check_dask
from gdserve.jobs.expiry import expire
from gdserve.jobs.history import History
from gdserve.jobs.maintenance import Cleanup, Heartbeat
from gdserve.jobs.queue import Queue
from gdserve.jobs.run import RunContext
from gdserve.jobs.submission import Submissions
from gdserve.jobs.webhooks import Webhooks, check_secret
from gdserve.jobs.worker import Kernels, Worker
from gdserve.memory import MemoryBudget
from gdserve.models.names import Names
from gdserve.models.registry import Models
from gdserve.models.summaries import Summaries
from gdserve.settings import Settings
from gdserve.store.blobs import Blobs
from gdserve.store.database import Database
from gdserve.store.folder import Folder
from gdserve.store.migrate import migrate
from gdserve.store.signals import Signals


class Backend:
    def __init__(self, settings: Settings) -> None:
        check_secret(settings)
        check_dask(settings)
        self.settings, self.stopping = settings, threading.Event()
        self._folder = Folder(settings.data_dir, exclusive=settings.database_url is None)
        self.database = database = Database(settings)
        queue = self._migrated()
        self.kernels, self.signals, self.memory = Kernels(), Signals(database), MemoryBudget(settings.memory_bytes)
        telemetry.MEMORY.set_function(lambda: self.memory.held)
        self.blobs = Blobs(database, settings.storage_url or str(settings.data_dir / "blobs"), settings.cache_bytes)
        if not database.shared:
            self.blobs.sweep(until=math.inf)  # nobody else can be writing one
        self.datasets, self.models = Datasets(database, self.blobs), Models(database)
        self.names, self.summaries = Names(database, self.models), Summaries(database, self.datasets, self.models)
        self.jobs, self.history = Jobs(database, self.models, queue, self.signals), History(database)
        self.submissions = Submissions(
            settings, database, self.datasets, self.models, self.jobs, queue, self.signals, self.memory
        )
        self.health = Health(self.jobs, self.blobs)
        summarize = partial(self.summaries.make_outstanding, self.memory)
        self.cleanup = Cleanup(database, self.jobs, queue, self._expire, summarize, self.datasets.purge)
        self._worker: Worker | None = None
        self._heartbeat: Heartbeat | None = None
        if settings.job_slots:
            self._start_worker(queue)

    def _migrated(self) -> Queue:
        try:
            with self.database.migrating():
                migrate(self.database)
                return Queue(self.database)
        except sa.exc.DBAPIError as error:
            raise CannotStart(f"The database cannot be used: {error.orig}") from None

    def _start_worker(self, queue: Queue) -> None:
        settings, database = self.settings, self.database
        context = RunContext(
            settings,
            database,
            self.blobs,
            self.datasets,
            self.models,
            self.jobs,
            self.signals,
            self.memory,
            self.stopping,
        )
        self._worker = Worker(context, Webhooks(settings, database, self.jobs, queue), self.kernels, queue)
        if database.shared:
            self._heartbeat = Heartbeat(
                database, self.signals, self._worker.id, settings.worker_timeout, self._folder.scratch / "alive"
            )
        self._worker.start()
        self.submissions.direct = self._worker.direct

    def _expire(self) -> None:
        if self.settings.keep_days:
            expire(self.settings.keep_days, self.database, self.jobs, self.models, self.datasets)

    def delete_dataset(self, dataset_id: str) -> None:
        self.datasets.delete(dataset_id)
        with suppress(Exception):  # the cleanup comes back to it
            self.datasets.purge()
        self.cleanup.wake()

    def begin_stopping(self) -> None:
        self.stopping.set()
        self.signals.wake_all()

    def stop(self) -> None:
        """Lets running jobs save their state. The process should then end."""
        self.begin_stopping()
        if self._worker:
            self._worker.wait_until_saved(1.5)
        if self._heartbeat:
            with suppress(sa.exc.SQLAlchemyError):
                self._heartbeat.retire()
        self._folder.clear_scratch()
