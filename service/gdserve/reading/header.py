"""Finds where the table starts among the first rows of a CSV file or a sheet, and its header."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high

from gdcore.errors import quoted
from gdcore.tables.markers import is_gap
from gdcore.tables.table import fold_name
from gdserve.errors import Invalid
from gdserve.reading.names import made_up_name, orders
from gdserve.reading.request import Expected, Request
from gdserve.reading.spelling import SPELLINGS

HEAD_ROWS = 50
Row = list[str]  # trimmed cells

_TELLING_COLUMNS = 100
_TELLING_ROWS = 8
_DECIMAL = re.compile(r"-?[0-9]{1,99}(?:\.[0-9]{1,99})?")
_DIGIT = re.compile(r"\d|inf", re.IGNORECASE)


@dataclass(frozen=True)
class Start:
    header: Row | None
    first_row: int  # of the data


def find_start(rows: list[Row], request: Request) -> Start:
    if not any(map(any, rows)):
        raise no_rows()
    place = _row_of_names(rows, request.expected) if request.expected else None
    place, is_header = (place, True) if place is not None else _Head(rows).start(request.expected)
    if request.options.header is not None:
        is_header = request.options.header
    if titles := [row for row in rows[:place] if any(row)]:
        tell_of_notes("title_skipped", "above", [" ".join(filter(None, row)) for row in titles], request)
    if is_header:
        return Start(rows[place], place + 1)
    return Start(None, 0 if request.expected and not titles else place)  # an empty row is predicted too


def tell_of_notes(code: str, where: str, lines: list[str], request: Request, count: int = 0) -> None:
    count = count or len(lines)
    request.notify(
        code, f"Left out {count} line{'s' * (count > 1)} {where} the table, starting with {quoted(lines[0])}."
    )


def no_rows() -> Invalid:
    detail = "There are no rows of data. Send some, or if the only row is not names, set `header` to false."
    return Invalid("no_rows", detail)


def extent(row: Row) -> int:
    """The length of a row without the empty cells at its end."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def kind_of(cell: str) -> str:
    """One of gap, number, date and word."""
    if _DECIMAL.fullmatch(cell):  # most cells, and much quicker than parsing
        return "number"
    if is_gap(cell):
        return "gap"
    if _DIGIT.search(cell):
        for spelling in SPELLINGS.values():
            if not all(map(math.isnan, spelling.parse(cell))):
                return spelling.type
    return "word"


def is_note(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    return len(filled) == 1 and kind_of(filled[0]) == "word"


def unnamed_width(width: int, filled_width: int, request: Request) -> int:
    """How many cells of rows without names count, where those after `filled_width` seem empty."""
    fitting = {len(order) for order in orders(request.expected)} if request.expected else set()
    shorter = [count for count in fitting if filled_width <= count < width]
    return shorter[0] if len(shorter) == 1 and width not in fitting else width


def _row_of_names(rows: list[Row], expected: Expected) -> int | None:
    needed = {fold_name(name) for name in expected.types}
    for place, row in enumerate(rows):
        names = {fold_name(cell or made_up_name(position)) for position, cell in enumerate(row)}
        if any(row) and needed <= names and not needed.isdisjoint(map(fold_name, row)):
            return place
    return None


class _Head:
    """The first rows. Names show as words at the top of columns that hold numbers or dates."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        self.places = [place for place, row in enumerate(rows) if any(row)]
        lower = [rows[place] for place in self.places[len(self.places) // 2 :]]
        self.lower = ([row for row in lower if not is_note(row)] or lower)[:_TELLING_ROWS]
        self.extent = median_high(map(extent, self.lower))
        self.value_kinds = self._value_kinds()

    def start(self, expected: Expected | None) -> tuple[int, bool]:
        """The first row of the table, and whether it holds names."""
        if self.value_kinds and (place := self._header_above_values()) is not None:
            return place, True
        if self.value_kinds:
            place = next((place for place in self.places if not self._is_title(place)), self.places[0])
            return place, self._is_numbered(self.rows[place])
        place = next(place for place in self.places if extent(self.rows[place]) >= self.extent)
        could_be_names = len(self.places) > 1 and not any(map(is_gap, self.rows[place]))
        if expected and not (could_be_names and expected.reading.header):
            return self.places[0], False
        return place, not self._recurs(place)

    def _value_kinds(self) -> dict[int, str]:
        kinds = {}
        for position in range(min(max(map(len, self.lower)), _TELLING_COLUMNS)):
            seen = Counter(kind_of(row[position]) for row in self.lower if position < len(row))
            kind = "date" if seen["date"] > seen["number"] else "number"
            if seen[kind] >= max(seen["word"], 1):
                kinds[position] = kind
        return kinds

    def _header_above_values(self) -> int | None:
        candidates: list[int] = []
        for place in self.places:
            row = self.rows[place]
            kinds = [(kind_of(row[at]), kind) for at, kind in self.value_kinds.items() if at < len(row)]
            words, values = (
                sum(seen == "word" for seen, _ in kinds),
                sum(seen == kind for seen, kind in kinds),
            )
            if words and (words > values or _count_up(row)) and not (is_note(row) and self._is_title(place)):
                candidates.append(place)
            elif values and extent(row) * 2 > self.extent:
                break
        return max(candidates, key=self._merit, default=None)

    def _merit(self, place: int) -> tuple[int, int]:
        """The most names win. Of equals, the first after the last empty row: units come second."""
        return len(set(self.rows[place]) - {""}), sum(not any(row) for row in self.rows[:place])

    def _is_title(self, place: int) -> bool:
        row = self.rows[place]
        if row and row[0].startswith("#") and len(row) != len(self.lower[0]):
            return True
        if not is_note(row) or extent(row) >= self.extent:
            return False
        set_apart = len(row) < self.extent or place + 1 not in self.places
        return set_apart or extent(row) - 1 in self.value_kinds

    def _is_numbered(self, row: Row) -> bool:
        """Names that are years, or the 0, 1, 2 that pandas writes, above values of another kind."""
        names = [row[at] for at in self.value_kinds if at < len(row) and row[at]]
        below = {cell for other in self.lower if other is not row for cell in other}
        if len(names) < 2 or not below or not _count_up(names):
            return False
        if all(re.fullmatch(r"(19|20)\d\d", name) for name in names):
            return not any(re.fullmatch(r"(19|20)\d\d", cell) for cell in below)
        from_zero = names == [str(number) for number in range(len(names))]
        return from_zero and len(names) > 2 and any("." in cell for cell in below)

    def _recurs(self, place: int) -> bool:
        """In a table of words alone, a first row is data if most of its cells come again below."""
        row, below = self.rows[place], self.rows[place + 1 :]
        again = {
            at
            for other in below
            if other != row
            for at, cell in enumerate(other[: len(row)])
            if cell and cell == row[at]
        }
        return len(again) * 2 > len(row)


def _count_up(row: Row) -> bool:
    """Whether the numbers of a row are several, whole and rising, as numbered names are."""
    numbers = [cell for cell in row[:_TELLING_COLUMNS] if kind_of(cell) == "number"]
    if len(numbers) < 2 or not all(cell.isdecimal() and len(cell) < 5 for cell in numbers):
        return False
    return len({int(later) - int(earlier) for earlier, later in pairwise(numbers)} - {1, 5, 10}) == 0
