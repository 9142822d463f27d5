"""The order of an epoch's rows, which follows from the seed and the epoch's number alone.

Seeded results depend on every detail here.
"""

import numpy as np

from gdcore.design import Design, block_rows
from gdcore.kernels.random import draw, shuffle
from gdcore.kernels.types import Order

WINDOW_BLOCKS = 64  # about 500 MB: rows mix within a window, so that a larger table is not read at random


def epoch_order(design: Design, order: str, seed: int, epoch: int) -> Order:
    size = block_rows(design.columns)
    if order == "given":
        return np.arange(design.rows, dtype=np.uint32)
    if design.rows <= size * WINDOW_BLOCKS:
        return _mixed(np.arange(design.rows, dtype=np.uint32), order, (seed, epoch, 0))
    starts = np.arange(0, design.rows, size, dtype=np.uint32)
    shuffle(starts, (seed, epoch, 0))
    rows, done = np.empty(design.rows, np.uint32), 0
    for number, window in enumerate(np.array_split(starts, -(-len(starts) // WINDOW_BLOCKS)), start=1):
        members = np.concatenate([np.arange(at, min(at + size, design.rows), dtype=np.uint32) for at in window])
        rows[done : done + len(members)] = _mixed(members, order, (seed, epoch, number))
        done += len(members)
    return rows


def _mixed(rows: Order, order: str, stream: tuple[int, int, int]) -> Order:
    if order == "shuffle":
        shuffle(rows, stream)
        return rows
    places = np.empty_like(rows)
    draw(places, len(rows), stream)
    return rows[places]
