"""A table as a blob: an Arrow IPC file of one batch, which maps into memory without a copy.

A number or date is a float64 column with NaN where it is missing. A category is a dictionary column.
"""

from typing import IO, Any

import numpy as np
import pyarrow as pa

from gdcore.tables.table import NO_LEVEL, Column, Table
from gdserve.reading.arrays import to_strings

_WRITE_BYTES = 2**23


class _Sink:
    """What Arrow expects of a file. Small writes keep the store from copying a whole column."""

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, buffer: Any) -> None:
        view = memoryview(buffer).cast("B")
        for start in range(0, len(view), _WRITE_BYTES):
            self._file.write(view[start : start + _WRITE_BYTES])


def _to_arrow(column: Column) -> pa.Array:
    values = np.ascontiguousarray(column.values)
    if column.type != "category":
        return pa.Array.from_buffers(pa.float64(), len(values), [None, pa.py_buffer(values)])
    present = pa.py_buffer(np.packbits(values != NO_LEVEL, bitorder="little"))
    codes = pa.Array.from_buffers(pa.int32(), len(values), [present, pa.py_buffer(values)])
    return pa.DictionaryArray.from_arrays(codes, to_strings(column.levels), safe=False)


def _metadata(column: Column) -> dict[str, str]:
    return {"type": column.type, "unnamed": str(int(column.unnamed))} | ({"respelt": "1"} if column.respelt else {})


def write_part(table: Table, file: IO[bytes]) -> None:
    arrays = [_to_arrow(column) for column in table.columns]
    schema = pa.schema(
        pa.field(column.name, array.type, metadata=_metadata(column))
        for column, array in zip(table.columns, arrays, strict=True)
    )
    with pa.ipc.new_file(_Sink(file), schema) as writer:
        writer.write_batch(pa.record_batch(arrays, schema))


def _from_arrow(field: pa.Field, array: pa.Array) -> Column:
    kind, unnamed = field.metadata[b"type"].decode(), field.metadata[b"unnamed"] == b"1"
    if kind != "category":
        return Column(field.name, kind, np.frombuffer(array.buffers()[1], np.float64, len(array)), unnamed=unnamed)
    codes = np.frombuffer(array.indices.buffers()[1], np.int32, len(array))
    levels = tuple(array.dictionary.to_pylist())
    return Column(field.name, kind, codes, levels, unnamed, respelt=b"respelt" in field.metadata)


def read_part(blob: pa.Buffer) -> Table:
    batch = pa.ipc.open_file(blob).get_batch(0)
    return Table(tuple(map(_from_arrow, batch.schema, batch.columns)), batch.num_rows)
