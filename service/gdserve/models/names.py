"""Names that point at models, and the models that each has pointed at."""

import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from gdcore.errors import quoted
from gdserve import limits
from gdserve.errors import Conflict
from gdserve.models.registry import Models, resolve
from gdserve.schemas.names import Holder, Name, NamePage
from gdserve.store import records
from gdserve.store.database import Database
from gdserve.store.tables import model_names, models, name_history


class Names:
    def __init__(self, database: Database, registry: Models) -> None:
        self._database, self._models = database, registry

    def get(self, name: str) -> Name:
        with self._database.read() as connection:
            return _documents(connection, [_find(connection, name)])[0]

    def page(self, limit: int, after: str | None) -> NamePage:
        query = model_names.select().order_by(model_names.c.name).limit(limit + 1)
        with self._database.read() as connection:
            rows = connection.execute(query.where(model_names.c.name > after) if after else query).all()
            return NamePage(items=_documents(connection, rows[:limit]), has_more=len(rows) > limit)

    def point(self, name: str | None, model: str) -> str:
        """Without a name, the model loses all that it has."""
        with self._models.renaming(), self._database.write() as connection:
            model_id = resolve(connection, model)
            records.find(connection, sa.select(models.c.id).with_for_update(read=True), models, model_id)
            if name is None:
                connection.execute(model_names.delete().where(model_names.c.model_id == model_id))
            else:
                point_name(connection, name, model_id)
        return model_id

    def roll_back(self, name: str) -> None:
        """Each call goes further back, and never to a model that an earlier one left."""
        history = name_history.c
        with self._models.renaming(), self._database.write() as connection:
            left = name_history.update().where(
                history.name == name, history.model_id == _find(connection, name).model_id
            )
            connection.execute(left, {"rolled_back": True})
            earlier = sa.select(models.c.id).join(name_history, history.model_id == models.c.id)
            earlier = earlier.where(history.name == name, ~history.rolled_back).order_by(history.number.desc())
            if not (model_id := connection.scalar(earlier.limit(1).with_for_update(read=True))):
                raise Conflict("no_earlier_model", "The name has no earlier model that is still stored.")
            point_name(connection, name, model_id)

    def rename(self, name: str, new: str) -> None:
        with self._models.renaming(), self._database.write() as connection:
            row = _find(connection, name)
            if new == name:
                return
            if not connection.execute(
                _insert(connection)
                .values(row._asdict() | {"name": new})
                .on_conflict_do_nothing()
                .returning(model_names.c.name)
            ).first():
                raise Conflict("name_in_use", f"The name {quoted(new)} is in use. Delete it first, or take another.")
            connection.execute(name_history.update().where(name_history.c.name == name).values(name=new))
            connection.execute(model_names.delete().where(model_names.c.name == name))

    def delete(self, name: str) -> None:
        with self._models.renaming(), self._database.write_even_if_full() as connection:
            connection.execute(model_names.delete().where(model_names.c.name == _find(connection, name).name))


def holder_of(connection: sa.Connection, name: str) -> str | None:
    """Within a transaction, the name stays put until its end."""
    query = sa.select(model_names.c.model_id).where(model_names.c.name == name).with_for_update()
    holder: str | None = connection.scalar(query)
    if holder is None and connection.dialect.name == "postgresql":  # a new name has no row to lock
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(name))))
        holder = connection.scalar(query)
    return holder


def point_name(connection: sa.Connection, name: str, model_id: str) -> None:
    insert, history = _insert(connection), name_history.c
    values = {"model_id": model_id, "named_at": (now := time.time())}
    connection.execute(insert.values(name=name, **values).on_conflict_do_update(index_elements=["name"], set_=values))
    last = connection.execute(
        name_history.select().where(history.name == name).order_by(history.number.desc()).limit(1)
    ).first()
    if not last or last.model_id != model_id:
        entry = {"number": (number := last.number + 1 if last else 0), "since": now, "rolled_back": False}
        connection.execute(name_history.insert(), {"name": name, "model_id": model_id, **entry})
        connection.execute(
            name_history.delete().where(history.name == name, history.number <= number - limits.NAME_HISTORY)
        )


def _insert(connection: sa.Connection) -> Any:
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(model_names)


def _find(connection: sa.Connection, name: str) -> sa.Row[Any]:
    query = model_names.select().where(model_names.c.name == name).with_for_update()
    if not name.isprintable() or not (row := connection.execute(query).first()):
        raise records.not_found("name", name)
    return row


def _documents(connection: sa.Connection, rows: Sequence[sa.Row[Any]]) -> list[Name]:
    found = {row.name: Name(name=row.name, model_id=row.model_id, history=[]) for row in rows}
    query = name_history.select().where(name_history.c.name.in_(found)).order_by(name_history.c.number.desc())
    for entry in connection.execute(query):
        found[entry.name].history.append(Holder(**entry._asdict()))
    return list(found.values())
