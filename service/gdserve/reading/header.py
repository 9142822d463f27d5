"""Finds where the table starts among the first rows of a CSV file or a sheet, and its header."""

import math
import re
from collections import Counter
from itertools import pairwise, takewhile, zip_longest
from statistics import median_high

from gdcore.tables.markers import is_gap
from gdcore.tables.table import fold_name
from gdserve.reading.names import made_up_name, orders
from gdserve.reading.request import Expected, Request, no_rows
from gdserve.reading.spelling import SPELLINGS

HEAD_ROWS = 50
Row = list[str]  # trimmed cells

_TELLING_COLUMNS = 100
_TELLING_ROWS = 8
_DECIMAL = re.compile(r"-?[0-9]{1,99}(?:\.[0-9]{1,99})?")
_YEAR = re.compile(r"(?:19|20)\d\d")
_TIME = re.compile(r"\d+:[0-5]\d(?::[0-5]\d)?")
_UNIT_OR_PHRASE = re.compile(
    r"[][()/%°$€£]|^[a-z]+[23²³]$| .* |\?$|^[A-Z]\w+ [A-Z]"
    r"|^(?!(?i:tb[acd]|unk|nd|x+)$)(.{1,3}|[A-Z]{4}|(?i:count|units?|years|days|hours))$"
)
_DIGIT = re.compile(r"\d|inf", re.IGNORECASE)


def find_start(rows: list[Row], request: Request) -> tuple[Row | None, int]:
    """The names, and the place of the first row of data."""
    if not any(map(any, rows)):
        raise no_rows()
    head, expected = _Head(rows), request.expected
    place = _row_of_names(rows, expected) if expected else None
    place, is_header = (place, True) if place is not None else head.start(request)
    is_header = is_header if request.options.header is None else request.options.header
    header, end = rows[place], place + 1
    for upper in range(max(0, place - 1), min(place + 1, len(rows) - 2)) if is_header else ():
        joined = head.is_foreign(rows[upper + 1]) and _joined(rows[upper], rows[upper + 1])
        if joined and (not expected or _row_of_names([joined], expected) == 0):
            header, place, end = joined, upper, upper + 2
            break
    request.left_out("title_skipped", "above the table", titles := _lines(rows[:place]))
    if not is_header:
        return None, 0 if expected and not titles else place  # an empty row is predicted too
    remarks = list(takewhile(head.is_remark, rows[end : min(end + 3, len(rows) - 1)]))
    if end + len(remarks) > place + 1 and is_note(below := rows[min(end + len(remarks), len(rows) - 1)]) and below[0]:
        remarks.append(below)  # pandas names its index there
    request.left_out("subheader_skipped", "of remarks or units below the names", _lines(remarks))
    return header, end + len(remarks)


def _lines(rows: list[Row]) -> list[str]:
    return [" ".join(filter(None, row)) for row in rows if any(row)]


