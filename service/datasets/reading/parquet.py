"""Parquet files."""

from typing import Any

import pyarrow as pa

from service.datasets.reading.cells import any_beyond, from_strings, nested_value, without_unused_levels
from service.datasets.reading.dates import MICROSECONDS_A_DAY
from service.datasets.reading.header import no_rows
from service.datasets.reading.names import name_columns
from service.datasets.reading.request import RawTable, Request
from service.datasets.reading.source import Content, stream, unreadable
from service.datasets.table import LARGEST_EXACT, Column

_PANDAS_INDEX = "__index_level_"


def read_parquet(content: Content, request: Request) -> RawTable:
    request.found["format"] = "parquet"
    try:
        return _read(content, request)
    except (pa.ArrowException, OSError, ValueError) as error:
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
    needed = {key for name, key in zip(naming.names, stored, strict=True) if request.needs(name)}
    names = [name for name, key in zip(naming.names, stored, strict=True) if key in needed]
    table = file.read(None if len(names) == len(stored) else [key for key in dict.fromkeys(stored) if key in needed])
    arrays = zip(names, table.columns, strict=True)
    return naming.table((_column(name, array) for name, array in arrays if request.needs(name)), table.num_rows)


def _check_size(metadata: Any, request: Request) -> None:
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    request.check_size(sum(group.total_byte_size for group in groups))
    request.check_cells(sum(group.num_rows for group in groups), metadata.num_columns)


def _column(name: str, array: Any) -> Column:
    kind = array.type
    if pa.types.is_nested(kind):
        raise nested_value(name, 1)
    if pa.types.is_dictionary(kind):
        array.validate(full=True)
        strings = array.cast(pa.dictionary(pa.int32(), pa.large_string()))
        return without_unused_levels(from_strings(name, strings))
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = array.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        return Column(name, "date", _floats(moments.cast(pa.int64())) / MICROSECONDS_A_DAY)
    if pa.types.is_duration(kind):
        return Column(name, "number", _floats(array.cast(pa.duration("us"), safe=False).cast(pa.int64())) / 1e6)
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and not any_beyond(_floats(array), LARGEST_EXACT)):
        return Column(name, "number", _floats(array))
    if pa.types.is_decimal(kind) and kind.scale > 0:  # only the way through text rounds correctly
        return Column(name, "number", _floats(array.cast(pa.string())))
    return from_strings(name, array.cast(pa.large_string()))


def _floats(array: Any) -> Any:
    return array.cast(pa.float64(), safe=False).to_numpy()
