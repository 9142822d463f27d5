"""One run of a job: from its last checkpoint until it ends, makes way, or the process stops."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import sqlalchemy as sa

from gdcore import state as saved
from gdcore.model import Model as Weights
from gdcore.parallel import computing, on_pulse
from gdcore.state import State
from gdcore.study import Progress
from service.datasets.catalog import Datasets
from service.datasets.encoding import Encoding
from service.errors import Problem
from service.jobs.catalog import Jobs
from service.jobs.history import Recorder
from service.jobs.plan import Parent, Plan
from service.jobs.reports import progress_of, trials_of
from service.jobs.spreading import spread
from service.models import documents
from service.models.registry import Models, Stored, point_name
from service.schemas.jobs import JobError
from service.schemas.models import Model
from service.schemas.options import JobOptions
from service.settings import Settings
from service.store import records
from service.store.blobs import Blobs
from service.store.database import Database
from service.store.signals import Signals
from service.store.tables import jobs, runs

REPORT_SECONDS = 0.25
CHECKPOINT_SECONDS = 2.0
SHORTEST_TURN = 1.0  # before a job makes way for small ones
STOP_SECONDS = 1.0  # that a stopping process waits for a point at which to save


class Superseded(Exception):
    """The job was cancelled, or another run has taken it over."""


class Interrupted(Exception):
    """The process is stopping."""


@dataclass(frozen=True)
class Tools:
    settings: Settings
    database: Database
    blobs: Blobs
    datasets: Datasets
    models: Models
    jobs: Jobs
    signals: Signals
    stopping: threading.Event


class Turn:
    def __init__(self, tools: Tools, job: sa.Row[Any]) -> None:
        """`job` is the record as this run's claim left it."""
        self._tools, self._job = tools, job
        self._mine = jobs.c.id == job.id, jobs.c.fence == job.fence, jobs.c.status == "running"
        self._plan: Plan | None = None
        self._recorder: Recorder | None = None
        self._progress = job.progress
        self._started = time.monotonic()
        self._report_due = self._started + REPORT_SECONDS
        # A job that has been in a crash shows at once that it is not the cause.
        self._checkpoint_due = self._started + CHECKPOINT_SECONDS * (job.fruitless_runs == 1)
        self._stop_due: float | None = None
        self._is_in_the_way = False

    def run(self) -> None:
        with computing(), on_pulse(self._pulse), ExitStack() as cleanup:
            self._plan = plan = self._load(cleanup)
            self._recorder = recorder = Recorder(self._job.id, plan.study, self._progress["epochs_run"])
            setup = None
            while not plan.study.done:
                if epoch := plan.study.step():
                    recorder.add(epoch)
                setup = setup or time.monotonic() - self._started
                if not plan.study.done and self._pause_if_due(setup):
                    return
            self._succeed(plan, *plan.study.finish())

    def _load(self, cleanup: ExitStack) -> Plan:
        tools, job = self._tools, self._job
        with tools.database.read() as connection:
            run = connection.execute(runs.select().where(runs.c.job_id == job.id)).first()
        if run is None:
            raise Superseded
        parent = (
            Parent(Encoding.model_validate_json(run.encoding), saved.load(State, run.parent)) if run.parent else None
        )
        validation = tools.datasets.load(job.validation_dataset_id) if job.validation_dataset_id else None
        progress = saved.load(Progress, run.checkpoint) if run.checkpoint else None
        to_cluster = partial(spread, tools.settings, tools.blobs, job.id, cleanup)
        return Plan(
            JobOptions(**job.request), tools.datasets.load(job.dataset_id), validation, parent, progress, to_cluster
        )

    def _pulse(self) -> None:
        now = time.monotonic()
        if now >= self._report_due:
            self._report()
        if self._tools.stopping.is_set():
            self._stop_due = self._stop_due or now + STOP_SECONDS
            if now > self._stop_due:
                raise Interrupted

    def _pause_if_due(self, setup: float) -> bool:
        """Between steps, where the state can be saved. True if this turn is over."""
        self._pulse()
        now = time.monotonic()
        makes_way = self._is_in_the_way and now - self._started > max(SHORTEST_TURN, 2 * setup)
        if makes_way or self._stop_due or now >= self._checkpoint_due:
            assert self._plan
            self._report(checkpoint=saved.save(self._plan.study.progress))
            self._checkpoint_due = time.monotonic() + max(CHECKPOINT_SECONDS, 10 * (time.monotonic() - now))
        if self._stop_due:
            raise Interrupted
        if makes_way:
            self._tools.jobs.queue_again(self._job.id, self._job.turn, *self._mine)
        return makes_way

    @contextmanager
    def _writing(self, transaction: AbstractContextManager[sa.Connection], **values: Any) -> Iterator[sa.Connection]:
        """A transaction that stores the progress so far, if the job is still this run's."""
        if self._plan and self._recorder:
            self._progress = progress_of(self._plan.study, self._recorder.pending, self._progress)
            reports = {"hyperparameters": self._plan.hyperparameters(), "trials": trials_of(self._plan.study)}
            values = reports | {"progress": self._progress} | values
        with transaction as connection:
            if not connection.execute(jobs.update().where(*self._mine), {"fence": self._job.fence, **values}).rowcount:
                raise Superseded
            if self._recorder:
                self._recorder.write(connection)
            yield connection

    def _report(self, checkpoint: bytes | None = None) -> None:
        waiting = jobs.c.status == "queued", jobs.c.small, jobs.c.turn == 0, jobs.c.created_at < time.time() - 0.2
        with self._writing(
            self._tools.database.write(durable=False), **({"fruitless_runs": 0} if checkpoint else {})
        ) as connection:
            if checkpoint:
                connection.execute(runs.update().where(runs.c.job_id == self._job.id), {"checkpoint": checkpoint})
            self._is_in_the_way = bool(connection.scalar(sa.select(sa.exists().where(*waiting))))
        self._tools.signals.send(self._job.id)
        self._report_due = time.monotonic() + REPORT_SECONDS

    def _succeed(self, plan: Plan, weights: Weights, state: State) -> None:
        tools, job, encoding, name = self._tools, self._job, plan.study.encoder, plan.request.name
        assert state.last
        model = Model(
            id=records.new_id("mdl"),
            created_at=datetime.now(UTC),
            job_id=job.id,
            dataset_id=job.dataset_id,
            family=weights.family,
            target=encoding.target,
            classes=encoding.classes,
            columns=documents.columns(encoding, weights.table),
            **documents.weights_and_bias(encoding, weights.table),
            metrics=state.last.metrics,
            hyperparameters=plan.hyperparameters(),
            notices=[*job.notices, *(notice._asdict() for notice in state.notices)],
            metadata=plan.request.metadata,
        )
        self._progress = progress_of(plan.study, [], self._progress, ended=True)
        results = {"model_id": model.id, "stop_reason": state.stop_reason, "notices": model.notices}
        with tools.models.renaming() if name else nullcontext(), self._writing(tools.database.write()) as connection:
            tools.models.insert(connection, Stored(model, encoding, state))
            if name:
                point_name(connection, name, model.id)
            tools.jobs.end(connection, job.id, "succeeded", job.request, **results)
        tools.jobs.announce_end(job.id, "succeeded")

    def fail(self, problem: Problem) -> None:
        if problem.status >= 500:  # a write may have been lost, so what is pending may not follow on what is stored
            self._recorder = None
        error = JobError.model_validate({"code": problem.code, "message": problem.detail, **problem.members})
        with self._writing(self._tools.database.write_even_if_full()) as connection:
            self._tools.jobs.end(connection, self._job.id, "failed", self._job.request, error=error)
        self._tools.jobs.announce_end(self._job.id, "failed", problem.code)

    def release(self) -> None:
        """Gives the job up through no fault of its own."""
        with self._tools.database.write() as connection:
            connection.execute(jobs.update().where(*self._mine), {"status": "queued", "fruitless_runs": 0})
