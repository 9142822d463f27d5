"""The sparse block: a row's entries times weights, and a slope times them."""

from gdcore.kernels.compiler import inlined, prefetch
from gdcore.kernels.types import Block, Floats


@inlined
def entries_of(block: Block, row: int) -> range:
    return range(block.starts[row], block.starts[row + 1])


@inlined
def entry_value(block: Block, entry: int) -> float:
    return block.values[entry] if len(block.values) else 1.0


@inlined
def fetch_starts(block: Block, row: int) -> None:
    """Well ahead of `fetch_entries`, which needs them."""
    prefetch(block.starts, row)
    prefetch(block.starts, row + 1)


@inlined
def fetch_entries(block: Block, row: int) -> None:
    for entry in range(int(block.starts[row]), int(block.starts[row + 1]) + 7, 8):
        prefetch(block.slots, entry)
        prefetch(block.values, entry if len(block.values) else 0)


@inlined
def entries_score(block: Block, w: Floats, row: int) -> float:
    """`w` starts at the sparse block's first slot, as does `out` below."""
    z = 0.0
    for entry in entries_of(block, row):
        z += entry_value(block, entry) * w[block.slots[entry]]
    return z


@inlined
def add_entries(block: Block, row: int, amount: float, out: Floats) -> None:
    for entry in entries_of(block, row):
        out[block.slots[entry]] += amount * entry_value(block, entry)
