"""The quick way for a CSV column: Arrow parses it, where that gives what the careful way would."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.datasets.reading.cells import any_beyond
from service.datasets.reading.markers import USUAL_GAPS, is_gap
from service.datasets.reading.numbers import are_codes
from service.datasets.reading.request import Request
from service.datasets.reading.spelling import agreed_way
from service.datasets.table import LARGEST_EXACT, Column
from service.schemas.reading import ColumnType

# With this for a decimal mark, Arrow refuses any number that has one.
_NO_MARK = "\x01"
_PLAIN = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_MAY_GROUP_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_LONGEST = 400


class PlainNumbers:
    """The columns whose first cells are plain numbers, and their decimal mark."""

    def __init__(self, samples: Mapping[str, Sequence[str]], types: dict[str, ColumnType], request: Request) -> None:
        numbers = {
            name: _plain_cells(cells) for name, cells in samples.items() if types.get(name, "number") == "number"
        }
        shown = {_shown_mark(cells) for name, cells in numbers.items() if request.needs(name)}
        request.found["decimal"] = agreed_way(list(shown))
        self.mark = request.options.decimal or request.found["decimal"] or _mark_by_habit(shown, request)
        marks = set(".,") - {self.mark}
        self._fixed = types
        self._narrowest = {
            name: min(map(len, cells))
            for name, cells in numbers.items()
            if cells and marks.isdisjoint("".join(cells)) and (name in types or not are_codes(cells))
        }
        self._examined: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._narrowest

    def may_be_codes(self, column: Column) -> bool:
        """Whether parsing may have lost a leading zero or a last digit, further down than the sample."""
        if column.type != "number" or column.name in self._fixed or column.name in self._examined:
            return False
        values, digits = column.values, self._narrowest[column.name]
        if (np.floor(values[:64]) < values[:64]).any():  # fractions
            return False
        return any_beyond(values, LARGEST_EXACT) or (3 <= digits < 20 and bool((values < 10 ** (digits - 1)).any()))

    def cast(self, name: str, strings: Any) -> Any:
        """Arrow strings as numbers, or None where they need the careful way."""
        if name not in self:
            return None
        self._examined.add(name)
        strings = pc.ascii_trim_whitespace(strings)
        strings = pc.if_else(pc.is_in(strings, pa.array(USUAL_GAPS)), None, strings)
        if self.mark != ".":
            if _any_match(strings, r"\."):
                return None
            strings = pc.replace_substring(strings, self.mark, ".")
        if (
            name not in self._fixed
            and not _any_match(strings[:64], r"\.")
            and _any_match(strings, r"^0\d\d+$|^-?\d{16,}$")
        ):
            return None
        try:
            return strings.cast(pa.float64())
        except pa.ArrowInvalid:
            return None


def _plain_cells(cells: Sequence[str]) -> list[str]:
    """The cells that are not missing, if all of them are plain numbers."""
    others = [cell for cell in cells if len(cell) > _LONGEST or not _PLAIN.fullmatch(cell)]
    return [cell for cell in cells if cell not in others] if all(map(is_gap, others)) else []


def _shown_mark(cells: list[str]) -> str | None:
    marked = (cell for cell in cells if ("." in cell or "," in cell) and not _MAY_GROUP_THOUSANDS.fullmatch(cell))
    return next(("." if "." in cell else "," for cell in marked), None)


def _mark_by_habit(shown: set[str | None], request: Request) -> str:
    between_commas = request.found["delimiter"] == "," and "," not in (*shown, request.trained("decimal"))
    return "." if between_commas else _NO_MARK


def _any_match(strings: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(strings, pattern)).as_py())
