"""One run of a job: from its last checkpoint until it ends, makes way, or the process stops."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import sqlalchemy as sa

from gdcore import storage
from gdcore.errors import Notice, grouped
from gdcore.matrix.threads import computing, on_interrupt_check
from gdcore.model import LinearModel
from gdcore.selection.selection import Checkpoint
from gdcore.solvers.state import State
from gdserve.datasets.catalog import Datasets
from gdserve.datasets.encoding import Encoding
from gdserve.errors import NotFound, Problem
from gdserve.gil import Turns
from gdserve.jobs.catalog import Jobs
from gdserve.jobs.distributed import distribute
from gdserve.jobs.history import Recorder
from gdserve.jobs.plan import Plan
from gdserve.jobs.promotion import Verdict, compare
from gdserve.jobs.reports import progress_of, trials_of
from gdserve.jobs.submission import first_records
from gdserve.jobs.updates import UPDATE, is_outdated
from gdserve.memory import MemoryBudget
from gdserve.models.documents import bias_of
from gdserve.models.names import holder_of, point_name
from gdserve.models.registry import Models, Stored, record_of
from gdserve.schemas.jobs import JobError
from gdserve.schemas.models import Model, Term
from gdserve.schemas.options import JobOptions
from gdserve.settings import Settings
from gdserve.store import records
from gdserve.store.blobs import Blobs
from gdserve.store.compression import compressed
from gdserve.store.database import Database
from gdserve.store.signals import Signals
from gdserve.store.tables import epochs, jobs, models, runs, snapshots

REPORT_SECONDS = 0.25
CHECKPOINT_SECONDS = 2.0
SHORTEST_RUN = 1.0  # before a job makes way for small ones, or for a request that lacks memory
STOP_SECONDS = 1.0  # that a stopping process waits for a point at which to save


class Superseded(Exception):
    """The job was cancelled, or another run has taken it over."""


class Outdated(Exception):
    """The name that this job updates went to another model meanwhile."""


class Interrupted(Exception):
    """The process is stopping."""


@dataclass(frozen=True)
class RunContext:
    settings: Settings
    database: Database
    blobs: Blobs
    datasets: Datasets
    models: Models
    jobs: Jobs
    signals: Signals
    memory: MemoryBudget
    stopping: threading.Event


class Run:
    def __init__(self, context: RunContext, job: sa.Row[Any], planned: Plan | None = None) -> None:
        """`job` is the record as this run's claim left it. `planned` is its submission's plan, if that is at hand."""
        self._context, self._job, self._planned = context, job, planned
        self._mine = jobs.c.id == job.id, jobs.c.fence == job.fence, jobs.c.status == "running"
        self._plan: Plan | None = None
        self._recorder: Recorder | None = None
        self._progress, self._notices = job.progress, job.notices
        self._started = time.monotonic()
        self._report_due, self._turns = self._started + REPORT_SECONDS, Turns()
        # A job that has been in a crash shows at once that it is not the cause.
        self._checkpoint_due = self._started + CHECKPOINT_SECONDS * (job.fruitless_runs == 1)
        self._stop_due: float | None = None
        self._is_in_the_way = False

    def train(self) -> None:
        while True:
            self._follow_name()
            with suppress(Outdated):
                return self._train()

    def _follow_name(self) -> None:
        """An update starts afresh from the model that has the name by now."""
        context, job = self._context, self._job
        if UPDATE not in job.request:
            return
        with context.database.read() as connection:
            if not is_outdated(connection, job.request):
                return
        request, data = JobOptions(**job.request[UPDATE]), context.datasets.load(job.dataset_id)
        _, values, run = first_records(request, data, context.datasets, context.models)
        self._plan = self._planned = self._recorder = None
        with self._writing(context.database.write(durable=False), **values) as connection:
            connection.execute(runs.update().where(runs.c.job_id == job.id), run)
            for table in (epochs, snapshots):
                connection.execute(table.delete().where(table.c.job_id == job.id))
            self._job = connection.execute(jobs.select().where(jobs.c.id == job.id)).one()
        self._progress, self._notices = self._job.progress, self._job.notices

    def _train(self) -> None:
        with computing(), on_interrupt_check(self._report_or_stop), ExitStack() as cleanup:
            self._plan, self._planned = (plan := self._planned or self._load(cleanup)), None
            self._recorder = recorder = Recorder(self._job.id, plan.selection, self._progress["epochs_run"])
            setup = None
            if plan.source.chooses and not plan.selection.checkpoint.choice:
                plan.selection.step()
                self._store_terms(plan)
            while not plan.selection.done:
                if epoch := plan.selection.step():
                    recorder.add(epoch)
                setup = setup or time.monotonic() - self._started
                if not plan.selection.done and self._pause_if_due(setup):
                    return
            self._succeed(plan, *plan.selection.judged(), *plan.selection.finish())

    def _load(self, cleanup: ExitStack) -> Plan:
        context, job = self._context, self._job
        with context.database.read() as connection:
            run = connection.execute(runs.select().where(runs.c.job_id == job.id)).first()
        if run is None:
            raise Superseded
        encoding = Encoding.model_validate_json(run.encoding)
        parent = storage.load(State, run.parent) if run.parent else None
        validation = context.datasets.load(job.validation_dataset_id) if job.validation_dataset_id else None
        checkpoint = storage.load(Checkpoint, run.checkpoint) if run.checkpoint else None
        to_cluster = partial(distribute, context.settings, context.blobs, job.id, cleanup)
        data = context.datasets.load(job.dataset_id)
        request = JobOptions(**{name: value for name, value in job.request.items() if name != UPDATE})
        return Plan(request, data, validation, encoding, parent, checkpoint, to_cluster)

    def _store_terms(self, plan: Plan) -> None:
        """Those that were chosen, by which the weights of the epochs are read."""
        self._notices = [notice.model_dump() for notice in plan.notices()]
        stored = {
            "encoding": plan.encoding.packed(),
            "checkpoint": compressed(storage.save(plan.selection.checkpoint)),
        }
        with self._writing(self._context.database.write(durable=False), notices=self._notices) as connection:
            connection.execute(runs.update().where(runs.c.job_id == self._job.id), stored)

    def _report_or_stop(self) -> None:
        now = time.monotonic()
        self._turns.make_way()
        if now >= self._report_due:
            self._report()
        if self._context.stopping.is_set():
            self._stop_due = self._stop_due or now + STOP_SECONDS
            if now > self._stop_due:
                raise Interrupted

    def _pause_if_due(self, setup: float) -> bool:
        """Between steps, where the state can be saved. True if this run is over."""
        self._report_or_stop()
        now = time.monotonic()
        memory = self._context.memory
        is_in_the_way = self._is_in_the_way or bool(memory.waiting and self._job.memory > memory.negligible)
        makes_way = is_in_the_way and now - self._started > max(SHORTEST_RUN, 2 * setup)
        if makes_way or self._stop_due or now >= self._checkpoint_due:
            assert self._plan
            self._report(checkpoint=compressed(storage.save(self._plan.selection.checkpoint)))
            self._checkpoint_due = time.monotonic() + max(CHECKPOINT_SECONDS, 10 * (time.monotonic() - now))
        if self._stop_due:
            raise Interrupted
        if makes_way:
            self._context.jobs.queue_again(self._job.id, self._job.run_number, *self._mine)
        return makes_way

    @contextmanager
    def _writing(self, transaction: AbstractContextManager[sa.Connection], **values: Any) -> Iterator[sa.Connection]:
        """A transaction that stores the progress so far, if the job is still this run's."""
        if self._plan and self._recorder:
            self._progress = progress_of(self._plan.selection, self._recorder.pending, self._progress)
            reports = {"hyperparameters": self._plan.hyperparameters(), "trials": trials_of(self._plan.selection)}
            values = reports | {"progress": self._progress} | values
        with transaction as connection:
            if not connection.execute(jobs.update().where(*self._mine), {"fence": self._job.fence, **values}).rowcount:
                raise Superseded
            if self._recorder:
                self._recorder.write(connection)
            yield connection

    def _report(self, checkpoint: bytes | None = None) -> None:
        waiting = jobs.c.status == "queued", jobs.c.small, jobs.c.run_number == 0, jobs.c.created_at < time.time() - 0.2
        with self._writing(
            self._context.database.write(durable=False), **({"fruitless_runs": 0} if checkpoint else {})
        ) as connection:
            if checkpoint:
                connection.execute(runs.update().where(runs.c.job_id == self._job.id), {"checkpoint": checkpoint})
            self._is_in_the_way = bool(connection.scalar(sa.select(sa.exists().where(*waiting))))
        self._context.signals.send(self._job.id)
        self._report_due = time.monotonic() + REPORT_SECONDS

    def _succeed(
        self, plan: Plan, held_out: dict[str, Any] | None, findings: list[Notice], fitted: LinearModel, state: State
    ) -> None:
        job, encoding = self._job, plan.encoding
        assert state.last
        state.trained_on = plan.selection.rows.packed()
        state.distributions = plan.selection.distributions()
        model = Model(
            id=records.new_id("mdl"),
            created_at=datetime.now(UTC),
            job_id=job.id,
            dataset_id=job.dataset_id,
            filename=job.filename,
            family=state.options.family,
            target=encoding.target,
            classes=encoding.classes,
            columns=[],
            weights={},
            bias=bias_of(fitted.encoder, fitted.table),
            terms=[Term(**term) for term in plan.selection.terms(fitted)],  # one by one, so that other threads run
            metrics=state.last.metrics,
            held_out=held_out,
            hyperparameters=plan.hyperparameters(),
            notices=grouped([*map(Notice.model_validate, self._notices), *state.notices, *findings]),
            metadata=plan.request.metadata,
        )
        self._progress = progress_of(plan.selection, [], self._progress, ended=True)
        stored = Stored(model, encoding, state)
        record = record_of(stored, fitted)
        while not self._publish(plan, stored, record):
            pass
        self._context.jobs.announce_end(job.id, "succeeded")

    def _publish(self, plan: Plan, stored: Stored, record: dict[str, Any]) -> bool:
        """False where the name went to another model while the two were compared."""
        context, job, name, model = self._context, self._job, plan.request.name, stored.model
        holder, verdict = None, Verdict(bool(name) or None, None, [])
        if is_gated := name and plan.request.promote == "if_better":
            with suppress(NotFound):
                holder = context.models.stored(name)
            verdict = compare(plan, stored, holder, context.models, context.datasets) if holder else verdict
        results = verdict._asdict() | {"notices": [*model.notices, *verdict.notices], "model_id": model.id}
        with (
            context.models.renaming() if name else nullcontext(),
            self._writing(context.database.write()) as connection,
        ):
            if is_outdated(connection, job.request):
                raise Outdated
            if name and is_gated and holder_of(connection, name) != (holder and holder.model.id):
                return False
            connection.execute(models.insert(), record)
            if name and verdict.promoted:
                point_name(connection, name, model.id)
            context.jobs.end(
                connection, job.id, "succeeded", job.request, stop_reason=stored.state.stop_reason, **results
            )
        return True

    def fail(self, problem: Problem) -> None:
        if problem.status >= 500:  # a write may have been lost, so what is pending may not follow on what is stored
            self._recorder = None
        error = JobError.model_validate({"code": problem.code, "message": problem.detail, **problem.members})
        with self._writing(self._context.database.write_even_if_full()) as connection:
            self._context.jobs.end(connection, self._job.id, "failed", self._job.request, error=error)
        self._context.jobs.announce_end(self._job.id, "failed", problem.code)

    def release(self) -> None:
        """Gives the job up through no fault of its own."""
        with self._context.database.write() as connection:
            connection.execute(jobs.update().where(*self._mine), {"status": "queued", "fruitless_runs": 0})
