"""Every refusal that the service makes. The API turns each into an RFC 9457 problem."""

import difflib
from collections.abc import Iterable

from gdcore.errors import listed as listed
from gdcore.errors import quoted as quoted


class Problem(Exception):
    """`code` is stable, for programs. `detail` names the cause and what to do, for people."""

    status = 500

    def __init__(self, code: str, detail: str, **members: str | int | float) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.members = members


class Malformed(Problem):
    status = 400


class Unauthorized(Problem):
    status = 401


class Forbidden(Problem):
    status = 403


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class Invalid(Problem):
    status = 422


class Busy(Problem):
    status = 429


class Unavailable(Problem):
    status = 503


class StorageFull(Problem):
    status = 507


class CannotStart(Exception):
    """The process refuses to run, for a reason that its operator can mend."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing where none is near."""
    nearest = difflib.get_close_matches(name[:200], list(known), n=1)
    return f" Did you mean {quoted(nearest[0])}?" if nearest else ""
