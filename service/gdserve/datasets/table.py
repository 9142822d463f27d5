"""A typed table in memory: what the reader makes and the encoder takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdserve.errors import Invalid, listed, quoted, suggestion
from gdserve.schemas.reading import ColumnType

NO_LEVEL = -1
BOOLEAN_LEVELS = ("false", "true")
LARGEST_EXACT = 2**53  # beyond it, float64 skips whole numbers


@dataclass(frozen=True, slots=True)
class Column:
    """Numbers and dates (days since 1970) are float64, NaN where missing.

    A category is int32 codes into `levels`, which are sorted and all in use; NO_LEVEL where missing.
    """

    name: str
    type: ColumnType
    values: NDArray[Any]
    levels: tuple[str, ...] = ()
    unnamed: bool = False  # its cell in a header was empty, so `name` is made up

    @property
    def missing(self) -> NDArray[np.bool_]:
        absent: NDArray[np.bool_] = self.values == NO_LEVEL if self.type == "category" else np.isnan(self.values)
        return absent


@dataclass(frozen=True, slots=True)
class Table:
    columns: tuple[Column, ...]
    rows: int

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


def level_text(number: float) -> str:
    """A number as the level of a category: 2 and 2.0 are both "2"."""
    return str(int(number)) if isinstance(number, int) or _is_exactly_whole(number) else repr(float(number))


def _is_exactly_whole(number: float) -> bool:
    return number.is_integer() and abs(number) <= LARGEST_EXACT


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
        detail = f"{quoted(wanted)} could be {listed([names[position] for position in near])}. Spell it exactly."
        raise Invalid("ambiguous_column", detail, column=wanted)
    detail = f"There is no column {quoted(wanted)}.{suggestion(wanted, names)} The columns are {listed(names)}."
    raise Invalid("unknown_column", detail, column=wanted)
