"""Arrow arrays to and from NumPy's. Arrow's own ways import pandas, which takes longer than most tables do to read."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from gdcore.tables.table import Column
from gdcore.tables.text import LARGEST_EXACT

MICROSECONDS_A_DAY = 86_400_000_000


def to_numpy(array: Any, dtype: DTypeLike, null: float) -> NDArray[Any]:
    """An Arrow array of that type, with `null` for its nulls."""
    values: NDArray[Any] = np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]
    return np.where(to_mask(array.is_valid()), values, null) if array.null_count else values


def to_mask(booleans: Any) -> NDArray[np.bool_]:
    bits = np.unpackbits(np.frombuffer(booleans.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[booleans.offset : booleans.offset + len(booleans)].view(bool)


def to_strings(texts: Sequence[str]) -> Any:
    data, offsets = bytearray(), np.zeros(len(texts) + 1, np.int64)
    for start in range(0, len(texts), step := 1024):
        data += (joined := "".join(some := texts[start : start + step])).encode()
        offsets[1:][start : start + step] = list(map(len, some if joined.isascii() else map(str.encode, some)))
    return pa.Array.from_buffers(pa.large_string(), len(texts), [None, *map(pa.py_buffer, (offsets.cumsum(), data))])


def to_texts(strings: Any) -> Iterator[Any]:
    """Some at a time, so that other threads run between."""
    for start in range(0, len(strings), step := 4096):
        yield from strings[start : start + step].to_pylist()


def as_one_string(content: Any) -> Any:
    """An array of one string, without a copy of these bytes."""
    offsets = pa.py_buffer(np.array([0, len(content)], np.int64))
    return pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(content)])


def floats(array: Any) -> NDArray[np.float64]:
    return to_numpy(array if array.type == pa.float64() else array.cast(pa.float64(), safe=False), np.float64, np.nan)


def numbers_or_dates(name: str, array: Any) -> Column | None:
    """None for what has to be read as text, such as whole numbers too long for a float64."""
    kind = array.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        moments = array.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        return Column(name, "date", floats(moments.cast(pa.int64())) / MICROSECONDS_A_DAY)
    if pa.types.is_duration(kind):
        return Column(name, "number", floats(array.cast(pa.duration("us"), safe=False).cast(pa.int64())) / 1e6)
    if pa.types.is_decimal(kind) and kind.scale > 0:  # only the way through text rounds correctly
        return Column(name, "number", floats(array.cast(pa.string())))
    if pa.types.is_floating(kind):
        return Column(name, "number", floats(array))
    if pa.types.is_integer(kind) and not (abs(numbers := floats(array)) >= LARGEST_EXACT).any():
        return Column(name, "number", numbers)
    return None
