"""The steps that every form shares: leave out what is not data, choose the columns, and type them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import Notice
from gdcore.tables.table import Column, Table
from gdserve import limits
from gdserve.reading.column_types import ColumnTyper
from gdserve.reading.formats import read_content
from gdserve.reading.header import no_rows
from gdserve.reading.json_tables import read_json_value
from gdserve.reading.names import spelt_as_expected
from gdserve.reading.normalisation import check_letters, with_known_levels
from gdserve.reading.one_row import one_row, parsed_row
from gdserve.reading.request import Expected, RawTable, Request
from gdserve.reading.source import unpacked
from gdserve.reading.sparse import as_expected, is_sparse, refuse_other_forms
from gdserve.reading.totals import data_rows, only_rows
from gdserve.schemas.reading import Reading, ReadOptions

_NO_OPTIONS = ReadOptions()
_JSON_ROW = Reading(format="json", header=True)
_TEXT_ROW = Reading(format="json", header=True, encoding="utf-8")


@dataclass(frozen=True)
class Read:
    table: Table
    reading: Reading
    notices: list[Notice]


def read_file(
    source: bytes | Path,
    options: ReadOptions,
    expected: Expected | None = None,
    *,
    max_bytes: int = limits.UPLOAD_BYTES,
) -> Read:
    """A table in any form, which is told from its content. `max_bytes` also holds once it is unpacked."""
    if expected and _is_default(options, expected) and (table := one_row(parsed_row(source, max_bytes), expected)):
        return Read(table, _TEXT_ROW, [])
    request = Request(options, expected, max_bytes)
    if not isinstance(found := read_content(unpacked(source, request), request), Table):
        return _finished(found, request)
    return Read(conform(found, expected) if expected else found, Reading(**request.found), request.notices)


def read_json(value: object, options: ReadOptions, expected: Expected | None = None) -> Read:
    """A table in JSON that is already parsed."""
    if expected and _is_default(options, expected) and (table := one_row(value, expected)):
        return Read(table, _JSON_ROW, [])
    refuse_other_forms(expected)
    request = Request(options, expected, found={"format": "json"})
    return _finished(read_json_value(value, request), request)


def conform(table: Table, expected: Expected) -> Table:
    """A stored table, with the columns and types that a model expects."""
    if is_sparse(table):
        table = as_expected(table, expected)
    else:
        refuse_other_forms(expected)
    if expected.sparse_width:
        return Table(table.columns[: len(expected.types)], table.rows)
    names = spelt_as_expected(table.names, expected)
    named = zip(table.columns, names, strict=True)
    renamed = [replace(column, name=name, values=_read_only(column.values)) for column, name in named]
    known = expected.levels
    for column in renamed:
        if column.name in known and expected.target not in (None, column.name):  # a model's, and not its classes
            check_letters(column, known[column.name])
    columns = [
        with_known_levels(column, known[column.name]) if column.name in known else column
        for column in _in_order(renamed, expected)
    ]
    typed = ColumnTyper(Request(_NO_OPTIONS, expected)).type_all(columns, expected.types)
    return Table(typed, table.rows)


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    """Typing works in place where it may."""
    (view := values.view()).flags.writeable = False
    return view


def _is_default(options: ReadOptions, expected: Expected) -> bool:
    return not (options.model_fields_set or expected.reading.missing_values or expected.sparse_width)


def _finished(raw: RawTable, request: Request) -> Read:
    if not raw.rows or not (raw.columns or request.expected):
        raise no_rows()
    # Programs write JSON and Parquet, and count on a prediction for each row.
    as_sent = request.expected and request.found["format"] not in ("csv", "xlsx")
    keep = None if as_sent else data_rows(raw, request)
    columns = _in_order(raw.columns, request.expected) if request.expected else raw.columns
    left_out = np.flatnonzero(~keep) if keep is not None and not keep.all() else None
    rows = raw.rows if left_out is None else raw.rows - len(left_out)
    if keep is not None and rows < raw.rows:
        columns = [only_rows(column, keep) for column in columns]
    if not request.expected:
        columns = _without_padding(columns, request)
    if not rows or not (columns or request.expected):
        raise no_rows()
    table = Table(ColumnTyper(request, left_out).type_all(columns, raw.types), rows)
    return Read(table, _reading(table, request), request.notices)


def _in_order(columns: list[Column], expected: Expected) -> list[Column]:
    by_name = {column.name: column for column in columns}
    return [by_name[name] for name in expected.types]


def _without_padding(columns: list[Column], request: Request) -> list[Column]:
    """Without the empty columns that only stray separators made."""
    columns = [column for column in columns if not (column.unnamed and column.missing.all())]
    if request.found["format"] == "csv" and not request.found["header"]:
        while columns and columns[-1].missing.all():
            columns.pop()
    return columns


def _reading(table: Table, request: Request) -> Reading:
    found, options = request.found, request.options
    if not found["header"] and not request.expected:
        found.setdefault("default_target", table.columns[-1].name)
    if options.decimal:
        found["decimal"] = options.decimal
    if options.day_first is not None:
        found["day_first"] = options.day_first
    return Reading(**found, missing_values=request.missing_values)
