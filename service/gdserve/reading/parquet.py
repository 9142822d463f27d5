"""Parquet files."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from gdcore.tables.arrow import numbers_or_dates
from gdcore.tables.table import Column
from gdserve.reading.cells import from_strings, nested_value
from gdserve.reading.header import no_rows
from gdserve.reading.joining import Piece, joined
from gdserve.reading.names import name_columns
from gdserve.reading.request import RawTable, Request, check_rows
from gdserve.reading.source import Content, stream, unreadable

BATCH_CELLS = 2**20
_PANDAS_INDEX = "__index_level_"


def read_parquet(content: Content, request: Request) -> RawTable:
    request.found["format"] = "parquet"
    try:
        return _read(content, request)
    except (pa.ArrowException, OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:  # the system's, such as a full disk; Arrow's have no number
            raise
        raise unreadable("Parquet file", error) from None


def _read(content: Content, request: Request) -> RawTable:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(stream(content))
    if not metadata.num_rows:
        raise no_rows()
    stored = metadata.schema.to_arrow_schema().names
    header = ["" if name.startswith(_PANDAS_INDEX) else name for name in stored]
    naming = name_columns(header, len(header), request)
    _check_size(metadata, request)
    # As dictionaries, long texts that repeat take no more room than they do in the file.
    file = pq.ParquetFile(stream(content), metadata=metadata, read_dictionary=range(metadata.num_columns))
    columns = list(zip(naming.names, file.schema_arrow, strict=True))
    for name, field in columns:
        if request.needs(name):
            _check_type(name, field.type, metadata.num_rows, request)
    needed = [name for name in naming.names if request.needs(name)]
    table = joined(partial(_pieces, file, dict(zip(naming.names, stored, strict=True)), needed)) if needed else []
    return naming.table(table, len(table[0].values) if table else metadata.num_rows * (not needed))


def _pieces(file: Any, stored: dict[str, str], needed: list[str], as_text: Collection[str]) -> Iterator[Piece]:
    wanted, rows = set(as_text or needed), 0
    keys = dict.fromkeys(key for name, key in stored.items() if name in wanted)
    names = [name for name, key in stored.items() if key in keys]  # a repeated key brings all its columns
    selection = None if len(names) == len(stored) else list(keys)
    for batch in file.iter_batches(max(BATCH_CELLS // len(names), BATCH_CELLS // 1024, 1), columns=selection):
        rows += batch.num_rows
        arrays = zip(names, batch.columns, strict=True)
        convert = _text if as_text else _column
        yield [convert(name, array) for name, array in arrays if name in wanted], min(1, rows / file.metadata.num_rows)


def _check_type(name: str, kind: Any, rows: int, request: Request) -> None:
    if pa.types.is_nested(kind):
        raise nested_value(name, 1)
    if pa.types.is_fixed_size_binary(kind):  # the one kind of text that is not read as a dictionary
        request.check_size(rows * kind.byte_width)


def _check_size(metadata: Any, request: Request) -> None:
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    request.check_size(sum(group.total_byte_size for group in groups))
    rows = max(metadata.num_rows, sum(group.num_rows for group in groups))
    request.check_cells(rows, metadata.num_columns)
    check_rows(rows)


def _column(name: str, array: Any) -> Column:
    return numbers_or_dates(name, array) or _text(name, array)


def _text(name: str, array: Any) -> Column:
    return from_strings(name, array if pa.types.is_dictionary(array.type) else array.cast(pa.large_string()))
