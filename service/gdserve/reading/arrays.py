"""Long arrays, worked on without long temporaries, and their texts in Arrow.

Arrow's own `array` imports pandas, which takes longer than most tables do to read.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from gdserve.memory import large_array

BLOCK_ROWS = 2**16


def blocks(rows: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS))


def mapped(change: Callable[[Any], Any], values: NDArray[Any], out: NDArray[Any] | None = None) -> NDArray[Any]:
    """`change(values)`, written to `out`, or else over `values` unless those are read-only."""
    if out is None:
        out = values if values.flags.writeable else room_for_column(len(values), values.dtype)
    for block in blocks(len(values)):
        out[block] = change(values[block])
    return out


def room_for_column(rows: int, dtype: DTypeLike) -> NDArray[Any]:
    return large_array((rows,), dtype, of=32)


def compacted(values: NDArray[Any], keep: NDArray[np.bool_]) -> NDArray[Any]:
    """`values[keep]`, written over `values`."""
    end = 0
    for block in blocks(len(values)):
        kept = values[block][keep[block]]
        values[end : end + len(kept)] = kept
        end += len(kept)
    return values[:end]


def to_strings(texts: Sequence[str]) -> Any:
    data, offsets = bytearray(), np.zeros(len(texts) + 1, np.int64)
    for block in blocks(len(texts)):
        joined = "".join(texts[block])
        data += joined.encode()
        offsets[1:][block] = list(map(len, texts[block] if joined.isascii() else map(str.encode, texts[block])))
    return pa.Array.from_buffers(pa.large_string(), len(texts), [None, *map(pa.py_buffer, (offsets.cumsum(), data))])


def to_texts(strings: Any) -> Iterator[str]:
    for start in range(0, len(strings), 4096):  # other threads run between slices
        yield from strings[start : start + 4096].to_pylist()
