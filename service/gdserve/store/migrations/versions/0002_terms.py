"""Models are made of terms. This reads and writes plain JSON, so that no later change of the code can reach it."""

import base64
import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Document = dict[str, Any]


def upgrade() -> None:
    op.execute("ALTER TABLE jobs RENAME COLUMN turn TO run_number")
    _rewrite("models", "id", {"encoding": _encoding, "state": _state})
    _rewrite("runs", "job_id", {"encoding": _encoding, "parent": _state, "checkpoint": _checkpoint})


def _rewrite(name: str, key: str, changes: dict[str, Callable[[Document], Document]]) -> None:
    """One record at a time, since each may be large."""
    table = sa.table(name, sa.column(key), *(sa.column(column, sa.LargeBinary) for column in changes))
    connection = op.get_bind()
    for one in connection.scalars(sa.select(table.c[key])).all():
        row = connection.execute(table.select().where(table.c[key] == one)).one()._asdict()
        new = {
            column: row[column] and json.dumps(change(json.loads(row[column]))).encode()
            for column, change in changes.items()
        }
        connection.execute(table.update().where(table.c[key] == one).values(new))


def _encoding(old: Document) -> Document:
    terms = [
        {"kind": "category", "from_numbers": feature.pop("read_as") == "number", **_without(feature, "type")}
        if feature["type"] == "category"
        else {"kind": "number", **feature}
        for feature in old["features"]
    ]
    return {"terms": terms, **_without(old, "features")}


def _state(old: Document) -> Document:
    """The centres and the means now have a value for every slot, and the levels' shares are among the means."""
    number_means, means = _array(old["means"]), _array(old["shares"])
    means[: len(number_means) + 1] = *number_means, 1
    centre = np.pad(_array(old["centre"]), (0, len(means) - len(number_means)))
    notices = [dict(zip(("code", "message", "column"), notice, strict=True)) for notice in old["notices"]]
    renamed = {"approach": "newton", "descent": "textbook", "nudging": "incremental"}
    kept = {renamed.get(name, name): value for name, value in _without(old, "shares").items()}
    return kept | {"means": _text(means), "centre": _text(centre), "notices": notices}


def _checkpoint(old: Document) -> Document:
    """Of a search, the one fit that was under way starts again."""
    training = old["training"] and _state(old["training"])
    if not old["trials"]:
        return {"seconds": old["seconds"], "training": training}
    search = {"candidates": old["trials"], "fits_done": old["fits_done"], "chosen": old["chosen"]}
    return {"search": search, "seconds": old["seconds"], "training": None if old["chosen"] is None else training}


def _without(document: Document, name: str) -> Document:
    return {key: value for key, value in document.items() if key != name}


def _array(text: str) -> Any:
    return np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False)


def _text(array: Any) -> str:
    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()
