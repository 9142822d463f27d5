"""Takes a job in, having refused all that can be known to be wrong."""

import time
from typing import Any

import sqlalchemy as sa

from gdcore import storage
from gdserve.datasets.catalog import Datasets, Loaded, hold
from gdserve.errors import Busy
from gdserve.jobs.catalog import Jobs
from gdserve.jobs.direct import DELAY, DirectRuns
from gdserve.jobs.plan import Plan, continued, gated
from gdserve.jobs.queue import Queue
from gdserve.jobs.updates import UPDATE
from gdserve.jobs.webhooks import check_webhook
from gdserve.memory import MemoryBudget
from gdserve.models.registry import Models
from gdserve.schemas.jobs import Progress
from gdserve.schemas.options import JobOptions
from gdserve.settings import Settings
from gdserve.store import records
from gdserve.store.compression import compressed
from gdserve.store.database import Database
from gdserve.store.idempotency import Once
from gdserve.store.signals import QUEUE, Signals
from gdserve.store.tables import jobs, runs

_QUEUED = sa.select(sa.func.count(), sa.func.count(jobs.c.started_at)).where(jobs.c.status == "queued")


class Submissions:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        datasets: Datasets,
        models: Models,
        catalog: Jobs,
        queue: Queue,
        signals: Signals,
        memory: MemoryBudget,
    ) -> None:
        self._settings, self._database, self._datasets, self._models = settings, database, datasets, models
        self._jobs, self._queue, self._signals, self._memory = catalog, queue, signals, memory
        self.direct: DirectRuns | None = None  # where this process has a worker

    def check_room(self) -> int:
        """How many jobs wait. One that has made way, perhaps for this very request, takes no place."""
        with self._database.read() as connection:
            waiting, started = connection.execute(_QUEUED).one()
        if waiting - started >= (limit := self._settings.max_queued_jobs):
            raise Busy("queue_full", f"The queue is at its limit of {limit:,} jobs. Try again shortly.", limit=limit)
        return int(waiting)

    def submit(self, request: JobOptions, data: Loaded, once: Once, *, is_new: bool = False) -> str:
        """A dataset that `is_new` is stored with its job, so that a refusal leaves nothing behind."""
        waiting = self.check_room()
        if request.webhook_url is not None:
            check_webhook(request.webhook_url, self._settings)
        plan, job, run = self._records(request, data)
        direct = self.direct if self.direct and not waiting and self.direct.takes(plan) else None
        with self._datasets.adding(data) if is_new else self._database.write() as connection:
            for dataset_id in filter(None, (not is_new and data.dataset.id, request.validation_dataset_id)):
                hold(connection, str(dataset_id))
            connection.execute(jobs.insert(), job)
            connection.execute(runs.insert(), run)
            once.record(connection, job_id=job["id"])
            self._queue.add_run(connection, job["id"], 0, job["small"], DELAY if direct else 0)
        if direct:
            direct.start(job, plan)
        else:
            self._signals.send(QUEUE)
        return str(job["id"])

    def _records(self, request: JobOptions, data: Loaded) -> tuple[Plan, dict[str, Any], dict[str, Any]]:
        (plan, job, run), job_id = first_records(request, data, self._datasets, self._models), records.new_id("job")
        self._memory.check(job["memory"], "This job")
        job |= {
            "id": job_id,
            "status": "queued",
            "dataset_id": data.dataset.id,
            "filename": data.dataset.filename,
            "validation_dataset_id": request.validation_dataset_id,
            "created_at": time.time(),
            "run_number": 0,
            "fence": 0,
            "fruitless_runs": 0,
        }
        return plan, job, run | {"job_id": job_id}


def first_records(
    request: JobOptions, data: Loaded, datasets: Datasets, models: Models
) -> tuple[Plan, dict[str, Any], dict[str, Any]]:
    """Its plan, and what the request decides of a job's record and its run's."""
    encoding, parent, request = None, None, gated(request)
    is_update = request.name is not None and request.name == request.warm_start
    update = {UPDATE: request.model_dump(exclude_unset=True, exclude={"dataset_id"})} if is_update else {}
    if request.warm_start is not None:  # copied into the job, since the model may be deleted meanwhile
        stored = models.stored(request.warm_start)
        request, encoding, parent = continued(request, stored, data.table), stored.encoding, stored.state
    validation = None if request.validation_dataset_id is None else datasets.load(request.validation_dataset_id)
    plan = Plan(request, data, validation, encoding, parent)
    plan.selection.check()
    job = {
        "small": plan.is_small(),
        "memory": plan.memory(),
        "first_epoch": plan.selection.first_epoch,
        "request": request.model_dump(exclude_unset=True, exclude={"dataset_id"}) | update,
        "hyperparameters": plan.hyperparameters(),
        "progress": Progress().model_dump(),
        "notices": [notice.model_dump() for notice in plan.notices()],
    }
    state = compressed(storage.save(parent)) if (parent := plan.selection.parent) else None
    return plan, job, {"encoding": plan.encoding.packed(), "parent": state, "checkpoint": None}
