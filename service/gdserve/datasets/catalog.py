"""Stored datasets."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import sqlalchemy as sa

from gdcore.matrix.threads import in_order
from gdcore.tables.table import Table
from gdserve import limits
from gdserve.datasets.joining import joined_columns, shared_types
from gdserve.datasets.parts import read_part, write_part
from gdserve.datasets.profiles import profile
from gdserve.errors import Conflict, TooLarge
from gdserve.reading import Read
from gdserve.reading.sparse import for_training, is_sparse
from gdserve.schemas.datasets import Dataset, DatasetPage
from gdserve.schemas.jobs import UNFINISHED
from gdserve.store import records
from gdserve.store.blobs import Blobs
from gdserve.store.database import Database
from gdserve.store.idempotency import Once
from gdserve.store.tables import dataset_parts, datasets, jobs


@dataclass(frozen=True)
class Loaded:
    dataset: Dataset
    table: Table


def described(read: Read) -> Loaded:
    """A new dataset, not yet stored."""
    columns, rows = for_training(read.table).columns, read.table.rows
    profiles = list(in_order(profile, columns) if rows > 50_000 else map(profile, columns))
    dataset = Dataset(
        id=records.new_id("ds"),
        created_at=datetime.now(UTC),
        rows=rows,
        columns=profiles,
        reading=read.reading,
        notices=read.notices,
    )
    return Loaded(dataset, read.table)


class Datasets:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs

    @contextmanager
    def adding(self, new: Loaded) -> Iterator[sa.Connection]:
        """Stores the table, and gives the transaction that records it, for whatever belongs with it."""
        with self._blobs.provisional(partial(write_part, new.table)) as blob, self._database.write() as connection:
            self._blobs.keep(connection, blob)
            _insert(connection, new.dataset, [blob])
            yield connection

    def add(self, read: Read, once: Once) -> str:
        for column in read.table.columns:
            if column.fault and column.fault.code.startswith("ambiguous"):  # only an option of the upload settles it
                column.checked()
        new = described(read)
        with self.adding(new) as connection:
            once.record(connection, dataset_id=new.dataset.id)
        return new.dataset.id

    def join(self, ids: list[str], once: Once) -> str:
        with self._database.read() as connection:
            first, blobs = _get(connection, ids[0]), [blob for one in ids for blob in _blobs_of(connection, one)]
        if len(blobs) > limits.JOINED_PARTS:
            detail = f"A dataset may join up to {limits.JOINED_PARTS:,} uploads, and this would have {len(blobs):,}."
            raise TooLarge("too_many_parts", detail, limit=limits.JOINED_PARTS)
        parts = self._parts(blobs)
        if (rows := sum(part.rows for part in parts)) > limits.ROWS:
            raise TooLarge("too_many_rows", f"A dataset may have up to {limits.ROWS:,} rows.", limit=limits.ROWS)
        joined = joined_columns(parts, shared_types(parts), first.reading)
        columns = list(
            map(profile, for_training(Table(tuple(joined), rows)).columns if is_sparse(parts[0]) else joined)
        )
        changes = {"id": records.new_id("ds"), "created_at": datetime.now(UTC), "rows": rows, "columns": columns}
        dataset = first.model_copy(update=changes | {"notices": []})
        with self._database.write() as connection:
            for one in sorted(set(ids)):
                hold(connection, one)
            _insert(connection, dataset, blobs)
            once.record(connection, dataset_id=dataset.id)
        return dataset.id

    def get(self, dataset_id: str) -> Dataset:
        with self._database.read() as connection:
            return _get(connection, dataset_id)

    def page(self, limit: int, after: str | None) -> DatasetPage:
        with self._database.read() as connection:
            rows, has_more = records.page(connection, sa.select(datasets.c.document), datasets, limit, after)
        return DatasetPage(items=[Dataset.model_validate_json(row.document) for row in rows], has_more=has_more)

    def load(self, dataset_id: str) -> Loaded:
        with self._database.read() as connection:
            dataset, blobs = _get(connection, dataset_id), _blobs_of(connection, dataset_id)
        try:
            parts = self._parts(blobs)
        except FileNotFoundError:
            self.get(dataset_id)  # deleted meanwhile?
            raise
        if len(parts) == 1:
            return Loaded(dataset, parts[0])
        types = {column.name: column.type for column in dataset.columns}
        return Loaded(dataset, Table(tuple(joined_columns(parts, types, dataset.reading)), dataset.rows))

    def _parts(self, blobs: list[str]) -> list[Table]:
        parts = {blob: read_part(self._blobs.mapped(blob)) for blob in set(blobs)}
        return [parts[blob] for blob in blobs]

    def check_unused(self, dataset_id: str) -> None:
        with self._database.read() as connection:
            _check_unused(connection, dataset_id)

    def delete(self, connection: sa.Connection, dataset_id: str) -> None:
        """Its blobs go at the next sweep."""
        records.find(connection, sa.select(datasets.c.id).with_for_update(), datasets, dataset_id)
        _check_unused(connection, dataset_id)
        self._blobs.release(connection, list(set(_blobs_of(connection, dataset_id))))
        connection.execute(datasets.delete().where(datasets.c.id == dataset_id))

    def sweep(self) -> None:
        self._blobs.sweep(until=time.time())


def hold(connection: sa.Connection, dataset_id: str) -> None:
    """Keeps a dataset from being deleted until this transaction ends."""
    records.find(connection, sa.select(datasets.c.id).with_for_update(read=True), datasets, dataset_id)


def _get(connection: sa.Connection, dataset_id: str) -> Dataset:
    row = records.find(connection, sa.select(datasets.c.document), datasets, dataset_id)
    return Dataset.model_validate_json(row.document)


def _blobs_of(connection: sa.Connection, dataset_id: str) -> list[str]:
    query = sa.select(dataset_parts.c.blob).where(dataset_parts.c.dataset_id == dataset_id)
    blobs = list(connection.scalars(query.order_by(dataset_parts.c.position))) if records.is_id(dataset_id) else []
    if not blobs:
        raise records.not_found("dataset", dataset_id)
    return blobs


def _insert(connection: sa.Connection, dataset: Dataset, blobs: list[str]) -> None:
    connection.execute(datasets.insert(), {"id": dataset.id, "document": dataset.model_dump_json().encode()})
    parts = [{"dataset_id": dataset.id, "position": position, "blob": blob} for position, blob in enumerate(blobs)]
    connection.execute(dataset_parts.insert(), parts)


def _check_unused(connection: sa.Connection, dataset_id: str) -> None:
    _blobs_of(connection, dataset_id)
    uses_it = (jobs.c.dataset_id == dataset_id) | (jobs.c.validation_dataset_id == dataset_id)
    if job_id := connection.scalar(sa.select(jobs.c.id).where(jobs.c.status.in_(UNFINISHED), uses_it).limit(1)):
        detail = f"The unfinished job {job_id} uses this dataset. Wait for it, or cancel it."
        raise Conflict("dataset_in_use", detail, job_id=job_id)
