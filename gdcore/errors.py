"""What training can say besides weights."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from pydantic import BaseModel, Field


class Notice(BaseModel, frozen=True):
    """Something that the caller should know about a result, or the reason that there is none."""

    code: str = Field(description="Stable, for programs.")
    message: str = Field(description="The cause and what to do, for people.")
    column: str | None = Field(None, description="The column that is meant, or the first of several.")
    columns: list[str] = Field(default_factory=list, description="All the columns that are meant.")


def grouped(notices: Iterable[Notice]) -> list[Notice]:
    """Those of one code about several columns as one, which tells of the first, or of up to three."""
    groups: dict[tuple[str, str | None], dict[str, Notice]] = {}
    for notice in notices:
        groups.setdefault((notice.code, notice.message if notice.column is None else None), {})[notice.message] = notice
    return [_merged(list(group.values())) for group in groups.values()]


def _merged(group: list[Notice]) -> Notice:
    if len(group) == 1 and (group[0].columns or group[0].column is None):
        return group[0]
    names = [one.columns or ([] if one.column is None else [one.column]) for one in group]
    message = " ".join(one.message for one in group)
    if len(group) > 3:
        message = f"{group[0].message} The like holds for {listed([*chain(*names[1:])], 10)}."
    return group[0].model_copy(update={"message": message, "columns": [*dict.fromkeys(chain(*names))]})


class TrainingError(ValueError):
    """The data or the options allow no model. `code` is stable; the message names the cause."""

    def __init__(self, code: str, message: str, column: str | None = None, row: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.column = column
        self.row = row  # from 1

    def __reduce__(self) -> tuple[Any, ...]:  # so that it can come back from another process
        return type(self).__new__, (type(self), *self.args), vars(self)

    def within(self, context: str, advice: str = "") -> TrainingError:
        return TrainingError(self.code, f"{context}: {self}{advice}", self.column, self.row)


class RowError(TrainingError):
    """A fault in one row, which may have to be named again as a row of a larger table."""

    def __init__(self, code: str, row: int, cause: str, column: str) -> None:
        super().__init__(code, f"Row {row} {cause}", column, row)
        self.place, self.cause = row - 1, cause


@contextmanager
def among_rows(positions: Any) -> Iterator[None]:
    """For work on these rows of a table, or on all where they are None."""
    try:
        yield
    except RowError as error:
        row = error.place + 1 if positions is None else int(positions[error.place]) + 1
        raise RowError(error.code, row, error.cause, str(error.column)) from None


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
    """A sentence that offers the known name of which `name` is a slip of spelling, or nothing."""
    meant = [(slips, other) for other in known if (slips := _slips(name, other)) is not None]
    return f" Did you mean {quoted(min(meant)[1])}?" if meant else ""


def _slips(name: str, other: str) -> int | None:
    """The typing errors between two names, apart from case and separators. None where they are different names."""
    one, two = (re.sub(r"[\s_.-]", "", text[:200].casefold()) for text in (name, other))
    if re.findall(r"\d+", one) != re.findall(r"\d+", two):  # l1 is not l2, nor sales_2023 sales_2024
        return None
    longest = max(len(one), len(two))
    most = (longest >= 4) + (longest >= 12)
    return next((edits for edits in range(most + 1) if _within_edits(one, two, edits)), None)


def _within_edits(one: str, two: str, edits: int) -> bool:
    """An edit drops, adds or changes a character, or swaps two neighbours."""
    if not edits or abs(len(one) - len(two)) > edits:
        return one == two
    while one and two and one[0] == two[0]:
        one, two = one[1:], two[1:]
    rests = [(one[1:], two), (one, two[1:]), (one[1:], two[1:])] + [(one[2:], two[2:])] * (one[:2] == two[:2][::-1])
    return any(_within_edits(*rest, edits - 1) for rest in rests)
