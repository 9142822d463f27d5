"""What training can say besides weights."""

from collections.abc import Sequence
from typing import NamedTuple


class Notice(NamedTuple):
    code: str
    message: str
    column: str | None = None


class TrainingError(ValueError):
    """The data or the options allow no model. `code` is stable; the message names the cause."""

    def __init__(self, code: str, message: str, column: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.column = column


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
