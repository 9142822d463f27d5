"""An update is a warm start from a name that also takes that name. The updates of one name apply in turn."""

import time
from typing import Any

import sqlalchemy as sa

from gdserve.models.names import holder_of
from gdserve.schemas.jobs import UNFINISHED
from gdserve.store.database import Database
from gdserve.store.tables import jobs

UPDATE = "update"  # in a job's request: the request as it was sent, before it took anything over from a model
# Seconds. A job that is still queued may need the worker that waits for it.
_PATIENCE = {"running": 1.0, "queued": 0.05}


def is_outdated(connection: sa.Connection, request: dict[str, Any]) -> bool:
    """Whether the name has left the model that this update goes on from. It stays put until the transaction ends."""
    return UPDATE in request and holder_of(connection, request["name"]) not in (None, request["warm_start"])


def wait_for_turn(database: Database, job_id: str, request: dict[str, Any]) -> bool:
    """False where an earlier update takes too long to hold a worker for."""
    earlier = sa.select(jobs.c.status, jobs.c.request).where(jobs.c.status.in_(UNFINISHED), jobs.c.id < job_id)
    started = time.monotonic()
    while UPDATE in request:
        with database.read() as connection:
            rows = connection.execute(earlier).all()
        if not (ahead := [row.status for row in rows if row.request.get(UPDATE, {}).get("name") == request["name"]]):
            break
        if time.monotonic() - started > max(map(_PATIENCE.__getitem__, ahead)):
            return False
        time.sleep(0.01)
    return True
