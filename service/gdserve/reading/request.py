"""One reading of one table: what it is given, and what it learns on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

from gdcore.errors import Notice, counted, quoted
from gdcore.tables.table import ColumnType
from gdserve import limits
from gdserve.errors import Invalid, TooLarge
from gdserve.schemas.reading import Reading, ReadOptions

MOST_ROWS = 100_000_000


@dataclass(frozen=True)
class Expected:
    """What a model needs of a table, and what it remembers of its training file."""

    types: dict[str, ColumnType]  # the needed columns, in the model's order
    layout: list[str]  # every column of the training file
    reading: Reading
    target: str | None = None  # places `y`, and unnamed rows that follow `layout` without the target
    levels: dict[str, frozenset[str]] = field(default_factory=dict)  # of the columns that are text
    sparse_width: int = 0  # where the needed columns are one sparse matrix

    @cached_property
    def of_type(self) -> dict[str, list[str]]:
        return {kind: [name for name, own in self.types.items() if own == kind] for kind in get_args(ColumnType)}

    @cached_property
    def names(self) -> dict[str, str]:
        """Each name that it knows, under itself."""
        return {name: name for name in (*self.layout, *self.types)}


@dataclass(slots=True)
class Request:
    options: ReadOptions
    expected: Expected | None = None
    max_bytes: int = limits.UPLOAD_BYTES
    keep: Sequence[str] = ()  # the columns to give back as they were sent
    found: dict[str, Any] = field(default_factory=dict)  # fields of `Reading`
    notices: list[Notice] = field(default_factory=list)
    empty_rows: int = 0  # left out so far

    @property
    def missing_values(self) -> list[str]:
        return self.options.missing_values or self.trained("missing_values") or []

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

    def left_out(self, code: str, where: str, lines: list[str]) -> None:
        if lines:
            self.notify(code, f"Left out {counted(len(lines), 'line')} {where}, starting with {quoted(lines[0])}.")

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


def no_rows() -> Invalid:
    detail = "There are no rows of data. Send some, or if the only row is not names, set `header` to false."
    return Invalid("no_rows", detail)
