"""Every refusal that the service makes. The API turns each into an RFC 9457 problem."""

from gdcore.errors import Diverged, TrainingError


class Problem(Exception):
    """`code` is stable, for programs. `detail` names the cause and what to do, for people."""

    status = 500

    def __init__(self, code: str, detail: str, **members: str | int | float | list[str]) -> None:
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

    @classmethod
    def of(cls, error: TrainingError) -> Invalid:
        rate = error.learning_rate if isinstance(error, Diverged) else None
        members = {"column": error.column, "row": error.row, "learning_rate": rate}
        return cls(error.code, str(error), **{name: value for name, value in members.items() if value is not None})


class Busy(Problem):
    status = 429


class Unavailable(Problem):
    status = 503


def stopping() -> Unavailable:
    return Unavailable("stopping", "The server is stopping. Send the request again.")


class StorageFull(Problem):
    status = 507


class CannotStart(Exception):
    """The process refuses to run, for a reason that its operator can mend."""
