"""Arrow parses the cells that are plain numbers or ISO moments. Only the others are looked at one by one."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import filterfalse
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gdcore.tables.arrow import MICROSECONDS_A_DAY, floats, to_mask
from gdcore.tables.markers import is_gap
from gdcore.tables.table import NO_LEVEL, ColumnType
from gdcore.tables.text import LARGEST_EXACT, are_codes, trimmed
from gdserve.reading.cells import AS_SENT, AsSent, Cells, any_beyond, from_strings
from gdserve.reading.numbers import NEITHER, parse_number
from gdserve.reading.request import Request
from gdserve.reading.spelling import NUMBER, agreed_way, presumed_way

NO_MARK = "\x01"  # with this for a decimal mark, only whole numbers are plain
_NUMBER = r"[-+]?(?:\d+(?:{0}\d*)?|{0}\d+)(?:[eE][-+]?\d+)?"
_PLAIN = re.compile(_NUMBER.format("[.,]"), re.ASCII)
_MAY_GROUP_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_MOMENT = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::[0-5]\d(?:\.\d{1,6})?)?"
_ZONE = r"(?:Z|[-+]\d\d:\d\d)"
_ISO = re.compile(f"{_MOMENT}{_ZONE}?")
_FEW_MOMENTS = 300  # are parsed sooner than Arrow has compiled its pattern
_CODE = r"^(?:0\d\d+|-?\d{16,})$"


class Plain:
    """It goes by `heads`, the first cells of each column."""

    def __init__(
        self, heads: Mapping[str, Sequence[str]], types: Mapping[str, ColumnType | AsSent | None], request: Request
    ) -> None:
        listed = {text for text in map(trimmed, request.missing_values) if parse_number(text) is NEITHER}
        # Arrow builds a table of these for every column, so it gets few. Any other becomes a text.
        self.gaps = {"", "NA", "NaN", "nan", "NULL", "null", "?", *listed}
        numbers, self._moments, self._types = {}, {}, dict(types)
        for name, head in heads.items():
            others = set(filterfalse(_PLAIN.fullmatch, head))
            gaps = others & listed | set(filter(is_gap, others))
            if not (cells := list(filterfalse(gaps.__contains__, head))):
                continue
            if others == gaps and types[name] in (None, "number"):
                numbers[name] = cells
                self.gaps |= gaps
            elif types[name] in (None, "date") and all(map(_ISO.fullmatch, cells)):
                self._moments[name] = "" if re.fullmatch(_MOMENT, cells[0]) else _ZONE
        shown = {_shown_mark(cells) for name, cells in numbers.items() if request.needs(name)}
        request.found.setdefault("decimal", agreed_way(list(shown)))
        self.mark = request.options.decimal or _mark(shown, request)
        marks = set(".,") - {self.mark}
        self.numbers = {
            name: cells
            for name, cells in numbers.items()
            if marks.isdisjoint("".join(cells)) and (types[name] or not are_codes(cells))
        }
        # The fewest digits, in the columns that may yet turn out to hold postcodes or long ids.
        whole = (name for name, cells in self.numbers.items() if not types[name] and self.mark not in "".join(cells))
        self._digits = {name: min(map(len, numbers[name])) for name in whole}

    def may_be_codes(self, name: str, values: Any) -> bool:
        """Whether parsing may have lost a leading zero or a last digit."""
        digits = self._digits.get(name, 0)
        return bool(
            digits and (any_beyond(values, LARGEST_EXACT) or (2 < digits < 20 and (values < 10 ** (digits - 1)).any()))
        )

    def parses(self, name: str) -> bool:
        return name in self.numbers or name in self._moments

    def cells(self, name: str, strings: Any) -> Cells:
        with suppress(pa.ArrowInvalid):  # such as the 30th of February
            if name in self.numbers:
                return self._numbers(name, pc.ascii_trim_whitespace(strings))
            if (zone := self._moments.get(name)) is not None and len(strings) > _FEW_MOMENTS:
                plain = pc.match_substring_regex(strings, f"^{_MOMENT}{zone}$")
                moments = strings.filter(plain).cast(pa.timestamp("us", "UTC" if zone else None)).cast(pa.int64())
                return _beside_texts(floats(moments) / MICROSECONDS_A_DAY, plain, strings)._replace(type="date")
        return Cells(sent=strings) if self._types[name] == AS_SENT else from_strings(strings)

    def _numbers(self, name: str, strings: Any) -> Cells:
        codes = pc.match_substring_regex(strings, _CODE) if name in self._digits else None
        if self.mark == "." and not (codes and codes.true_count):
            with suppress(pa.ArrowInvalid):
                return Cells(floats(strings), mark=".")
        plain = pc.match_substring_regex(strings, f"^{_NUMBER.format(f'[{self.mark}]')}$")
        plain = pc.and_not(plain, codes) if codes else plain
        values = floats(pc.replace_substring(strings.filter(plain), self.mark, "."))
        return _beside_texts(values, plain, strings)._replace(mark=self.mark)


def _beside_texts(values: Any, plain: Any, strings: Any) -> Cells:
    """`values` are those of the `plain` strings."""
    if len(values) == len(strings):
        return Cells(values)
    rest, is_plain = from_strings(strings.filter(pc.invert(plain))), to_mask(plain)
    cells = Cells(np.full(len(strings), np.nan), codes=np.full(len(strings), NO_LEVEL, np.int32), texts=rest.texts)
    cells.values[is_plain], cells.codes[~is_plain] = values, rest.codes
    return cells if rest.texts else Cells(cells.values)


def _shown_mark(cells: list[str]) -> str | None:
    marked = (cell for cell in cells if ("." in cell or "," in cell) and not _MAY_GROUP_THOUSANDS.fullmatch(cell))
    return next(("." if "." in cell else "," for cell in marked), None)


def _mark(shown: set[str | None], request: Request) -> str:
    """None is used that a model would not presume in a row alone."""
    between_commas = request.found.get("delimiter") == "," and "," not in (*shown, request.trained("decimal"))
    mark: str = request.found["decimal"] or ("." if between_commas else NO_MARK)
    presumed = presumed_way(NUMBER, f"1{mark}234", request) if request.expected else None
    return mark if presumed in (None, mark) or request.has_other_delimiter else NO_MARK
