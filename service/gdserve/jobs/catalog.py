"""The records of jobs, and the changes of their status."""

import time
from typing import Any

import sqlalchemy as sa

from gdserve import telemetry
from gdserve.errors import Conflict, NotFound
from gdserve.jobs.queue import Queue
from gdserve.jobs.updates import UPDATE
from gdserve.models.registry import Models, with_names
from gdserve.schemas.jobs import UNFINISHED, Job, JobError, JobPage, Status
from gdserve.schemas.models import Model
from gdserve.store import records
from gdserve.store.database import Database
from gdserve.store.signals import QUEUE, Signals
from gdserve.store.tables import jobs, models, runs

INTERNAL_ERROR = JobError(code="internal_error", message="Training met a fault of the server, which has logged it.")
_WITH_MODEL = sa.select(jobs, models.c.document).outerjoin_from(jobs, models, jobs.c.model_id == models.c.id)


class Jobs:
    def __init__(self, database: Database, registry: Models, queue: Queue, signals: Signals) -> None:
        self._database, self._models, self._queue, self._signals = database, registry, queue, signals

    def get(self, job_id: str) -> Job:
        with self._database.read() as connection:
            return _documents(connection, [records.find(connection, _WITH_MODEL, jobs, job_id)])[0]

    def whole(self, job: Job) -> Job | dict[str, Any]:
        """For a reply."""
        try:
            model = job.model and self._models.whole(job.model)
        except NotFound:  # deleted this moment
            model = None
        return job if model is job.model else dict(job) | {"model": model}

    def status(self, job_id: str) -> Status:
        with self._database.read() as connection:
            status: Status = records.find(connection, sa.select(jobs.c.status), jobs, job_id).status
            return status

    def page(self, limit: int, after: str | None, status: Status | None) -> JobPage:
        query = _WITH_MODEL.where(jobs.c.status == status) if status else _WITH_MODEL
        with self._database.read() as connection:
            rows, has_more = records.page(connection, query, jobs, limit, after)
            return JobPage(items=_documents(connection, list(rows)), has_more=has_more)

    def count(self, status: Status) -> int:
        with self._database.read() as connection:
            return connection.scalar(sa.select(sa.func.count()).where(jobs.c.status == status)) or 0

    def cancel(self, job_id: str) -> None:
        """A run that is under way notices at its next write."""
        with self._database.write_even_if_full() as connection:
            job = records.find(connection, sa.select(jobs.c.status, jobs.c.request).with_for_update(), jobs, job_id)
            if job.status == "cancelled":
                return
            if job.status not in UNFINISHED:
                raise Conflict("job_finished", f"The job has already {job.status}.")
            self.end(connection, job_id, "cancelled", job.request)
        self.announce_end(job_id, "cancelled")

    def delete(self, job_id: str) -> None:
        with self._database.write_even_if_full() as connection:
            if (status := records.find(connection, sa.select(jobs.c.status), jobs, job_id).status) in UNFINISHED:
                raise Conflict("job_unfinished", f"The job is {status}. Wait for it, or POST /v1/jobs/{job_id}/cancel.")
            connection.execute(jobs.delete().where(jobs.c.id == job_id))

    def end(
        self, connection: sa.Connection, job_id: str, status: Status, request: dict[str, Any], **values: Any
    ) -> None:
        connection.execute(
            jobs.update().where(jobs.c.id == job_id), {"status": status, "finished_at": time.time(), **values}
        )
        connection.execute(runs.update().where(runs.c.job_id == job_id), {"checkpoint": None, "parent": None})
        if request.get("webhook_url"):
            self._queue.add_webhook(connection, job_id, attempt=0)

    def announce_end(self, job_id: str, status: Status, code: str | None = None) -> None:
        self._signals.send(job_id)
        telemetry.JOBS_ENDED.labels(status).inc()
        telemetry.log.info("job_id=%s status=%s%s", job_id, status, f" code={code}" if code else "")

    def fail_if_stranded(self, job_id: str, run_number: int) -> None:
        """For a run that broke off without ending its job or queueing it again."""
        current = jobs.c.id == job_id, jobs.c.run_number == run_number, jobs.c.status.in_(UNFINISHED)
        with self._database.write() as connection:
            if (request := connection.scalar(sa.select(jobs.c.request).where(*current).with_for_update())) is None:
                return
            self.end(connection, job_id, "failed", request, error=INTERNAL_ERROR)
        self.announce_end(job_id, "failed", INTERNAL_ERROR.code)

    def queue_again(self, job_id: str, run_number: int, *conditions: sa.ColumnElement[bool]) -> None:
        """Ends that run, and puts the job at the back of the queue."""
        current = jobs.update().where(
            jobs.c.id == job_id, jobs.c.run_number == run_number, jobs.c.status.in_(UNFINISHED), *conditions
        )
        with self._database.write() as connection:
            if connection.execute(current, {"status": "queued", "run_number": run_number + 1}).rowcount:
                self._queue.add_run(connection, job_id, run_number + 1)
        self._signals.send(job_id)
        self._signals.send(QUEUE)


def _documents(connection: sa.Connection, rows: list[sa.Row[Any]]) -> list[Job]:
    found = {model.id: model for model in with_names(connection, [row.document for row in rows if row.document])}
    return [_document(row, found.get(row.model_id)) for row in rows]


def _document(row: sa.Row[Any], model: Model | None) -> Job:
    options = {name: value for name, value in row.request.get(UPDATE, row.request).items() if name != "webhook_url"}
    return Job(**row._asdict(), options=options, metadata=row.request.get("metadata"), model=model)
