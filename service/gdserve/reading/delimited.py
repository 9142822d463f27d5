"""CSV and its relatives. Columns that start as plain numbers are parsed as such, without strings."""

import csv
from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from gdcore.tables.table import Column
from gdserve.errors import Invalid
from gdserve.reading.cells import text_at
from gdserve.reading.dialect import LONGEST_LINE, ONE_COLUMN, Head
from gdserve.reading.header import Row, extent, find_start, no_rows, unnamed_width
from gdserve.reading.joining import joined
from gdserve.reading.names import check_width, name_columns
from gdserve.reading.pieces import Parser
from gdserve.reading.plain import PlainValues
from gdserve.reading.repair import Repairer, Shape, ragged_row, unclosed_quote, without_foot
from gdserve.reading.request import RawTable, Request
from gdserve.reading.source import Content


def read_delimited(content: Content, request: Request) -> RawTable:
    try:
        return _read(content, request)
    except (csv.Error, pa.ArrowInvalid):
        # Every other fault is repaired or named on the way.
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
    samples = dict(zip(naming.names, zip_longest(*sample, fillvalue=""), strict=False))
    plain, repairer = PlainValues(samples, naming.types, request, len(body)), Repairer(shape, request)
    columns = joined(
        Parser(repairer.repaired(body) if head.needs_repair else body, naming.names, plain, repairer).pieces
    )
    if not columns:
        raise no_rows()
    repairer.tell_of_comments()
    _check_last_quote(columns[-1], body)
    return naming.table(columns, len(columns[0].values))


def _check_last_quote(last_column: Column, body: Any) -> None:
    """A quote left open takes the rest of the file into one cell, and Arrow lets it."""
    rows = len(last_column.values)
    ends_in_quote = body[max(0, len(body) - 64) :].to_pybytes().rstrip().endswith(b'"')
    if len(text_at(last_column, rows - 1).splitlines()) > 1 and not ends_in_quote:
        raise unclosed_quote(rows)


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
