"""A design matrix, and passes over it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Concatenate, cast

import numpy as np

from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import cut, take, with_targets
from gdcore.matrix.layout import Indices, Layout
from gdcore.matrix.threads import in_order

BLOCK_CELLS = 2**20
ROW_OVERHEAD = 8  # a row's loss costs about as much as this many cells


def block_rows(columns: int) -> int:
    return max(256, BLOCK_CELLS // (columns + ROW_OVERHEAD))


def spread_rows(rows: int, size: int) -> Indices:
    """One at random from each of `size` equal stretches, which suits sorted and periodic rows alike."""
    if size >= rows:
        return np.arange(rows)
    return ((np.arange(size) + np.random.RandomState(0).random_sample(size)) * (rows / size)).astype(np.intp)


def are_counts(row_weights: Floats) -> bool:
    return not (row_weights % 1).any()


class Design:
    """Rows to train on. The arrays may be mapped from a file larger than memory. A class is its position."""

    def __init__(self, layout: Layout, whole: Block, classes: int = 0) -> None:
        self.layout = layout
        self.whole = whole
        self.classes = classes
        self.outputs = classes if classes > 2 else 1
        self.rows = len(whole.numbers)
        self.columns = layout.bias + -(-len(whole.slots) // max(self.rows, 1))  # the cells of an average row
        # Each block has a gradient of its own, which must be small beside its cells.
        full = max(block_rows(self.columns), 8 * layout.width // (self.columns + 1))
        # A table of middling size is cut in four, so that it too can use several cores.
        self.block_size = min(full, -(-self.rows // 4)) if self.rows * self.outputs > full // 2 else full
        self.total_weight = float(whole.row_weights.sum()) if len(whole.row_weights) else float(self.rows)
        self._kept: dict[str, tuple[object, Any]] = {}

    def kept[Result](self, kind: str, key: object, compute: Callable[[], Result]) -> Result:
        """The last result of each kind is kept, for the fits along a path of penalties."""
        if (found := self._kept.get(kind)) is None or found[0] != key:
            found = self._kept[kind] = key, compute()
        return cast(Result, found[1])

    @cached_property
    def blocks(self) -> list[Block]:
        return [self.whole] if self.rows <= self.block_size else cut(self.whole, self.block_size)

    @property
    def row_weights(self) -> Floats | None:
        return self.whole.row_weights if len(self.whole.row_weights) else None

    @cached_property
    def observations(self) -> float:
        """Whole row weights count rows. Others have no unit, so each row is one."""
        return self.total_weight if self.row_weights is None or are_counts(self.row_weights) else self.rows

    def map[**Arguments, Result](
        self,
        function: Callable[Concatenate[Block, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Iterator[Result]:
        """One pass. A subclass may send `function`, which is always importable, to where the blocks are."""
        return in_order(lambda block: function(block, *args, **kwargs), self.blocks)

    def sum(self, function: Callable[Concatenate[Block, ...], Floats], *args: Any) -> Floats:
        parts = self.map(function, *args)
        total = next(parts)
        for part in parts:
            total += part
        return total

    def weighted_by_class(self, factors: Sequence[float]) -> Design:
        row_weights = np.array(factors)[self.whole.targets.astype(np.intp)]
        if self.row_weights is not None:
            row_weights *= self.row_weights
        return Design(self.layout, with_targets(self.whole, self.whole.targets, row_weights), self.classes)

    def take(self, rows: Indices) -> Design:
        return Design(self.layout, take(self.whole, rows), self.classes)

    def sample(self, size: int) -> Design:
        return self if size >= self.rows else self.take(spread_rows(self.rows, size))
