"""Stored models."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from gdcore import storage
from gdcore.errors import listed
from gdcore.model import LinearModel
from gdcore.solvers.state import State
from gdserve.cache import BoundedCache
from gdserve.datasets.encoding import Encoding
from gdserve.errors import Conflict
from gdserve.json_output import json_bytes
from gdserve.models import documents
from gdserve.schemas.models import Model, ModelPage, Term
from gdserve.store import records
from gdserve.store.compression import compressed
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

    @property
    def scorer(self) -> Scorer:
        return _scorer(self.model.id, self.encoding, self.state)


def _scorer(model_id: str, encoding: Encoding, state: State) -> Scorer:
    return Scorer(model_id, encoding, LinearModel.of(encoding.encoder, state))


def record_of(stored: Stored, fitted: LinearModel) -> dict[str, Any]:
    """`stored.model` comes without weights and columns. A wide one is kept so, since they follow from its state."""
    model, details = stored.model, None
    if documents.is_wide(fitted):
        details = compressed(json_bytes({"terms": model.terms}))
        model = model.model_copy(update={"terms": None, "notices": [*model.notices, documents.LEFT_OUT]})
    else:
        model = Model(
            **dict(model) | {"weights": documents.weights_of(fitted.encoder, fitted.table), "columns": fitted.columns()}
        )
    return {
        "id": model.id,
        "dataset_id": model.dataset_id,
        "document": model.model_dump_json().encode(),
        "details": details,
        "encoding": stored.encoding.packed(),
        "state": compressed(storage.save(replace(stored.state, start=np.empty(0), best=None))),
    }


class Models:
    """Wherever a method takes `model`, that is an id or a name."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._scorers: BoundedCache[Scorer] = BoundedCache(CACHE_BYTES)
        # What each id and name stands for. Only a process that is alone with its database can know without asking.
        self._known: dict[str, str] = {}
        self._known_lock, self._renames_begun, self._renames_ended = threading.Lock(), 0, 0

    def get(self, model: str) -> Model:
        """As a list has it."""
        with self._database.read() as connection:
            row = records.find(connection, sa.select(models.c.document), models, resolve(connection, model))
            return with_names(connection, [row.document])[0]

    def whole(self, model: Model) -> Model | dict[str, Any]:
        """For a reply."""
        if not model.notices or model.notices[-1].code != documents.LEFT_OUT.code:
            return model
        fitted = self.scorer(model.id).model
        weights = {"weights": documents.long_weights(fitted.encoder, fitted.table), "columns": fitted.columns()}
        return dict(model) | {"notices": model.notices[:-1]} | weights | self._details(model.id)

    def terms(self, model: Model) -> list[Term]:
        return model.terms or list(map(Term.model_validate, self._details(model.id).get("terms") or ()))

    def _details(self, model_id: str) -> dict[str, Any]:
        with self._database.read() as connection:
            details = records.find(connection, sa.select(models.c.details), models, model_id).details
        return dict(orjson.loads(details or b"{}"))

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
        scorer = _scorer(model_id, Encoding.model_validate_json(row.encoding), storage.load(State, row.state))
        self._scorers.put(model_id, scorer, 2**15 + 20 * len(row.encoding) + scorer.model.table.nbytes)
        return scorer

    def _checked_id(self, model: str) -> str:
        ended = self._renames_ended
        with self._database.read() as connection:
            model_id = resolve(connection, model)
        with self._known_lock:
            if len(self._known) > 10_000:
                self._known.clear()
            if not self._database.shared and self._renames_begun == ended:  # none was under way during the query
                self._known[model] = model_id
        return model_id

    @contextmanager
    def renaming(self) -> Iterator[None]:
        """Around a transaction that changes what an id or a name stands for. Until its end, nothing is known."""
        with self._known_lock:
            self._known.clear()
            self._renames_begun += 1
        try:
            yield
        finally:
            with self._known_lock:
                self._renames_ended += 1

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


def with_names(connection: sa.Connection, stored: Sequence[bytes]) -> list[Model]:
    found = {model.id: model for model in map(Model.model_validate_json, stored)}
    query = model_names.select().where(model_names.c.model_id.in_(found)).order_by(model_names.c.named_at)
    for row in connection.execute(query) if found else ():
        model = found[row.model_id]
        model.name, model.names = row.name, [*model.names, row.name]
    return list(found.values())
