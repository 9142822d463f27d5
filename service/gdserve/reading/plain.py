"""The quick way for a column of text: a library parses it, where that gives what the careful way would."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse, tee
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gdcore.tables.arrow import floats, to_mask
from gdcore.tables.markers import is_gap
from gdcore.tables.table import Column, ColumnType
from gdcore.tables.text import LARGEST_EXACT, are_codes, trimmed
from gdserve.reading.cells import MOST_WORDS, Blemished, any_beyond, from_strings
from gdserve.reading.dates import ISO_MOMENT, iso_days
from gdserve.reading.numbers import NEITHER, parse_number, unit_of
from gdserve.reading.request import Request
from gdserve.reading.spelling import DATE, NUMBER, Parsed, Spelling, agreed_way, presumed_way

Samples = Mapping[str, Sequence[str]]  # the first cells of columns, by name

# With this for a decimal mark, Arrow refuses any number that has one.
_NO_MARK = "\x01"
_NUMBER = r"[-+]?(?:\d+(?:{0}\d*)?|{0}\d+)(?:[eE][-+]?\d+)?"
_PLAIN = re.compile(_NUMBER.format("[.,]"), re.ASCII)
_MAY_GROUP_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
LARGE_BYTES = 2**24  # in a smaller file, importing pandas would take longer than it saves on dates


class PlainValues:
    """The columns whose first cells are plain numbers, with their decimal mark, or dates with times."""

    def __init__(self, samples: Samples, types: dict[str, ColumnType], request: Request, size: int = 0) -> None:
        self._listed = {text for text in map(trimmed, request.missing_values) if parse_number(text) is NEITHER}
        self._fixed = types
        # Arrow builds a table of these for every column, so it gets few. Any other takes a slower way.
        self.gaps = {"", "NA", "NaN", "nan", "NULL", "null", "?", *self._listed}
        numbers = self._matching(_PLAIN, "number", samples)
        shown = {_shown_mark(cells) for name, cells in numbers.items() if request.needs(name)}
        request.found["decimal"] = agreed_way(list(shown))
        self.mark = request.options.decimal or _mark_without_option(shown, request)
        self._checks_ambiguous = bool(request.expected) and not request.options.decimal
        marks = set(".,") - {self.mark}
        self.numbers = {
            name: cells
            for name, cells in numbers.items()
            if marks.isdisjoint("".join(cells)) and (name in types or not are_codes(cells))
        }
        self._dates = self._matching(ISO_MOMENT, "date", samples) if size > LARGE_BYTES else {}
        # The fewest digits, in the columns that may yet turn out to hold postcodes or long ids.
        self._digits = {
            name: min(map(len, cells))
            for name, cells in self.numbers.items()
            if name not in types and self.mark not in "".join(cells)
        }

    def _matching(self, form: re.Pattern[str], kind: str, samples: Samples) -> dict[str, list[str]]:
        """The cells that are not missing, of the columns in which all those have that form."""
        found = {}
        for name, cells in samples.items():
            others, checked = tee(filterfalse(form.fullmatch, cells))
            if self._fixed.get(name, kind) == kind and all(map(self._is_gap, checked)):
                self.gaps |= (gaps := set(others))
                found[name] = list(filterfalse(gaps.__contains__, cells))
        return {name: cells for name, cells in found.items() if cells}

    def _is_gap(self, text: str) -> bool:
        return is_gap(text) or text in self._listed

    def may_be_codes(self, column: Column) -> bool:
        """Whether parsing may have lost a leading zero or a last digit, further down than the sample."""
        if (digits := self._digits.get(column.name)) is None:
            return False
        values = column.values
        return any_beyond(values, LARGEST_EXACT) or (3 <= digits < 20 and bool((values < 10 ** (digits - 1)).any()))

    def column(self, name: str, strings: Any) -> Column | None:
        """Arrow strings as values, or None where they need the careful way."""
        if name in self.numbers:
            return self._numbers(name, pc.ascii_trim_whitespace(strings))
        if name in self._dates:
            plain = pc.match_substring_regex(strings, f"^{ISO_MOMENT.pattern}$")
            return self._completed(name, DATE, _spread(iso_days(strings.filter(plain)), plain), strings)
        return None

    def _numbers(self, name: str, strings: Any) -> Column | None:
        if name in self._digits and pc.any(pc.match_substring_regex(strings, r"^(?:0\d\d+|-?\d{16,})$")).as_py():
            return None
        if self.mark == ".":
            with suppress(pa.ArrowInvalid):
                return Column(name, "number", floats(strings))
        plain = pc.match_substring_regex(strings, f"^{_NUMBER.format(f'[{self.mark}]')}$")
        chosen = strings.filter(plain)
        values = floats(chosen if self.mark == "." else pc.replace_substring(chosen, self.mark, "."))
        return self._completed(name, NUMBER, _spread(values, plain), strings)

    def _completed(self, name: str, spelling: Spelling, values: NDArray[np.float64], strings: Any) -> Column | None:
        """Reads the cells that are still NaN, unless they could change how the others are read."""
        if not len(rows := np.flatnonzero(np.isnan(values))):
            return Column(name, spelling.type, values)
        rest = from_strings(
            name, strings.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))
        )
        parsed = Parsed(spelling, rest.levels)
        way = self.mark if spelling is NUMBER and self.mark != _NO_MARK else None
        is_word = np.append(~parsed.fits, False)
        is_word[:-1] &= np.array([not self._is_gap(text) for text in rest.levels], bool)
        worded = np.flatnonzero(is_word[rest.values])
        if (
            len(worded) > MOST_WORDS
            or not _is_settled(parsed, way)
            or (self._checks_ambiguous and parsed.ambiguous.any())
        ):
            return None
        values[rows] = parsed.cells(rest, way)
        words = {int(rows[at]): rest.levels[rest.values[at]] for at in worded}
        return Blemished(name, spelling.type, values, words=words) if words else Column(name, spelling.type, values)


def _is_settled(parsed: Parsed, way: str | None) -> bool:
    """Whether all the values are written in that way, or in one that needs none, and on the scale of plain ones."""
    pairs = zip(parsed.texts, parsed.fits.tolist(), parsed.values(way).tolist(), strict=True)
    written = {text: value for text, fits, value in pairs if fits}
    units = set(map(unit_of, written)) - {""}
    needs_way = way is None and (parsed.shown is not None or parsed.ambiguous.any())
    return not (needs_way or "%" in units or len(units) > 1 or any(map(math.isnan, written.values())))


def _spread(values: NDArray[np.float64], chosen: Any) -> NDArray[np.float64]:
    spread = np.full(len(chosen), np.nan)
    spread[to_mask(chosen)] = values
    return spread


def _shown_mark(cells: list[str]) -> str | None:
    marked = (cell for cell in cells if ("." in cell or "," in cell) and not _MAY_GROUP_THOUSANDS.fullmatch(cell))
    return next(("." if "." in cell else "," for cell in marked), None)


def _mark_without_option(shown: set[str | None], request: Request) -> str:
    """A mark that a model would not presume in a row alone is left to the careful way."""
    mark: str = request.found["decimal"] or _mark_by_habit(shown, request)
    presumed = presumed_way(NUMBER, f"1{mark}234", request) if request.expected else None
    return mark if presumed in (None, mark) or request.has_other_delimiter else _NO_MARK


def _mark_by_habit(shown: set[str | None], request: Request) -> str:
    between_commas = request.found.get("delimiter") == "," and "," not in (*shown, request.trained("decimal"))
    return "." if between_commas else _NO_MARK
