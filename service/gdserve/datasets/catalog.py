"""Stored datasets."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import orjson
import sqlalchemy as sa
from pydantic import TypeAdapter

from gdcore.matrix.threads import in_order
from gdcore.tables.table import Column, Table
from gdserve import limits
from gdserve.datasets.joining import joined_columns, shared_types
from gdserve.datasets.members import blobs_of
from gdserve.datasets.parts import read_part, write_part
from gdserve.datasets.profiles import SHOWN_LEVELS, Tally, joined_tallies, profile, tally
from gdserve.errors import Conflict, Invalid, TooLarge
from gdserve.gil import Turns
from gdserve.memory import BYTES_A_ROW, BYTES_A_TEXT, reserve
from gdserve.reading import Read
from gdserve.reading.sparse import for_training, is_sparse
from gdserve.schemas.datasets import Dataset, DatasetPage
from gdserve.schemas.jobs import UNFINISHED
from gdserve.schemas.reading import Reading, ReadOptions
from gdserve.store import records
from gdserve.store.blobs import Blobs
from gdserve.store.compression import compressed
from gdserve.store.database import Database
from gdserve.store.idempotency import Once
from gdserve.store.tables import dataset_members, dataset_parts, datasets, idempotency_keys, jobs, models

_DOCUMENT, _IS_THERE = sa.select(datasets.c.document), datasets.c.deleted == sa.false()
_UNNEEDED = sa.select(datasets.c.id).where(
    datasets.c.deleted == sa.true(),
    ~sa.exists().where(dataset_members.c.member_id == datasets.c.id),
    ~sa.exists().where(models.c.dataset_id == datasets.c.id, models.c.summary.is_(None)),
)
_TALLIES = TypeAdapter(list[Tally], config={"ser_json_inf_nan": "constants"})


@dataclass(frozen=True)
class Loaded:
    dataset: Dataset
    table: Table


def described(read: Read, options: ReadOptions, filename: str | None) -> Loaded:
    """A new dataset, not yet stored."""
    columns, rows = for_training(read.table).columns, read.table.rows
    reserve(rows=BYTES_A_ROW * rows)
    count = partial(tally, most=SHOWN_LEVELS)
    profiles = list(map(profile, in_order(count, columns) if rows > 50_000 else map(count, Turns().between(columns))))
    dataset = Dataset(
        id=records.new_id("ds"),
        created_at=datetime.now(UTC),
        filename=filename,
        rows=rows,
        columns=profiles,
        options=options.model_dump(exclude_defaults=True),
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
            connection.execute(datasets.insert(), _record(new.dataset))
            connection.execute(dataset_parts.insert(), {"dataset_id": new.dataset.id, "position": 0, "blob": blob})
            yield connection

    def add(self, new: Loaded, once: Once) -> str:
        for column in new.table.columns:
            if column.fault and column.fault.code.startswith("ambiguous"):  # only an option of the upload settles it
                column.checked()
        with self.adding(new) as connection:
            once.record(connection, dataset_id=new.dataset.id)
        return new.dataset.id

    def join(self, ids: list[str], filename: str | None, once: Once) -> str:
        with self._database.read() as connection:
            members = [_get(connection, one) for one in ids]
            _check_join(ids, blobs := blobs_of(connection, ids), rows := sum(member.rows for member in members))
        tallies = joined_tallies(list(map(self._tallies, ids))) or self._tallies_by_rows(blobs, members[0].reading)
        new = {"id": records.new_id("ds"), "created_at": datetime.now(UTC), "filename": filename, "options": None}
        dataset = members[0].model_copy(
            update=new | {"rows": rows, "columns": list(map(profile, tallies)), "notices": []}
        )
        record = _record(dataset) | {"tallies": compressed(_TALLIES.dump_json(tallies))}
        with self._database.write() as connection:
            for one in sorted(ids):
                hold(connection, one)
            connection.execute(datasets.insert(), record)
            listed = [{"dataset_id": dataset.id, "position": at, "member_id": one} for at, one in enumerate(ids)]
            connection.execute(dataset_members.insert(), listed)
            once.record(connection, dataset_id=dataset.id)
        return dataset.id

    def _tallies(self, dataset_id: str) -> list[Tally]:
        with self._database.read() as connection:
            stored = connection.scalar(sa.select(datasets.c.tallies).where(datasets.c.id == dataset_id))
        return _TALLIES.validate_json(stored) if stored else list(map(tally, self.load(dataset_id).table.columns))

    def _tallies_by_rows(self, blobs: list[str], reading: Reading) -> list[Tally]:
        parts = self._parts(blobs)
        columns: Iterable[Column] = joined_columns(parts, shared_types(parts), reading)
        if is_sparse(parts[0]):
            columns = for_training(Table(tuple(columns), sum(part.rows for part in parts))).columns
        return list(map(tally, columns))

    def get(self, dataset_id: str) -> Dataset:
        with self._database.read() as connection:
            return _get(connection, dataset_id)

    def page(self, limit: int, after: str | None) -> DatasetPage:
        with self._database.read() as connection:
            rows, has_more = records.page(connection, _DOCUMENT.where(_IS_THERE), datasets, limit, after)
        return DatasetPage(items=[Dataset.model_validate_json(row.document) for row in rows], has_more=has_more)

    def load(self, dataset_id: str, even_if_deleted: bool = False) -> Loaded:
        with self._database.read() as connection:
            blobs = blobs_of(connection, [dataset_id]) if records.is_id(dataset_id) else []
            dataset = _get(connection, dataset_id, even_if_deleted)
        try:
            parts = self._parts(blobs)
        except FileNotFoundError:
            self.get(dataset_id)  # deleted meanwhile?
            raise
        if len(parts) == 1:
            return Loaded(dataset, parts[0])
        types = {column.name: column.type for column in dataset.columns}
        return Loaded(dataset, Table(tuple(joined_columns(parts, types, dataset.reading)), dataset.rows))

    def first_upload(self, dataset_id: str) -> Table:
        with self._database.read() as connection:
            blob = blobs_of(connection, [_get(connection, dataset_id).id])[:1]
        return self._parts(blob)[0]

    def rename(self, dataset_id: str, filename: str | None) -> Dataset:
        with self._database.write() as connection:
            records.find(connection, sa.select(datasets.c.id).with_for_update(), datasets, dataset_id)
            dataset = _get(connection, dataset_id).model_copy(update={"filename": filename})
            connection.execute(datasets.update().where(datasets.c.id == dataset_id), _record(dataset))
            connection.execute(jobs.update().where(jobs.c.dataset_id == dataset_id), {"filename": filename})
            for model_id in connection.scalars(sa.select(models.c.id).where(models.c.dataset_id == dataset_id)).all():
                model = orjson.loads(records.find(connection, sa.select(models.c.document), models, model_id).document)
                renamed = {"document": orjson.dumps(model | {"filename": filename})}
                connection.execute(models.update().where(models.c.id == model_id), renamed)
        return dataset

    def _parts(self, blobs: list[str]) -> list[Table]:
        parts, rows, texts = [], 0, 0
        for blob in blobs:
            parts.append(part := read_part(self._blobs.mapped(blob)))
            rows, texts = rows + part.rows, texts + sum(len(column.levels) for column in part.columns)
            reserve(rows=BYTES_A_ROW * rows, texts=BYTES_A_TEXT * texts)
        return parts

    def delete(self, dataset_id: str) -> None:
        """It is hidden from now on, and `purge` removes it once nothing needs its rows."""
        uses_it = (jobs.c.dataset_id == dataset_id) | (jobs.c.validation_dataset_id == dataset_id)
        with self._database.write_even_if_full() as connection:
            records.find(connection, sa.select(datasets.c.id).where(_IS_THERE).with_for_update(), datasets, dataset_id)
            if job_id := connection.scalar(sa.select(jobs.c.id).where(jobs.c.status.in_(UNFINISHED), uses_it).limit(1)):
                detail = f"The unfinished job {job_id} uses this dataset. Wait for it, or cancel it."
                raise Conflict("dataset_in_use", detail, job_id=job_id)
            connection.execute(datasets.update().where(datasets.c.id == dataset_id), {"deleted": True, "tallies": None})
            connection.execute(idempotency_keys.delete().where(idempotency_keys.c.dataset_id == dataset_id))

    def purge(self) -> None:
        """Each join that goes may free its members."""
        with self._database.read() as connection:
            has_any = connection.scalar(_UNNEEDED.limit(1))
        if has_any:
            with self._database.write_even_if_full() as connection:
                pending = connection.scalars(_UNNEEDED.limit(10_000).with_for_update()).all()
                while pending:
                    pending = self._remove(connection, pending)
        self._blobs.sweep(until=time.time())

    def _remove(self, connection: sa.Connection, ids: Sequence[str]) -> Sequence[str]:
        parts, members = dataset_parts.c, dataset_members.c
        if blobs := set(connection.scalars(sa.select(parts.blob).where(parts.dataset_id.in_(ids)))):
            self._blobs.release(connection, list(blobs))
        freed = connection.scalars(sa.select(members.member_id).where(members.dataset_id.in_(ids)).limit(10_000)).all()
        connection.execute(datasets.delete().where(datasets.c.id.in_(ids)))
        return connection.scalars(_UNNEEDED.where(datasets.c.id.in_(freed))).all()


def hold(connection: sa.Connection, dataset_id: str) -> None:
    """Keeps a dataset from being deleted until this transaction ends."""
    records.find(connection, sa.select(datasets.c.id).where(_IS_THERE).with_for_update(read=True), datasets, dataset_id)


def _get(connection: sa.Connection, dataset_id: str, even_if_deleted: bool = False) -> Dataset:
    row = records.find(connection, _DOCUMENT if even_if_deleted else _DOCUMENT.where(_IS_THERE), datasets, dataset_id)
    return Dataset.model_validate_json(row.document)


def _record(dataset: Dataset) -> dict[str, Any]:
    return {"id": dataset.id, "document": dataset.model_dump_json().encode()}


def _check_join(ids: list[str], blobs: list[str], rows: int) -> None:
    if len(set(blobs)) < len(blobs):
        twice = next((f"{one} is listed twice" for one, count in Counter(ids).items() if count > 1), None)
        cause = twice or "One of these datasets already holds rows of another"
        raise Invalid("joined_twice", f"{cause}, which would then count twice. Leave one out.")
    if len(blobs) > limits.JOINED_PARTS:
        detail = f"A dataset may join up to {limits.JOINED_PARTS:,} uploads, and this would have {len(blobs):,}."
        raise TooLarge("too_many_parts", detail, limit=limits.JOINED_PARTS)
    if rows > limits.ROWS:
        raise TooLarge("too_many_rows", f"A dataset may have up to {limits.ROWS:,} rows.", limit=limits.ROWS)
