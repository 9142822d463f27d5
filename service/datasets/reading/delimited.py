"""CSV and its relatives. Columns that start as plain numbers are parsed as such, without strings."""

import csv
from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from service.datasets.reading.cells import from_strings
from service.datasets.reading.dialect import LONGEST_LINE, ONE_COLUMN, Head
from service.datasets.reading.header import Row, extent, find_start, no_rows, unnamed_width
from service.datasets.reading.markers import USUAL_GAPS
from service.datasets.reading.mending import Shape, mended, ragged_row, unclosed_quote, without_foot
from service.datasets.reading.names import check_width, name_columns
from service.datasets.reading.plain_numbers import PlainNumbers
from service.datasets.reading.request import RawTable, Request
from service.datasets.reading.source import Content
from service.datasets.table import Column
from service.errors import Invalid


def read_delimited(content: Content, request: Request) -> RawTable:
    try:
        return _read(content, request)
    except (csv.Error, pa.ArrowInvalid):
        # Every other fault is mended or named on the way.
        detail = f"A row of the CSV file is longer than {LONGEST_LINE:,} bytes. Look for a quote left open."
        raise Invalid("row_too_long", detail) from None


def _read(content: Content, request: Request) -> RawTable:
    head = Head(content, request)
    check_width(max(map(extent, head.rows), default=0))
    request.found.update(format="csv", delimiter=None if head.delimiter == ONE_COLUMN else head.delimiter)
    start = find_start(head.rows, request)
    sample = [row for row in head.rows[start.first_row :] if any(row) or len(row) > 1]
    header = start.header and _aligned(start.header, sample)
    shape = _shape(head.delimiter, header, sample, request)
    naming = name_columns(header and header[: shape.width], shape.width, request)
    body = without_foot(pa.py_buffer(content)[head.offset(start.first_row) :], shape, request)
    if head.needs_mending:
        body = mended(body, shape, request)
    if not len(body):
        raise no_rows()
    samples = dict(zip(naming.names, zip_longest(*sample, fillvalue=""), strict=False))
    plain = PlainNumbers(samples, naming.types, request)
    columns = _Parser(body, shape, naming.names, request, quoted=content.find(b'"') >= 0).columns(plain)
    return naming.table(columns, len(columns[0].values))


def _aligned(header: Row, sample: list[Row]) -> Row:
    """NumPy writes its header as a comment, and R writes no name above the row names."""
    if header[0] == "#" and sample and len(header) == len(sample[0]) + 1:
        return header[1:]
    numbered = all(row[0] == str(number) and len(row) == len(header) + 1 for number, row in enumerate(sample, 1))
    if len(sample) > 2 and numbered and any(row[-1] for row in sample):
        return ["", *header]
    uncommented = [header[0].removeprefix("# "), *header[1:]]
    return uncommented if all(map(str.isidentifier, uncommented)) else header


def _shape(delimiter: str, header: Row | None, sample: list[Row], request: Request) -> Shape:
    usual = Counter(map(len, sample)).most_common(1)[0][0] if sample else 1
    if header is None:
        filled = max((extent(row) for row in sample if len(row) == usual), default=1)
        width = unnamed_width(usual, filled, request)
        return Shape(delimiter, width, min(filled, width))
    shape = Shape(delimiter, max(extent(header), min(usual, len(header))), extent(header))
    for number, row in enumerate(sample, 1):
        if len(header) < extent(row):
            raise ragged_row(row, number, shape)
    return replace(shape, width=max(shape.width, usual, *map(extent, sample)))


class _Parser:
    """Tries the quickest way first: with numbers typed, then as strings, then with the lines mended."""

    def __init__(self, body: Any, shape: Shape, names: list[str], request: Request, quoted: bool) -> None:
        self.body = body
        self.shape = shape
        self.names = names
        self.request = request
        self.quoted = quoted
        self.ends_in_quote = body[max(0, len(body) - 64) :].to_pybytes().rstrip().endswith(b'"')
        # Arrow keeps a chunk for each block and column, so a wide table needs larger blocks.
        self.block_bytes = max(LONGEST_LINE, shape.width * 4096)

    def columns(self, plain: PlainNumbers) -> list[Column]:
        arrays = self._attempt(plain) or self._as_strings()
        self._check_last_quote(arrays[self.names[-1]])
        # Each array is let go as soon as it is copied.
        columns = {name: self._column(name, arrays.pop(name), plain) for name in self.names}
        if doubtful := [name for name, column in columns.items() if plain.may_be_codes(column)]:
            columns |= {name: self._column(name, array, plain) for name, array in self._parse(doubtful).items()}
        return list(columns.values())

    def _attempt(self, plain: PlainNumbers | None = None) -> dict[str, Any] | None:
        try:
            return self._parse(self.names, plain)
        except pa.ArrowInvalid:
            return None

    def _as_strings(self) -> dict[str, Any]:
        if arrays := self._attempt():
            return arrays
        self.body = mended(self.body, self.shape, self.request)
        if not len(self.body):
            raise no_rows()
        self.quoted = True
        return self._parse(self.names)

    def _parse(self, names: list[str], plain: PlainNumbers | None = None) -> dict[str, Any]:
        # Arrow gets positions for names, so that nothing depends on how it treats odd characters.
        keys = {name: str(position) for position, name in enumerate(self.names)}
        table = arrow_csv.read_csv(
            pa.BufferReader(self.body),
            arrow_csv.ReadOptions(
                column_names=list(keys.values()),
                block_size=self.block_bytes,
                use_threads=len(self.body) > self.block_bytes,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.shape.delimiter,
                newlines_in_values=self.quoted,
                ignore_empty_lines=self.shape.width > 1,  # in a single column, a blank line is an empty cell
            ),
            arrow_csv.ConvertOptions(
                include_columns=[keys[name] for name in names],
                column_types={keys[name]: pa.float64() if plain and name in plain else pa.string() for name in names},
                null_values=USUAL_GAPS,
                decimal_point=plain.mark if plain else ".",
                check_utf8=False,
            ),
        )
        return dict(zip(names, table.columns, strict=True))

    def _column(self, name: str, array: Any, plain: PlainNumbers) -> Column:
        numbers = array if array.type == pa.float64() else plain.cast(name, array)
        return from_strings(name, array) if numbers is None else Column(name, "number", numbers.to_numpy())

    def _check_last_quote(self, last_column: Any) -> None:
        """A quote left open takes the rest of the file into one cell, and Arrow lets it."""
        cell = last_column[-1].as_py() if self.quoted and len(last_column) else None
        if isinstance(cell, str) and len(cell.strip().splitlines()) > 1 and not self.ends_in_quote:
            raise unclosed_quote(len(last_column))
