"""The durable queues, kept by DBOS in the same database as the records, so that one transaction covers both."""

from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from dbos._sys_db import SystemDatabase

from gdserve.store.database import Database

APPLICATION = "gdserve"
VERSION = "1"  # DBOS's default follows the source, and would strand waiting jobs at each upgrade
JOBS, WEBHOOKS = "jobs", "webhooks"
TRAIN, NOTIFY = "train", "notify"


def limit_here(concurrency: int) -> None:
    """DBOS keeps one limit for all workers, and has no public way to give a process its own."""
    poll = SystemDatabase.poll_queue

    def poll_within_limit(*arguments: Any, **options: Any) -> Any:
        queue, work = poll(*arguments, **options)
        if queue and queue.name == JOBS:
            queue._worker_concurrency = concurrency
        return queue, work

    SystemDatabase.poll_queue = poll_within_limit  # type: ignore[method-assign]


class Queue:
    def __init__(self, database: Database) -> None:
        DBOS.migrate(database.url.render_as_string(hide_password=False))
        self.client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def add_run(
        self, connection: sa.Connection, job_id: str, run_number: int, urgent: bool = False, delay: float = 0
    ) -> None:
        options: EnqueueOptions = {"queue_name": JOBS, "workflow_name": TRAIN, "priority": 1 if urgent else 2}
        self._add(connection, options, f"{job_id}.{run_number}", delay, job_id, run_number)

    def drop_first_runs(self, job_ids: list[str]) -> None:
        self.client.delete_workflows([f"{job_id}.0" for job_id in job_ids])

    def add_webhook(self, connection: sa.Connection, job_id: str, attempt: int, delay: float = 0) -> None:
        options: EnqueueOptions = {"queue_name": WEBHOOKS, "workflow_name": NOTIFY}
        self._add(connection, options, f"{job_id}.webhook.{attempt}", delay, job_id, attempt)

    def _add(
        self, connection: sa.Connection, options: EnqueueOptions, workflow_id: str, delay: float, *arguments: object
    ) -> None:
        options = {**options, "workflow_id": workflow_id, "app_version": VERSION}
        if delay:
            options["delay_seconds"] = delay
        self.client.enqueue_in_transaction(connection, options, *arguments)

    def ended(self, *statuses: str) -> list[str]:
        """Some workflows that DBOS has done with. It keeps them until they are deleted."""
        found = self.client.list_workflows(status=list(statuses), limit=2000, load_input=False, load_output=False)
        return [workflow.workflow_id for workflow in found]
