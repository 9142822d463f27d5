"""A table as a blob: an Arrow IPC file of one batch, which maps into memory without a copy.

A number or date is a float64 column with NaN where it is missing. A category is a dictionary column.
A sparse matrix is a list of indices and values for each row.
"""

import json
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa

from gdcore.tables.arrow import to_numpy, to_strings, to_texts
from gdcore.tables.table import NO_LEVEL, Column, Fault, Table
from gdserve.store.checksums import Hashing, verified

_WRITE_BYTES = 2**23


class _Sink:
    """What Arrow expects of a file. Small writes keep the store from copying a whole column."""

    closed = False

    def __init__(self, file: Hashing) -> None:
        self._file = file

    def write(self, buffer: Any) -> None:
        view = memoryview(buffer).cast("B")
        for start in range(0, len(view), _WRITE_BYTES):
            self._file.write(view[start : start + _WRITE_BYTES])


def _plain(values: Any, dtype: type = np.float64) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values, dtype))
    return pa.Array.from_buffers(pa.from_numpy_dtype(dtype), len(values), [None, buffer])


def _to_arrow(column: Column) -> pa.Array:
    if (matrix := column.values).ndim == 2:
        pairs = pa.StructArray.from_arrays([_plain(matrix.indices, np.int32), _plain(matrix.data)], ["index", "value"])
        return pa.LargeListArray.from_arrays(_plain(matrix.indptr, np.int64), pairs)
    if column.type != "category":
        return _plain(column.values)
    values = np.ascontiguousarray(column.values)
    present = pa.py_buffer(np.packbits(values != NO_LEVEL, bitorder="little"))
    codes = pa.Array.from_buffers(pa.int32(), len(values), [present, pa.py_buffer(values)])
    return pa.DictionaryArray.from_arrays(codes, to_strings(column.levels), safe=False)


def _metadata(column: Column) -> dict[str, str]:
    optional = {
        "respelt": "1" * column.respelt,
        "unit": column.unit,
        "fault": column.fault and json.dumps(column.fault),
    }
    return {"type": column.type, "unnamed": str(int(column.unnamed))} | {
        key: own for key, own in optional.items() if own
    }


def write_part(table: Table, file: IO[bytes]) -> None:
    arrays = [_to_arrow(column) for column in table.columns]
    schema = pa.schema(
        pa.field(column.name, array.type, metadata=_metadata(column))
        for column, array in zip(table.columns, arrays, strict=True)
    )
    with pa.ipc.new_file(_Sink(hashing := Hashing(file)), schema) as writer:
        writer.write_batch(pa.record_batch(arrays, schema))
    hashing.finish()


def _as_matrix(lists: pa.Array) -> Any:
    from scipy import sparse

    parts = (
        (lists.values.field("value"), np.float64),
        (lists.values.field("index"), np.int32),
        (lists.offsets, np.int64),
    )
    values, indices, starts = (to_numpy(array, dtype, 0) for array, dtype in parts)
    starts = starts.astype(np.int32) if len(values) < 2**31 else starts  # or SciPy would copy the indices to match
    return sparse.csr_array((values, indices, starts), (len(lists), int(indices.max(initial=1)) + 1))


def _from_arrow(field: pa.Field, array: pa.Array) -> Column:
    notes = {key.decode(): value.decode() for key, value in field.metadata.items()}
    if pa.types.is_large_list(field.type):
        return Column(field.name, "number", _as_matrix(array))
    if notes["type"] == "category":
        values, levels = (
            np.frombuffer(array.indices.buffers()[1], np.int32, len(array)),
            tuple(to_texts(array.dictionary)),
        )
    else:
        values, levels = np.frombuffer(array.buffers()[1], np.float64, len(array)), ()
    fault = Fault(*json.loads(notes["fault"])) if "fault" in notes else None
    column = Column(field.name, notes["type"], values, levels, notes["unnamed"] == "1")
    return replace(column, respelt="respelt" in notes, unit=notes.get("unit"), fault=fault)


def read_part(blob: pa.Buffer) -> Table:
    batch = pa.ipc.open_file(verified(blob)).get_batch(0)
    return Table(tuple(map(_from_arrow, batch.schema, batch.columns, strict=True)), batch.num_rows)
