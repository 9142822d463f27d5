"""Text that can be read in two ways: 1,234 by its decimal mark, 01/02/2024 by its order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdcore.tables.table import Column, ColumnType
from gdserve.reading.arrays import mapped
from gdserve.reading.dates import parse_date
from gdserve.reading.numbers import parse_number, unit_of
from gdserve.reading.request import Request


@dataclass(frozen=True)
class Spelling:
    type: ColumnType
    parse: Callable[[str], tuple[float, float]]  # one value for each of `ways`
    option: str  # the field of ReadOptions and Reading that holds the way
    ways: tuple[Any, Any]
    advice: str


NUMBER = Spelling("number", parse_number, "decimal", (".", ","), "Set `decimal` to the decimal mark: '.' or ','.")
DATE = Spelling(
    "date",
    parse_date,
    "day_first",
    (True, False),
    "Set `day_first` to true (day/month) or false (month/day).",
)
SPELLINGS = {"number": NUMBER, "date": DATE}


class Parsed:
    """Texts, each read in both ways of a spelling."""

    def __init__(self, spelling: Spelling, texts: Sequence[str]) -> None:
        self.spelling = spelling
        self.texts = texts
        pairs = np.fromiter(map(spelling.parse, texts), np.dtype((np.float64, 2)), len(texts))
        self._values: dict[Any, NDArray[np.float64]] = dict(zip(spelling.ways, pairs.T, strict=True))
        first, second = ~np.isnan(pairs.T)
        self.fits: NDArray[np.bool_] = first | second
        self.ambiguous: NDArray[np.bool_] = first & second & (pairs[:, 0] != pairs[:, 1])
        lead = np.count_nonzero(first) - np.count_nonzero(second)
        self.mostly_ambiguous = np.count_nonzero(self.ambiguous) > np.count_nonzero(first != second)
        # The way that the texts themselves show, by fitting it alone.
        self.shown = spelling.ways[int(lead < 0)] if (first != second).any() else None

    def values(self, way: Any) -> NDArray[np.float64]:
        return self._values[self.spelling.ways[0] if way is None else way]

    def cells(self, column: Column, way: Any, out: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        room = np.empty(len(column.values)) if out is None else out
        return mapped(np.append(self.values(way), np.nan).take, column.values, room)


def agreed_way(ways: Sequence[Any]) -> Any:
    """The way that all columns which show one agree on, or None."""
    shown = set(ways) - {None}
    return shown.pop() if len(shown) == 1 else None


def presumed_way(spelling: Spelling, example: str, request: Request) -> Any:
    """How to read a text when nothing in its file shows the way. None where that would be a guess."""
    trained = request.trained(spelling.option)
    if spelling is DATE:
        return True if trained is None and "." in example[:3] else trained
    delimiter = request.found.get("delimiter")
    if delimiter == "," and request.trained("delimiter") != ",":
        return "."
    if trained and (trained in example or request.trained("thousands")):
        return trained
    by_habit = delimiter == "," or unit_of(example) in ("$", "£", "¥") or ("," not in example and delimiter != ";")
    return "." if by_habit else None
