"""The order of an epoch's rows, which follows from the seed and the epoch's number alone.

Seeded results depend on every detail here.
"""

from concurrent.futures import Future
from functools import partial

import numpy as np

from gdcore.kernels.random import draw, shuffle
from gdcore.kernels.types import Order
from gdcore.matrix.design import Design, block_rows
from gdcore.matrix.threads import pool

WORTH_A_THREAD = 10_000  # rows
WINDOW_BLOCKS = 64  # about 500 MB: rows mix within a window, so that a larger table is not read at random


class Orders:
    """On a large table, another core prepares the order of the epoch after the one in use."""

    def __init__(self, design: Design, order: str, seed: int, end: int) -> None:
        self._of_epoch, self._varies, self._end = partial(epoch_order, design, order, seed), order != "given", end
        self._current: tuple[int, Order] | None = None
        self._next: Future[Order] | None = None

    def of(self, epoch: int) -> Order:
        """Epochs are asked for in turn."""
        if self._current is None or (self._varies and self._current[0] != epoch):
            self._current = epoch, self._next.result() if self._next else self._of_epoch(epoch)
            if self._varies and len(self._current[1]) > WORTH_A_THREAD and epoch + 1 < self._end:
                self._next = pool().submit(self._of_epoch, epoch + 1)
        return self._current[1]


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
        members = np.concatenate(
            [np.arange(at, min(at + size, design.rows), dtype=np.uint32) for at in window.tolist()]
        )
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
