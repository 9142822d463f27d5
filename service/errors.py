"""Every refusal that the service makes. The API turns each into an RFC 9457 problem."""

import difflib
from collections.abc import Iterable, Sequence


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


class NotFound(Problem):
    status = 404


class Conflict(Problem):
    status = 409


class TooLarge(Problem):
    status = 413


class Invalid(Problem):
    status = 422


def quoted(text: object, longest: int = 60) -> str:
    """Users' text as it appears in a message: on one line, and cut short."""
    whole = str(text)
    return repr(whole if len(whole) <= longest else whole[:longest] + "…")


def listed(names: Sequence[object], most: int = 30) -> str:
    shown = ", ".join(quoted(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing where none is near."""
    nearest = difflib.get_close_matches(name[:200], list(known), n=1)
    return f" Did you mean {quoted(nearest[0])}?" if nearest else ""
