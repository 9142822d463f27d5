"""Stored models, and the names that point at them."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from gdcore import storage
from gdcore.errors import listed
from gdcore.model import LinearModel
from gdcore.solvers.state import State
from gdserve.cache import BoundedCache
from gdserve.datasets.encoding import Encoding
from gdserve.errors import Conflict
from gdserve.schemas.models import Model, ModelPage
from gdserve.store import records
from gdserve.store.database import Database
from gdserve.store.tables import model_names, models

CACHE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Scorer:
    """A model, ready for rows."""

    id: str
    encoding: Encoding
    model: LinearModel


@dataclass(frozen=True)
class Stored:
    model: Model
    encoding: Encoding
    state: State


class Models:
    """Wherever a method takes `model`, that is an id or a name."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._scorers: BoundedCache[Scorer] = BoundedCache(CACHE_BYTES)
        # What each id and name stands for. Only a process that is alone with its database can know without asking.
        self._known: dict[str, str] = {}
        self._known_lock = threading.RLock()

    def insert(self, connection: sa.Connection, stored: Stored) -> None:
        model = stored.model
        blobs = {"document": model.model_dump_json().encode(), "encoding": stored.encoding.model_dump_json().encode()}
        connection.execute(
            models.insert(),
            {"id": model.id, "dataset_id": model.dataset_id, "state": storage.save(stored.state), **blobs},
        )

    def get(self, model: str) -> Model:
        with self._database.read() as connection:
            row = records.find(connection, sa.select(models.c.document), models, resolve(connection, model))
            return with_names(connection, [row.document])[0]

    def page(self, limit: int, after: str | None) -> ModelPage:
        with self._database.read() as connection:
            rows, has_more = records.page(connection, sa.select(models.c.document), models, limit, after)
            return ModelPage(items=with_names(connection, [row.document for row in rows]), has_more=has_more)

    def stored(self, model: str) -> Stored:
        query = sa.select(models.c.document, models.c.encoding, models.c.state)
        with self._database.read() as connection:
            row = records.find(connection, query, models, resolve(connection, model))
        encoding = Encoding.model_validate_json(row.encoding)
        return Stored(Model.model_validate_json(row.document), encoding, storage.load(State, row.state))

    def ready_scorer(self, model: str) -> Scorer | None:
        """Without waiting for anything."""
        return self._scorers.get(self._known.get(model, ""))

    def scorer(self, model: str) -> Scorer:
        model_id = self._checked_id(model)
        if scorer := self._scorers.get(model_id):
            return scorer
        with self._database.read() as connection:
            row = records.find(connection, sa.select(models.c.encoding, models.c.state), models, model_id)
        encoding = Encoding.model_validate_json(row.encoding)
        scorer = Scorer(model_id, encoding, LinearModel.of(encoding.encoder, storage.load(State, row.state)))
        self._scorers.put(model_id, scorer, 2**15 + 20 * len(row.encoding) + scorer.model.table.nbytes)
        return scorer

    def _checked_id(self, model: str) -> str:
        if self._database.shared:
            with self._database.read() as connection:
                return resolve(connection, model)
        with self._known_lock, self._database.read() as connection:
            if len(self._known) > 10_000:
                self._known.clear()
            model_id = self._known[model] = resolve(connection, model)
            return model_id

    @contextmanager
    def renaming(self) -> Iterator[None]:
        """Around a transaction that changes what an id or a name stands for."""
        with self._known_lock:
            self._known.clear()
            yield

    def set_name(self, model: str, name: str | None) -> str:
        with self.renaming(), self._database.write() as connection:
            model_id = resolve(connection, model)
            records.find(connection, sa.select(models.c.id).with_for_update(read=True), models, model_id)
            if name is None:
                connection.execute(model_names.delete().where(model_names.c.model_id == model_id))
            else:
                point_name(connection, name, model_id)
        return model_id

    def delete(self, model_id: str) -> None:
        with self.renaming(), self._database.write_even_if_full() as connection:
            if resolve(connection, model_id) != model_id:
                raise Conflict(
                    "model_is_named", "A model is deleted by its id, once PUT …/name has taken its names away."
                )
            records.find(connection, sa.select(models.c.id).with_for_update(), models, model_id)
            if names := connection.scalars(
                sa.select(model_names.c.name).where(model_names.c.model_id == model_id)
            ).all():
                detail = (
                    f'This model is named {listed(names)}. First PUT {{"name": null}} to /v1/models/{model_id}/name.'
                )
                raise Conflict("model_is_named", detail)
            connection.execute(models.delete().where(models.c.id == model_id))
        self._scorers.drop(model_id)


def resolve(connection: sa.Connection, model: str) -> str:
    by_id = sa.select(models.c.id).where(models.c.id == model)
    by_name = sa.select(model_names.c.model_id).where(model_names.c.name == model)
    if model.isprintable() and (found := connection.scalar(by_id if model.startswith("mdl_") else by_name)):
        return str(found)
    raise records.not_found("model", model)


def point_name(connection: sa.Connection, name: str, model_id: str) -> None:
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(model_names)
    values = {"model_id": model_id, "named_at": time.time()}
    connection.execute(insert.values(name=name, **values).on_conflict_do_update(index_elements=["name"], set_=values))


def with_names(connection: sa.Connection, documents: Sequence[bytes]) -> list[Model]:
    found = {model.id: model for model in map(Model.model_validate_json, documents)}
    query = model_names.select().where(model_names.c.model_id.in_(found)).order_by(model_names.c.named_at)
    for row in connection.execute(query) if found else ():
        model = found[row.model_id]
        model.name, model.names = row.name, [*model.names, row.name]
    return list(found.values())
