"""What the reader of each format is given, and what it hands back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gdcore.errors import Notice, quoted
from gdcore.tables.table import Column, ColumnType
from gdserve import limits
from gdserve.errors import TooLarge
from gdserve.schemas.reading import Reading, ReadOptions

MOST_ROWS = 100_000_000
TEXT_BYTES = 2**29  # of the distinct texts of a table, which are the part of it that stays in memory
_BYTES_A_TEXT = 128  # beside its characters


@dataclass(frozen=True)
class Expected:
    """What a model needs of a table, and what it remembers of its training file."""

    types: dict[str, ColumnType]  # the needed columns, in the model's order
    layout: list[str]  # every column of the training file
    reading: Reading
    target: str | None = None  # places `y`, and unnamed rows that follow `layout` without the target
    levels: dict[str, frozenset[str]] = field(default_factory=dict)  # of the columns that are text
    sparse_width: int = 0  # where the needed columns are one sparse matrix


@dataclass(slots=True)
class Request:
    """One reading of one table. `found` and `notices` gather what is learnt on the way."""

    options: ReadOptions
    expected: Expected | None = None
    max_bytes: int = limits.UPLOAD_BYTES
    found: dict[str, Any] = field(default_factory=dict)  # fields of `Reading`
    notices: list[Notice] = field(default_factory=list)
    empty_rows: int = 0  # left out so far

    @property
    def missing_values(self) -> list[str]:
        if self.expected and not self.options.missing_values:
            return self.expected.reading.missing_values
        return self.options.missing_values

    @property
    def has_other_delimiter(self) -> bool:
        """Than the training file: it comes from another program, which may also write values in another way."""
        own, trained = self.found.get("delimiter"), self.trained("delimiter")
        return bool(own and trained and own != trained)

    def trained(self, detail: str) -> Any:
        """A field of the training file's `Reading`, or None without a model."""
        return getattr(self.expected.reading, detail) if self.expected else None

    def needs(self, name: str) -> bool:
        return self.expected is None or name in self.expected.types

    def notify(self, code: str, message: str, column: str | None = None) -> None:
        self.notices.append(Notice(code=code, message=message, column=column))

    def check_size(self, size: int) -> None:
        if size > self.max_bytes:
            detail = f"The table is over the limit of {self.max_bytes:,} bytes once unpacked. Send less of it."
            raise TooLarge("too_large", detail, limit=self.max_bytes)

    def check_cells(self, rows: int, columns: int) -> None:
        """For forms that store empty or repeated cells in no space, which a table cannot."""
        self.check_size(rows * columns * 8)


def check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        detail = f"A file may have up to {MOST_ROWS:,} rows. Upload it in parts, and join them with `dataset_ids`."
        raise TooLarge("too_many_rows", detail, limit=MOST_ROWS)


@dataclass(slots=True)
class TextBudget:
    spent: int = 0

    def spend(self, name: str, texts: Sequence[str]) -> None:
        self.spent += sum(map(len, texts)) + _BYTES_A_TEXT * len(texts)
        if self.spent > TEXT_BYTES:
            detail = (
                f"The table has more different texts than fit in {TEXT_BYTES:,} bytes, such as {quoted(texts[0])} "
                f"in column {quoted(name)}. Remove ids and free text, write numbers plainly and dates as "
                "2024-01-31 09:30, and list any word among them in `missing_values`."
            )
            raise TooLarge("too_much_text", detail, limit=TEXT_BYTES, column=name)


@dataclass(slots=True)
class RawTable:
    """Named columns as the file holds them: what is written as text is still a category."""

    columns: list[Column]
    rows: int
    types: dict[str, ColumnType]  # those that the model or the caller fixed
