"""A repeated request makes nothing new. Its key is stored in the transaction that makes the record."""

from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from gdserve.errors import Invalid
from gdserve.store.database import Database
from gdserve.store.tables import idempotency_keys


@dataclass(frozen=True)
class Once:
    key: str | None = None
    fingerprint: str = ""

    def run(self, database: Database, create: Callable[[], str]) -> str:
        """The id of what `create` makes, or of what the first request with this key made."""
        if earlier := self._earlier(database):
            return earlier
        try:
            return create()
        except sa.exc.IntegrityError:
            if earlier := self._earlier(database):  # a twin of this request was quicker
                return earlier
            raise

    def record(self, connection: sa.Connection, **owner: str) -> None:
        if self.key:
            connection.execute(idempotency_keys.insert(), {"key": self.key, "fingerprint": self.fingerprint, **owner})

    def _earlier(self, database: Database) -> str | None:
        if not self.key:
            return None
        with database.read() as connection:
            row = connection.execute(idempotency_keys.select().where(idempotency_keys.c.key == self.key)).first()
        if row and row.fingerprint != self.fingerprint:
            raise Invalid("idempotency_key_reused", "This Idempotency-Key came with another request. Use a new key.")
        return (row.job_id or row.dataset_id) if row else None
