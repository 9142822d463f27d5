"""What training can say besides weights."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel, Field


class Notice(BaseModel, frozen=True):
    """Something that the caller should know about a result, or the reason that there is none."""

    code: str = Field(description="Stable, for programs.")
    message: str = Field(description="The cause and what to do, for people.")
    column: str | None = Field(None, description="The column that is meant, where there is one.")


class TrainingError(ValueError):
    """The data or the options allow no model. `code` is stable; the message names the cause."""

    def __init__(self, code: str, message: str, column: str | None = None, row: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.column = column
        self.row = row  # from 1

    def __reduce__(self) -> tuple[Any, ...]:  # so that it can come back from another process
        return type(self).__new__, (type(self), *self.args), vars(self)

    def within(self, context: str, advice: str = "") -> "TrainingError":
        return TrainingError(self.code, f"{context}: {self}{advice}", self.column, self.row)


class Diverged(TrainingError):
    def __init__(self, message: str, learning_rate: float) -> None:
        super().__init__("diverged", message)
        self.learning_rate = learning_rate  # one that works


def quoted(text: object, longest: int = 60) -> str:
    """Users' text as it appears in a message: on one line, and cut short."""
    whole = str(text)
    return repr(whole if len(whole) <= longest else whole[:longest] + "…")


def listed(names: Sequence[object], most: int = 30) -> str:
    shown = ", ".join(quoted(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing where none is near."""
    nearest = difflib.get_close_matches(name[:200], list(known), n=1)
    return f" Did you mean {quoted(nearest[0])}?" if nearest else ""
