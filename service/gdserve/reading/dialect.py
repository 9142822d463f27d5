"""The first rows of a CSV file, and the delimiter that splits them most evenly."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import length_hint

from gdcore.tables.text import trimmed
from gdserve.reading.header import HEAD_ROWS, Row, kind_of
from gdserve.reading.request import Request
from gdserve.reading.source import Content

ONE_COLUMN = "\x1f"  # a delimiter that no file holds
LONGEST_LINE = 4 * 2**20

# Of equals the first wins: commas also stand in numbers and prose.
_DELIMITERS = "\t;|,"

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


def split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":  # aligned columns
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


class Head:
    def __init__(self, content: Content, request: Request) -> None:
        self.start = len(codecs.BOM_UTF8) if content[:3] == codecs.BOM_UTF8 else 0
        self.lines = _first_lines(content, self.start)
        self.delimiter = request.options.delimiter or _sniff(self.lines[:HEAD_ROWS], request)
        self.rows: list[Row] = []
        self._line_counts = [0]
        remaining = iter(self.lines)
        for row in islice(split(remaining, self.delimiter), HEAD_ROWS):
            self.rows.append(list(map(trimmed, row)))
            self._line_counts.append(len(self.lines) - length_hint(remaining))

    def offset(self, row: int) -> int:
        """The byte at which a row starts."""
        return self.start + len("".join(self.lines[: self._line_counts[row]]).encode())

    @property
    def needs_repair(self) -> bool:
        """Arrow neither joins runs of spaces nor sees a quote behind one."""
        return self.delimiter == " " or any(f'{self.delimiter} "' in line for line in self.lines)


def _first_lines(content: Content, start: int) -> list[str]:
    # More lines than rows, for cells with line breaks.
    text = io.TextIOWrapper(io.BytesIO(content[start : start + LONGEST_LINE]), "utf-8", "ignore", newline="")
    lines = list(islice(text, 4 * HEAD_ROWS))
    cut_short = len(content) > start + LONGEST_LINE and len(lines) > 1
    return lines[:-1] if cut_short else lines


def _sniff(lines: list[str], request: Request) -> str:
    lines = [line for line in lines if line.strip(" \r\n") and not line.startswith("# ")] or lines
    evenness = {delimiter: _evenness(lines, delimiter) for delimiter in _DELIMITERS}
    best = max(evenness, key=evenness.__getitem__)
    if evenness[best] < 1 / 3:
        return " " if _is_spaced(lines) else ONE_COLUMN
    return ONE_COLUMN if best == "," and _is_one_number_a_line(lines, request) else best


def _evenness(lines: list[str], delimiter: str) -> float:
    """The share of rows that have the commonest number of cells above one."""
    if not any(delimiter in line for line in lines):
        return 0
    widths = [len(row) for row in split(lines, delimiter)]
    return max(Counter(width for width in widths if width > 1).values(), default=0) / len(widths)


def _is_spaced(lines: list[str]) -> bool:
    """Spaces also stand inside names and dates, so they must split all lines alike, and part numbers."""
    if not lines or _evenness(lines, " ") < 1 or kind_of(lines[-1].strip()) != "word":
        return False
    return "number" in map(kind_of, next(split(lines[-1:], " ")))


def _is_one_number_a_line(lines: list[str], request: Request) -> bool:
    """1,5 is one number below a single name, or for a model of one column that knows decimal commas."""
    known = request.expected and len(request.expected.types) == 1 and request.trained("decimal") == ","
    if "," in lines[0] and not (known and request.trained("delimiter") != ","):
        return False
    return all(kind_of(line.strip()) != "word" for line in lines["," not in lines[0] :])
