"""What all kinds of record share: ids, look-ups and pages."""

import re
import secrets
import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from gdcore.errors import quoted
from gdserve.errors import Invalid, NotFound

_ID = re.compile(r"[a-z]+_[0-9a-f]{24}")


def new_id(prefix: str) -> str:
    """Ids sort by the time of their making."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


def first_id_after(prefix: str, seconds: float) -> str:
    """All ids that were made before that time sort before it."""
    return f"{prefix}_{max(0, int(seconds * 1e6)):014x}"


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def not_found(kind: str, wanted: str) -> NotFound:
    return NotFound(f"{kind}_not_found", f"There is no {kind} {quoted(wanted)}. GET /v1/{kind}s lists them.")


def find(connection: sa.Connection, query: sa.Select[Any], table: sa.Table, wanted: str) -> sa.Row[Any]:
    row = connection.execute(query.where(table.c.id == wanted)).first() if is_id(wanted) else None
    if row is None:
        raise not_found(table.name.removesuffix("s"), wanted)
    return row


def page(
    connection: sa.Connection, query: sa.Select[Any], table: sa.Table, limit: int, after: str | None
) -> tuple[Sequence[sa.Row[Any]], bool]:
    """Newest first. `after` still works once its record is deleted."""
    if after is not None:
        if not is_id(after):
            raise Invalid("invalid_option", f"after is {quoted(after)}. Give the id of the last item of a page.")
        query = query.where(table.c.id < after)
    rows = connection.execute(query.order_by(table.c.id.desc()).limit(limit + 1)).all()
    return rows[:limit], len(rows) > limit
