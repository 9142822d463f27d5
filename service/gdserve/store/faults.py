"""Failures of the disk, the database and the object store, as problems that a caller can act on."""

import errno

import sqlalchemy as sa
from obstore.exceptions import BaseError as ObjectStoreError

from gdcore.errors import TrainingError
from gdserve import telemetry
from gdserve.errors import Invalid, Problem, StorageFull, Unavailable

_FULL = ("No space left on device", "disk is full", "Disk quota exceeded", "File too large")


def as_problem(error: BaseException) -> Problem | None:
    """None for a fault of this program."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, TrainingError):
        return Invalid.of(error)
    if isinstance(error, MemoryError):
        return Problem("out_of_memory", "The server ran out of memory. Lower its MEMORY_BYTES or WORKERS.")
    if not isinstance(error, OSError | ObjectStoreError | sa.exc.DBAPIError | sa.exc.TimeoutError):
        return None
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or any(sign in str(error) for sign in _FULL):
        return StorageFull("storage_full", "The server's disk is full. Delete datasets or free space, then try again.")
    if isinstance(error, sa.exc.DBAPIError | sa.exc.TimeoutError):
        passing = isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError) or error.connection_invalidated
        if not passing:
            return None
        telemetry.log_cause("database", getattr(error, "orig", None) or error)
        return Unavailable("database_unavailable", "The database does not answer. Try again.")
    if isinstance(error, FileNotFoundError):
        return Problem("data_missing", "A file of this dataset is missing from the server's storage.")
    telemetry.log_cause("storage", error)
    return Unavailable("storage_unavailable", "The storage does not answer. Try again.")
