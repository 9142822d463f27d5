"""KEEP_DAYS: deletes old records that nothing needs."""

import time
from contextlib import suppress

import sqlalchemy as sa

from gdserve import telemetry
from gdserve.datasets.catalog import Datasets
from gdserve.errors import Conflict, NotFound
from gdserve.jobs.catalog import Jobs
from gdserve.models.registry import Models
from gdserve.schemas.jobs import UNFINISHED
from gdserve.store import records
from gdserve.store.database import Database
from gdserve.store.tables import datasets, jobs, models, name_history

KEPT_HOLDERS = 10  # of a name, before its present one
AT_A_TIME = 500

_latest = sa.func.max(name_history.c.number)  # a rollback enters a model again
_place = sa.func.row_number().over(partition_by=name_history.c.name, order_by=_latest.desc())
_HISTORY = (
    sa.select(name_history.c.model_id, _place.label("place")).group_by(name_history.c.name, "model_id").subquery()
)
_HOLDERS = sa.select(_HISTORY.c.model_id).where(_HISTORY.c.place <= KEPT_HOLDERS + 1)
_IS_UNFINISHED = jobs.c.status.in_(UNFINISHED)
_NEEDED = sa.union(
    _HOLDERS,
    sa.select(models.c.dataset_id).where(models.c.id.in_(_HOLDERS)),
    sa.select(jobs.c.request["warm_start"].as_string()).where(_IS_UNFINISHED),
    *(
        sa.select(column).where(_IS_UNFINISHED | jobs.c.model_id.in_(_HOLDERS))
        for column in (jobs.c.id, jobs.c.dataset_id, jobs.c.validation_dataset_id)
    ),
).subquery()


def expire(days: float, database: Database, job_records: Jobs, registry: Models, stored: Datasets) -> None:
    """Models go before their datasets, which then need no summaries."""
    until, needed = time.time() - days * 86_400, sa.select(_NEEDED.c[0]).where(_NEEDED.c[0].is_not(None))
    kinds = (
        (jobs, "job", job_records.delete, jobs.c.finished_at < until),
        (models, "mdl", registry.delete, sa.true()),
        (datasets, "ds", stored.delete, datasets.c.deleted == sa.false()),
    )
    for table, prefix, delete, is_due in kinds:
        is_old = table.c.id < records.first_id_after(prefix, until)
        with database.read() as connection:
            ids = connection.scalars(
                sa.select(table.c.id).where(is_old, is_due, table.c.id.not_in(needed)).limit(AT_A_TIME)
            ).all()
        for one in ids:
            with suppress(NotFound, Conflict):  # deleted, named or used meanwhile
                delete(one)
        if ids:
            telemetry.log.info("expired=%d of=%s", len(ids), table.name)
        if len(ids) == AT_A_TIME:
            return
