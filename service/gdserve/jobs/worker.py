"""Runs the jobs and webhooks that DBOS hands to this process."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer

from gdcore import warmup
from gdcore.options import Options
from gdserve import telemetry
from gdserve.errors import Problem, StorageFull, Unavailable
from gdserve.jobs import queue
from gdserve.jobs.catalog import INTERNAL_ERROR
from gdserve.jobs.direct import DirectRuns
from gdserve.jobs.plan import Plan
from gdserve.jobs.run import Interrupted, Run, RunContext, Superseded
from gdserve.jobs.updates import wait_for_turn
from gdserve.jobs.webhooks import Webhooks
from gdserve.memory import Reservation
from gdserve.store import records
from gdserve.store.faults import as_problem
from gdserve.store.signals import QUEUE
from gdserve.store.tables import jobs

FRUITLESS_RUNS = 5  # that end with their process and reach no checkpoint, before the job is blamed
_ANY_WAITING = sa.select(sa.exists().where(jobs.c.status == "queued"))
# Building a statement takes longer than running it, and a tiny job feels that.
_CURRENT = jobs.c.id == sa.bindparam("job"), jobs.c.run_number == sa.bindparam("run"), jobs.c.finished_at.is_(None)
_NEEDS = sa.select(jobs.c.memory, jobs.c.request).where(*_CURRENT)
_CLAIM = (
    jobs.update()
    .where(*_CURRENT)
    .values(
        status="running",
        started_at=sa.func.coalesce(jobs.c.started_at, sa.bindparam("now")),
        fence=jobs.c.fence + 1,
        fruitless_runs=jobs.c.fruitless_runs * sa.bindparam("counts") + 1,
    )
    .returning(jobs)
)


class Kernels:
    """Compiles or loads the kernels in the background. A job waits for those that it needs, outside its time limit."""

    def __init__(self) -> None:
        self.default, self.all = threading.Event(), threading.Event()
        threading.Thread(target=self._prepare, name="kernels", daemon=True).start()

    def _prepare(self) -> None:
        message = "Compiling the numerical kernels, once for this installation. The first job waits for that."
        notice = threading.Timer(2.0, telemetry.log.info, [message])
        notice.start()
        try:
            warmup.for_default_fits()
            notice.cancel()
            self.default.set()
            time.sleep(0.5)  # loading holds the GIL, and a first job may be waiting
            warmup.for_all_fits()
        finally:
            self.default.set()
            self.all.set()

    def ready_for(self, options: Options) -> threading.Event:
        plain = options.implied_method in ("auto", "exact") and not options.l1 and not options.search
        return self.default if plain and options.family in warmup.DEFAULT_FAMILIES else self.all


def _wait_for(reservation: Reservation, size: int) -> bool:
    """Not for long, since a job that does fit may need this worker."""
    deadline = time.monotonic() + 1
    while not (fits := reservation.take(size)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return fits


class Worker:
    def __init__(self, context: RunContext, webhooks: Webhooks, kernels: Kernels, durable_queue: queue.Queue) -> None:
        self._context, self._webhooks, self._kernels, self._queue = context, webhooks, kernels, durable_queue
        self.direct = DirectRuns(durable_queue, context.settings.job_slots, self._is_free_for, self._run_directly)
        # Alone with its database, a process finds its own interrupted jobs again under the same id.
        self.id = records.new_id("worker") if context.database.shared else "embedded"
        self._run_ended = threading.Event()
        self._runs: set[Run] = set()
        self._slots = threading.Semaphore(context.settings.job_slots)  # DBOS does not know of the direct runs

    def start(self) -> None:
        DBOS(
            config={
                "name": queue.APPLICATION,
                "application_version": queue.VERSION,
                "executor_id": self.id,
                "system_database_url": self._context.database.url.render_as_string(hide_password=False),
                "system_database_engine": self._context.database.engine,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "use_listen_notify": False,
                "enable_otlp": False,
                "log_level": "ERROR",
            }
        )
        self._register(queue.TRAIN, self._run_job)
        self._register(queue.NOTIFY, lambda job_id, attempt, _: self._webhooks.attempt(job_id, attempt))
        self._queue.client.register_queue(queue.JOBS)
        self._queue.client.register_queue(queue.WEBHOOKS, worker_concurrency=16, polling_interval_sec=0.5)
        queue.limit_here(self._context.settings.job_slots)
        DBOS.launch()
        threading.Thread(target=self._keep_waking, name="waker", daemon=True).start()

    def _register(self, name: str, work: Callable[[str, int, bool], None]) -> None:
        @DBOS.step(name=f"{name}_step")
        def step(job_id: str, number: int) -> None:
            self._despite_outages(partial(work, job_id, number), job_id)

        # DBOS would count innocent restarts too, so the job's own record keeps the count.
        @DBOS.workflow(name=name, max_recovery_attempts=None)
        def workflow(job_id: str, number: int) -> None:
            step(job_id, number)
            self._run_ended.set()

    def _keep_waking(self) -> None:
        """DBOS polls once a second. It frees a slot only a moment after the workflow returns, hence the repeats."""
        with self._context.signals.listening(QUEUE, lambda: DBOS.wake_queue(queue.JOBS)):
            while True:
                for delay in (0.002, 0.01, 0.05, 0.2):
                    self._run_ended.clear()
                    time.sleep(delay)
                    if not self._jobs_are_waiting():
                        break
                    DBOS.wake_queue(queue.JOBS)
                    if self._run_ended.is_set():
                        break
                self._run_ended.wait()

    def _jobs_are_waiting(self) -> bool:
        """Far cheaper than a poll by DBOS, which takes the database's write lock."""
        with suppress(sa.exc.SQLAlchemyError), self._context.database.read() as connection:
            return bool(connection.scalar(_ANY_WAITING))
        return False

    def _despite_outages(self, work: Callable[[bool], None], job_id: str) -> None:
        is_retry = False
        while not self._context.stopping.is_set():
            try:
                return work(is_retry)
            except Interrupted:
                break
            except Exception as error:
                if not isinstance(problem := as_problem(error), Unavailable | StorageFull):
                    telemetry.log_fault(f"job_id={job_id}", error)
                    raise RuntimeError(type(error).__name__) from None
                telemetry.log.warning("job_id=%s waiting_for=%s", job_id, problem.code)
                is_retry = True
                time.sleep(1)
        threading.Event().wait()  # the workflow stays unfinished, so the next process takes it up
        return None

    def _is_free_for(self, plan: Plan) -> bool:
        settings, is_compiled = self._context.settings, self._kernels.ready_for(plan.request).is_set()
        return (
            is_compiled and max(len(self._runs), self.direct.count) < settings.job_slots and not settings.dask_scheduler
        )

    def _run_directly(self, job: dict[str, Any], plan: Plan) -> bool:
        """Whatever goes wrong, the job's workflow tries again."""
        try:
            self._run_in_turn(job["id"], 0, job["memory"], job["request"], plan=plan)
        except Exception as error:
            if not (isinstance(error, Superseded | Interrupted) or as_problem(error)):
                telemetry.log_fault(f"job_id={job['id']}", error)
            return False
        return True

    def _run_job(self, job_id: str, number: int, is_retry: bool) -> None:
        self.direct.wait_for(job_id)
        with self._context.database.read() as connection:
            job = connection.execute(_NEEDS, {"job": job_id, "run": number}).first()
        if job is None:
            return
        options = Options(**{name: value for name, value in job.request.items() if name in Options.model_fields})
        self._kernels.ready_for(options).wait()
        with suppress(Superseded):
            self._run_in_turn(job_id, number, job.memory, job.request, is_retry)

    def _run_in_turn(
        self,
        job_id: str,
        number: int,
        memory: int,
        request: dict[str, Any],
        is_retry: bool = False,
        plan: Plan | None = None,
    ) -> None:
        reservation = Reservation(self._context.memory)
        with self._slots:
            try:
                if wait_for_turn(self._context.database, job_id, request) and _wait_for(reservation, memory):
                    self._run(self._claim(job_id, number, is_retry), plan)
                else:
                    self._context.jobs.queue_again(job_id, number)
            finally:
                reservation.release()

    def _claim(self, job_id: str, number: int, is_retry: bool) -> sa.Row[Any]:
        if self._context.stopping.is_set():
            raise Interrupted
        values = {"job": job_id, "run": number, "now": time.time(), "counts": int(not is_retry)}
        with self._context.database.write(durable=False) as connection:
            job = connection.execute(_CLAIM, values).first()
        if job is None:
            raise Superseded
        telemetry.log.info("job_id=%s status=running worker=%s", job.id, self.id)
        return job

    def _run(self, job: sa.Row[Any], plan: Plan | None) -> None:
        run = Run(self._context, job, plan)
        self._runs.add(run)
        try:
            if job.fruitless_runs > FRUITLESS_RUNS:
                detail = f"The process ended {FRUITLESS_RUNS} times in a row while this job made no progress."
                raise Problem("crashed", f"{detail} It may need more memory than the server has.")
            run.train()
        except Superseded:
            raise
        except Exception as error:
            problem = as_problem(error)
            if isinstance(error, Interrupted) or isinstance(problem, Unavailable):
                run.release()
                raise
            if problem is None:
                telemetry.log_fault(f"job_id={job.id}", error)
            run.fail(problem or Problem(INTERNAL_ERROR.code, INTERNAL_ERROR.message))
        finally:
            self._runs.discard(run)

    def wait_until_saved(self, seconds: float) -> None:
        """After `stopping` is set."""
        deadline = time.monotonic() + seconds
        while self._runs and time.monotonic() < deadline:
            time.sleep(0.02)
        for run in list(self._runs):  # deep in one long computation
            with suppress(sa.exc.SQLAlchemyError):
                run.release()
