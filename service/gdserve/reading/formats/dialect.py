"""How a CSV file is written: its delimiter, its quotes and its escapes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gdcore.matrix.threads import in_order
from gdcore.tables.arrow import as_one_string, to_strings
from gdserve.reading.header import HEAD_ROWS, kind_of
from gdserve.reading.request import Request
from gdserve.reading.source import Content, stretches

ONE_COLUMN = "\x1f"  # a delimiter that no file holds
LONGEST_LINE = 4 * 2**20
_DELIMITERS = "\t;|,"  # of equals the first wins: commas also stand in numbers and prose

csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_LINE))


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'  # or none
    escapes: bool = False  # by a backslash
    may_be_open: bool = False  # some lines are no row by themselves. Unless one of these says why, they are refused.
    line_breaks: bool = False  # within quotes
    stray_quotes: bool = False  # which are text

    def grammar(self, line_breaks: bool = False, strict: bool = True) -> str:
        """Of whole rows. Unless it is `strict`, text may follow a closing quote."""
        end, quote = re.escape(self.delimiter).replace("\\\t", "\t").replace("\\ ", " ") + r"\r\n", self.quote or "\1"
        plain, escaped = (
            quote + (r"\\" if self.escapes else "") + ("" if line_breaks else r"\r\n"),
            r"|\\[\s\S]" * self.escapes,
        )
        after = " *" if strict else f"(?:[^{quote}{end}][^{end}]*)?"
        cell = f" *(?:{quote}(?:[^{plain}]|{quote}{quote}{escaped})*{quote}{after}|[^ {quote}{end}][^{end}]*)?"
        return f"^{cell}(?:[{end}]{cell})*$"

    def fits(self, text: Any, line_breaks: bool = False, strict: bool = True) -> bool:
        whole = as_one_string(text.encode() if isinstance(text, str) else text).view(pa.large_binary())
        return bool(pc.match_substring_regex(whole, self.grammar(line_breaks, strict)).true_count)

    def flawed(self, lines: list[str]) -> list[bool]:
        """Which of them are not a row by themselves."""
        strings = to_strings(lines).view(pa.large_binary())
        return [not fits for fits in pc.match_substring_regex(strings, self.grammar()).to_pylist()]

    def odd(self, lines: list[str]) -> list[bool]:
        """Also those that may close a quote."""
        return [flaw or line.count(self.quote) % 2 > 0 for line, flaw in zip(lines, self.flawed(lines), strict=True)]

    def split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        if self.delimiter == " ":  # aligned columns
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        if self.escapes:  # any other backslash is text
            lines = (self._needless.sub(lambda found: found[1] or r"\\", line) for line in lines)
        settings: dict[str, Any] = {"quotechar": self.quote} if self.quote else {"quoting": csv.QUOTE_NONE}
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=True,
            escapechar="\\" if self.escapes else None,
            **settings,
        )

    @cached_property
    def _needless(self) -> re.Pattern[str]:
        return re.compile(rf"(\\[\\\r\n{self.quote}{re.escape(self.delimiter)}])|\\")

    def evenness(self, lines: list[str]) -> float:
        """The share of rows that have the commonest number of cells above one."""
        widths = [len(row) for row in self.split(lines)] if any(self.delimiter in line for line in lines) else [1]
        return max(Counter(width for width in widths if width > 1).values(), default=0) / len(widths)


def lines_of(text: bytes, most: int | None = None) -> list[str]:
    return list(islice(io.TextIOWrapper(io.BytesIO(text), "utf-8", "ignore", newline=""), most))


def sniff(content: Content, start: int, head: list[str], request: Request) -> Dialect:
    lines = [line for line in head[:HEAD_ROWS] if line.strip(" \r\n") and not line.startswith("# ")] or head
    given = request.options.quote_char
    dialect = Dialect(request.options.delimiter or _delimiter(lines, request), (given or '"').replace("none", ""))
    if "'" in "".join(lines) and (expected := request.expected):  # a model may know them as part of its texts
        known = chain(expected.layout, *expected.levels.values())
        given = given or ('"' if any(text[:1] == text[-1:] == "'" for text in known) else None)
    if len(rivals := list(_rivals(dialect, lines, given))) > 1:
        dialect = max(rivals, key=lambda one: (one.fits("".join(lines), True), one.evenness(lines)))
    if not dialect.quote or content.find(dialect.quote.encode(), start) < 0:
        return dialect
    parts = list(stretches(content, start, len(content)))
    fitting = in_order(lambda part: dialect.fits(memoryview(content)[part]), parts)
    others = (lines_of(content[part]) for part, fits in zip(parts, fitting, strict=True) if not fits)
    odd = list(islice((line for own in others for line in compress(own, dialect.odd(own))), 1000))
    return _with_flaws(dialect, odd, lines, request) if odd else dialect


def _rivals(dialect: Dialect, lines: list[str], given: str | None) -> Iterator[Dialect]:
    """The likeliest first."""
    text, edge, quotes = "".join(lines), re.escape(dialect.delimiter), [dialect.quote]
    if not given and "'" in text and (count := len(re.findall(rf"(?m)(?:^|{edge}) *'[^\n]*?' *(?={edge}|\r?$)", text))):
        is_common = count >= len(lines) / 2 or re.fullmatch(rf"'.*' *{edge} *'.*'\s*", lines[0])
        quotes = ["'", '"'] if is_common and not re.search(rf'(?m)(?:^|{edge})"', text) else ['"', "'"]
    for quote in quotes:
        yield replace(dialect, quote=quote)
        if f"\\{quote or dialect.delimiter}" in text or f"\\{dialect.delimiter}" in text:
            yield replace(dialect, quote=quote, escapes=True)


def _with_flaws(dialect: Dialect, flawed: list[str], lines: list[str], request: Request) -> Dialect:
    """Lines that would each be a row without their quotes are not joined into one."""
    if not any((escaping := replace(dialect, escapes=True)).flawed(flawed)):
        return escaping
    dialect = replace(dialect, may_be_open=True)
    sound = list(dialect.split(line for line, flaw in zip(lines, dialect.odd(lines), strict=True) if not flaw))
    rows, usual = (
        list(replace(dialect, quote="").split(flawed)),
        max(Counter(map(len, sound)).most_common(1), default=(0,))[0],
    )
    if request.options.quote_char or usual < 2 or any(len(row) != usual for row in rows):
        return replace(dialect, line_breaks=True)
    numbers = [[sum(kind_of(cell.strip()) == "number" for cell in row) for row in own] for own in (rows, sound)]
    is_open = any(not dialect.fits(line, strict=False) for line in flawed)
    if is_open and (dialect.delimiter != "\t" or not set(numbers[0]) <= set(numbers[1])):
        return dialect
    request.notify("stray_quotes", "Some quotes enclose no cell, and were read as text. If they do, set `quote_char`.")
    return replace(dialect, stray_quotes=True)


def _delimiter(lines: list[str], request: Request) -> str:
    evenness = {delimiter: Dialect(delimiter).evenness(lines) for delimiter in _DELIMITERS}
    if evenness[best := max(evenness, key=evenness.__getitem__)] < 1 / 3 or (evenness[best] < 1 and _is_spaced(lines)):
        return " " if _is_spaced(lines) else ONE_COLUMN
    # 1,5 is one number below a single name, or for a model of one column that knows decimal commas.
    known = request.expected and len(request.expected.types) == 1 and request.trained("decimal") == ","
    has_name = "," not in (lines or [""])[0]
    may_be_numbers = best == "," and (has_name or (known and request.trained("delimiter") != ","))
    return ONE_COLUMN if may_be_numbers and all(kind_of(line.strip()) != "word" for line in lines[has_name:]) else best


def _is_spaced(lines: list[str]) -> bool:
    """Spaces also stand in texts, so they must split all rows alike, and part numbers. R's header is one short."""
    if not (rows := list(Dialect(" ").split(lines))) or kind_of(lines[-1].strip()) != "word":
        return False
    widths = {len(rows[0]) + (len(rows) > 2 and len(rows[1]) > max(2, len(rows[0]))), *map(len, rows[1:])}
    return len(widths) == 1 and min(widths) > 1 and (lines[0].startswith('"') or "number" in map(kind_of, rows[-1]))
