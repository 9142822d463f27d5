"""A typed table in memory: what the reader makes and terms take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import TrainingError, listed, quoted, suggestion

ColumnType = Literal["number", "category", "date"]

NO_LEVEL = -1


class Fault(NamedTuple):
    """Why a column cannot be used. It stops only a fit that uses the column."""

    code: str
    content: str  # what the row holds, and what to do
    row: int | None = None

    def error(self, name: str) -> TrainingError:
        where = f"Row {self.row} of column" if self.row else "Column"
        return TrainingError(self.code, f"{where} {quoted(name)} holds {self.content}", name, self.row)


@dataclass(slots=True)  # never changed, but a frozen one takes five times as long to make
class Column:
    """Numbers and dates (days since 1970) are float64, NaN where missing.

    A category is int32 codes into `levels`, which are sorted and all in use; NO_LEVEL where missing.
    Adjacent columns of an array or a sparse matrix are one column, whose `values` have two dimensions.
    """

    name: str
    type: ColumnType
    values: Any
    levels: tuple[str, ...] = ()
    unnamed: bool = False  # its cell in a header was empty, so `name` is made up
    from_numbers: bool = False  # a category that was read as numbers
    respelt: bool = False  # Y and y, or N and n, were made one level
    unit: str | None = None  # that its cells carried, as 74 bhp does
    fault: Fault | None = None  # the cells at fault are missing

    def checked(self) -> Column:
        if self.fault:
            raise self.fault.error(self.name)
        return self

    @property
    def missing(self) -> NDArray[np.bool_]:
        if self.values.ndim > 1:
            return np.zeros(self.values.shape[0], bool)
        absent: NDArray[np.bool_] = self.values == NO_LEVEL if self.type == "category" else np.isnan(self.values)
        return absent

    def take(self, rows: Any) -> Column:
        """Or all, where `rows` is None. Some levels may then be out of use."""
        return self if rows is None else replace(self, values=self.values[rows])


@dataclass(frozen=True, slots=True)
class Table:
    columns: tuple[Column, ...]
    rows: int

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def fold_name(name: str) -> str:
    return name.strip().casefold()


def find_name(wanted: str, names: Sequence[str]) -> int:
    """The position of a column, forgiving case and surrounding spaces where only one column fits."""
    if wanted in names:
        return names.index(wanted)
    folded = fold_name(wanted)
    near = [position for position, name in enumerate(names) if fold_name(name) == folded]
    if len(near) == 1:
        return near[0]
    if near:
        message = f"{quoted(wanted)} could be {listed([names[position] for position in near])}. Spell it exactly."
        raise TrainingError("ambiguous_column", message, wanted)
    message = f"There is no column {quoted(wanted)}.{suggestion(wanted, names)} The columns are {listed(names)}."
    raise TrainingError("unknown_column", message, wanted)
