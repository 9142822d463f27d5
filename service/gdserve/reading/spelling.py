"""Text that can be read in two ways: 1,234 by its decimal mark, 01/02/2024 by its order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdcore.tables.table import ColumnType
from gdserve.memory import looked_up
from gdserve.reading.cells import Cells
from gdserve.reading.dates import parse_date
from gdserve.reading.numbers import parse_number, sign_of
from gdserve.reading.request import Request
from gdserve.reading.units import parse_quantity


@dataclass(frozen=True)
class Spelling:
    type: ColumnType
    parse: Callable[[str], tuple[float, float]]  # one value for each of `ways`
    option: str  # the field of ReadOptions and Reading that holds the way
    ways: tuple[Any, Any]
    advice: str
    unit: str | None = None


NUMBER = Spelling("number", parse_number, "decimal", (".", ","), "Set `decimal` to the decimal mark: '.' or ','.")
DATE = Spelling("date", parse_date, "day_first", (True, False), "Set `day_first` to true (day/month) or false.")
SPELLINGS = {"number": NUMBER, "date": DATE}


def spelling_of(kind: ColumnType, unit: str | None = None, last_year: int | None = None) -> Spelling:
    if kind == "date":
        return replace(DATE, parse=partial(parse_date, last_year=last_year)) if last_year else DATE
    return replace(NUMBER, parse=partial(parse_quantity, unit=unit), unit=unit) if unit else NUMBER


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

    def all_values(self, cells: Cells, way: Any, out: Any = None) -> Any:
        """Of the cells whose texts these are."""
        if cells.codes is None:
            return cells.values
        out = looked_up(
            np.append(self.values(way), np.nan), cells.codes, np.empty(len(cells.codes)) if out is None else out
        )
        return out if cells.values is None else np.fmax(out, cells.values, out=out)


def agreed_way(ways: Sequence[Any]) -> Any:
    """The way that all columns which show one agree on, or None."""
    shown = set(ways) - {None}
    return shown.pop() if len(shown) == 1 else None


def presumed_way(spelling: Spelling, example: str, request: Request) -> Any:
    """How to read a text when nothing in its file shows the way. None where that would be a guess."""
    trained = request.trained(spelling.option)
    if spelling.type == "date":
        return True if trained is None and "." in example[:3] else trained
    delimiter = request.found.get("delimiter")
    if delimiter == "," and request.trained("delimiter") != ",":
        return "."
    if trained and (trained in example or request.trained("thousands")):
        return trained
    by_habit = delimiter == "," or sign_of(example) in ("$", "£", "¥") or ("," not in example and delimiter != ";")
    return "." if by_habit else None