def _joined(upper: Row, lower: Row) -> Row | None:
    """Names of groups above names that do not tell the columns apart by themselves."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))[: max(extent(upper), extent(lower))]
    groups, named = list[str](), list(filter(None, lower))
    for one, _ in pairs:
        groups.append(one or (groups or [""])[-1])
    lacks_names = len(set(named)) < len(named) or any(one and not other for one, other in pairs[1:])
    if not lacks_names or len(named) < 2 or len(set(groups)) in (1, len(groups)):
        return None
    names = [" ".join(filter(None, dict.fromkeys([group, own]))) for group, (_, own) in zip(groups, pairs, strict=True)]
    return names if len(set(names)) == len(names) else None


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
        if _TIME.fullmatch(cell):
            return "number"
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

    def start(self, request: Request) -> tuple[int, bool]:
        """The first row of the table, and whether it holds names."""
        if self.value_kinds and (place := self._header_above_values()) is not None:
            return place, True
        if self.value_kinds:
            place = next((place for place in self.places if not self._is_title(place)), self.places[0])
            is_numbered = request.trained("header") is not False and self._is_numbered(self.rows[place])
            if is_numbered and request.options.header is None:
                request.notify(
                    "header_guessed", "The numbers of the first row are taken for names. If not, set `header`."
                )
            return place, is_numbered
        place = next(place for place in self.places if extent(self.rows[place]) >= self.extent)
        could_be_names = len(self.places) > 1 and not any(map(is_gap, self.rows[place]))
        if request.expected and not (could_be_names and request.trained("header")):
            return self.places[0], False
        return place, not self._recurs(place)

    def _kinds(self, row: Row) -> Counter[str]:
        """Of its cells in the columns of values: value, gap or word, as a date above numbers is."""
        kinds = ((kind_of(row[at]), usual) for at, usual in self.value_kinds.items() if at < len(row))
        return Counter("value" if kind == usual else kind.replace("date", "word") for kind, usual in kinds)

    def is_foreign(self, row: Row) -> bool:
        kinds = self._kinds(row)
        return bool(kinds["word"] and not kinds["value"]) or self._are_years(row)

    def is_remark(self, row: Row) -> bool:
        """Units, or the questions of a survey. One word in one column of numbers is rather a slip."""
        if sum((cell.endswith("?") and " " in cell) or cell.startswith('{"ImportId"') for cell in row) * 2 > len(row):
            return not any(other != row and other[-1:] and other[-1].endswith("?") for other in self.lower[1:])
        if len(dashes := [cell for cell in row if cell]) > 1 and not "".join(dashes).strip("-–—:"):
            return True
        words = [row[at] for at in self.value_kinds if at < len(row) and kind_of(row[at]) == "word"]
        fitting = sum(bool(_UNIT_OR_PHRASE.search(word)) for word in words)
        return (
            self.is_foreign(row) and fitting >= len(words) / 2 and len(" ".join(words).split()) > 1 + (len(words) == 1)
        )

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
            words, values = (kinds := self._kinds(row))["word"], kinds["value"]
            is_named = words > values or _count_up(row) or self._are_years(row)
            if words and is_named and not (is_note(row) and self._is_title(place)):
                candidates.append(place)
            elif values and extent(row) * 2 > self.extent and not self._is_detail(place):
                break
        return max(candidates, key=self._merit, default=None)

    def _is_detail(self, place: int) -> bool:
        """Such as "Latitude, 59.9", in a block of short rows that an empty one ends."""
        block = list(takewhile(any, self.rows[place:]))
        return place + len(block) < self.places[-1] and max(map(extent, block)) < self.extent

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

    def _are_years(self, row: Row) -> bool:
        """Years that rise or fall, above values that are mostly none."""
        places = [at for at in self.value_kinds if at < len(row) and kind_of(row[at]) in ("number", "date")]
        years, below = [row[at] for at in places], [other for other in self.lower if other is not row]
        cells = [other[at] for other in below for at in places if at < len(other)]
        if len(set(years)) < 2 or not all(map(_YEAR.fullmatch, years)):
            return False
        in_order = list(dict.fromkeys(years)) in (sorted(set(years)), sorted(set(years), reverse=True))
        is_stepped = len(set(years)) > 2 or abs(int(years[0]) - int(years[1])) in (1, 5, 10)
        return in_order and sum(map(bool, map(_YEAR.fullmatch, cells))) < (
            len(cells) / 2 if is_stepped else bool(cells)
        )

    def _is_numbered(self, row: Row) -> bool:
        """Names that are years, the 0, 1, 2 that pandas writes above fractions, or steps far above the values."""
        names, *below = (
            [own[at] for at in self.value_kinds if at < len(own) and own[at]] for own in (row, *self.lower)
        )
        values = [float(cell) for own in below if own != names for cell in own if _DECIMAL.fullmatch(cell)]
        if len(names) < 3 or not values or not all(map(_DECIMAL.fullmatch, names)):
            return self._are_years(row)
        steps = {round(float(later) - float(earlier), 6) for earlier, later in pairwise(names)}
        from_zero = names[:2] == ["0", "1"] and any(value % 1 for value in values)
        is_apart = from_zero or (steps != {0} and min(map(float, names)) > 10 * max(map(abs, values)))
        return self._are_years(row) or (len(steps) == 1 and is_apart)

    def _recurs(self, place: int) -> bool:
        """In a table of words alone, a first row is data if its cells come again below, where any do."""
        row = self.rows[place]
        columns = list(
            zip(
                row,
                zip(
                    *(other for other in self.rows[place + 1 :] if len(other) >= len(row) and other != row),
                    strict=False,
                ),
                strict=False,
            )
        )
        again = [bool(cell) and cell in below for cell, below in columns]
        of_levels = [own for own, (_, below) in zip(again, columns, strict=True) if 2 * len(set(below)) <= len(below)]
        return 2 * sum(again) > len(row) or 2 * sum(of_levels) > len(of_levels)


def _count_up(row: Row) -> bool:
    """Whether the numbers of a row are several, whole and rising, as numbered names are."""
    numbers = [cell for cell in row[:_TELLING_COLUMNS] if kind_of(cell) == "number"]
    if len(numbers) < 2 or not all(cell.isdecimal() and len(cell) < 5 for cell in numbers):
        return False
    return len({int(later) - int(earlier) for earlier, later in pairwise(numbers)} - {1, 5, 10}) == 0
