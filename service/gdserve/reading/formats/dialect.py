"""How a CSV file is written: its delimiter, its quotes and its escapes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gdcore.tables.arrow import as_one_string, to_strings

ONE_COLUMN = "\x1f"  # a delimiter that no file holds
LONGEST_LINE = 4 * 2**20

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
        special = quote + r"\\" * self.escapes + r"\r\n" * (not line_breaks)
        escaped = r"|\\[\s\S]" * self.escapes
        after = " *" if strict else f"(?:[^{quote}{end}][^{end}]*)?"
        cell = f" *(?:{quote}(?:[^{special}]|{quote}{quote}{escaped})*{quote}{after}|[^ {quote}{end}][^{end}]*)?"
        return f"^{cell}(?:[{end}]{cell})*$"

    def fits(self, text: Any, line_breaks: bool = False, strict: bool = True) -> bool:
        whole = as_one_string(text.encode() if isinstance(text, str) else text).view(pa.large_binary())
        return bool(pc.match_substring_regex(whole, self.grammar(line_breaks, strict)).true_count)

    def has_quote(self, content: Any, part: slice) -> bool:
        return bool(self.quote) and content.find(self.quote.encode(), part.start, part.stop) >= 0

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
        settings["escapechar"] = "\\" if self.escapes else None
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, **settings)

    @cached_property
    def _needless(self) -> re.Pattern[str]:
        return re.compile(rf"(\\[\\\r\n{self.quote}{re.escape(self.delimiter)}])|\\")

    def evenness(self, lines: list[str]) -> float:
        """The share of rows that have the commonest number of cells above one."""
        widths = [len(row) for row in self.split(lines)] if any(self.delimiter in line for line in lines) else [1]
        return max(Counter(width for width in widths if width > 1).values(), default=0) / len(widths)


def lines_of(text: bytes, most: int | None = None) -> list[str]:
    return list(islice(io.TextIOWrapper(io.BytesIO(text), "utf-8", "ignore", newline=""), most))
