"""Making and cutting the blocks of rows that kernels read."""

from typing import Any

import numpy as np

from gdcore.kernels.types import Block, Floats
from gdcore.matrix.layout import Indices
from gdcore.matrix.threads import in_order

_STRETCH_CELLS = 2**16  # that are copied at a time, and stay in the cache


def _frozen(values: Any, dtype: type) -> Any:
    """Kernels are compiled for one kind of array: contiguous and read-only, as a mapped file is."""
    array: Any = np.ascontiguousarray(values, dtype)
    view = array.view() if array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view


_TYPES: tuple[type, ...] = (float, np.uint64, np.uint32, float, float, float, float)
_EMPTY = {dtype: _frozen((), dtype) for dtype in _TYPES}


def new_block(
    numbers: Any,
    starts: Any = None,
    slots: Any = None,
    values: Any = None,
    targets: Any = None,
    row_weights: Any = None,
    offsets: Any = None,
) -> Block:
    """float32 numbers stay so, which spares the caller's array a copy. All arithmetic is in float64."""
    types = (np.float32 if getattr(numbers, "dtype", None) == np.float32 else float, *_TYPES[1:])
    parts = zip((numbers, starts, slots, values, targets, row_weights, offsets), types, strict=True)
    return Block._make([_EMPTY[dtype] if part is None else _frozen(part, dtype) for part, dtype in parts])


def with_targets(block: Block, targets: Floats, row_weights: Floats | None = None) -> Block:
    row_weights = _EMPTY[float] if row_weights is None else _frozen(row_weights, float)
    return Block(*block[:4], _frozen(targets, float), row_weights, block.offsets)


def without_offsets(block: Block) -> Block:
    return block._replace(offsets=_EMPTY[float])


def cut(block: Block, size: int) -> list[Block]:
    """The pieces share the whole block's entries."""
    numbers, starts, slots, values, targets, row_weights, offsets = block
    pieces = ((slice(start, start + size), slice(start, start + size + 1)) for start in range(0, len(numbers), size))
    return [
        Block(numbers[rows], starts[bounds], slots, values, targets[rows], row_weights[rows], offsets[rows])
        for rows, bounds in pieces
    ]


def by_rows(numbers: Floats, rows: Indices | None = None) -> Floats:
    """Those rows, or all, one after another in memory. An array that lies so already is not copied."""
    if rows is None and numbers.flags.c_contiguous:
        return numbers
    out = np.empty((len(numbers if rows is None else rows), numbers.shape[1]), numbers.dtype)

    def fill(start: int) -> None:
        own = slice(start, start + size)
        if rows is not None and numbers.flags.c_contiguous:
            numbers.take(rows[own], axis=0, out=out[own], mode="clip")  # the default mode copies twice
        else:
            out[own] = numbers[own if rows is None else rows[own]]

    size = _STRETCH_CELLS // (numbers.shape[1] + 1) + 64
    if out.size <= 4 * _STRETCH_CELLS:
        size = len(out) or 1
    list(in_order(fill, range(0, len(out), size), a_task=64))
    return out


def take(block: Block, rows: Indices) -> Block:
    by_row = (part.take(rows, axis=0) if len(part) else None for part in block[4:])
    if not len(block.starts):
        return new_block(by_rows(block.numbers, rows), None, None, None, *by_row)
    firsts, ends = block.starts[rows].astype(np.intp), block.starts[rows + 1].astype(np.intp)
    starts = np.append(0, (ends - firsts).cumsum())
    entries = np.repeat(firsts - starts[:-1], ends - firsts) + np.arange(starts[-1])
    values = block.values[entries] if len(block.values) else None
    return new_block(by_rows(block.numbers, rows), starts, block.slots[entries], values, *by_row)


def entries(block: Block) -> tuple[Indices, Indices, Floats]:
    """The row, the slot and the value of each entry of the sparse block. Slots count from the weights' first."""
    starts = block.starts.astype(np.intp)
    own = slice(starts[0], starts[-1]) if len(starts) else slice(0)
    rows = np.repeat(np.arange(max(len(starts) - 1, 0)), np.diff(starts))
    values = block.values[own] if len(block.values) else np.ones(len(rows))
    return rows, block.slots[own].astype(np.intp) + block.numbers.shape[1] + 1, values


def as_sparse(block: Block, width: int) -> Any:
    """The sparse block as a SciPy matrix, with a column for each slot."""
    from scipy import sparse

    rows, slots, values = entries(block)
    return sparse.coo_array((values, (rows, slots)), (len(block.numbers), width))


def as_matrix(block: Block, slots: Indices, width: int) -> Floats:
    """The columns of these rising slots."""
    is_dense = slots < block.numbers.shape[1]
    if is_dense.all():
        return block.numbers[:, slots]
    return np.hstack(
        [block.numbers[:, slots[is_dense]], as_sparse(block, width).tocsc()[:, slots[~is_dense]].toarray()]
    )
