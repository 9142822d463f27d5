"""A design matrix: dense numbers, plus integer codes for categories, whose levels are never expanded."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from gdcore.kernels.types import Block, Codes, Floats, Scaling
from gdcore.parallel import in_order

Indices = NDArray[np.intp]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

BLOCK_CELLS = 2**20
ROW_OVERHEAD = 8  # a row's loss costs about as much as this many cells


class Layout:
    """Which slot of a line of weights belongs to which column.

    The numbers come first, then the bias, then for each category its levels and one slot for unseen levels.
    The first level is the baseline. It and the unseen slot are never trained.
    """

    def __init__(self, names: Sequence[str], levels: Sequence[int]) -> None:
        """`levels` counts each column's levels, 0 for a number."""
        self.names = names
        self.levels = levels
        self.number_columns = [column for column, count in enumerate(levels) if not count]
        self.category_columns = [column for column, count in enumerate(levels) if count]
        self.bias = len(self.number_columns)
        self.categories: list[slice] = []
        self.width = self.bias + 1
        for column in self.category_columns:
            self.categories.append(slice(self.width, self.width + levels[column]))
            self.width += levels[column] + 1
        self.first_slots: Codes = np.array([slots.start for slots in self.categories], np.int32)

    @cached_property
    def owners(self) -> Indices:
        """The column of each slot that has a weight, and −1 for the others."""
        owners = np.full(self.width, -1)
        owners[: self.bias] = self.number_columns
        for column, slots in zip(self.category_columns, self.categories, strict=True):
            owners[slots.start + 1 : slots.stop] = column
        return owners

    @cached_property
    def weight_slots(self) -> Indices:
        """The slots of the weights, in the order of the columns."""
        return self.owners.argsort(kind="stable")[1 + 2 * len(self.categories) :]

    def unscaled(self, fit_bias: bool = True) -> Scaling:
        scale = (self.owners >= 0).astype(float)
        scale[self.bias] = fit_bias
        return Scaling(np.zeros(self.bias), scale, self.first_slots)

    def with_unseen(self, weights: Floats, shares: Floats) -> Floats:
        """A level that training never saw gets its column's average effect."""
        filled = weights.copy()
        for slots in self.categories:
            filled[:, slots.stop] = weights[:, slots] @ shares[slots]
        return filled

    def names_by_size(self, sizes: Floats, share: float) -> list[str]:
        """The columns that have a slot of at least `share` of the largest size, largest first."""
        slots = self.weight_slots[np.argsort(-sizes[self.weight_slots], kind="stable")]
        notable = slots[sizes[slots] >= share * sizes[slots].max(initial=1e-300)]
        return [self.names[column] for column in dict.fromkeys(self.owners[notable].tolist())]


def _frozen(values: Any, dtype: type) -> Any:
    """Kernels are compiled for one kind of array: contiguous and read-only, as a mapped file is."""
    array: Any = np.ascontiguousarray(values, dtype)
    view = array.view() if array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view


_NONE = _frozen((), float)


def new_block(numbers: Any, codes: Any, targets: Any = None, row_weights: Any = None) -> Block:
    by_row = (_NONE if values is None else _frozen(values, float) for values in (targets, row_weights))
    return Block(_frozen(numbers, float), _frozen(codes, np.int32), *by_row)


def block_rows(columns: int) -> int:
    return max(256, BLOCK_CELLS // (columns + ROW_OVERHEAD))


def cut(block: Block, size: int) -> list[Block]:
    starts = range(0, len(block.numbers), size)
    return [Block._make(part[start : start + size] for part in block) for start in starts]


class Design:
    """Rows to train on. The arrays may be mapped from a file larger than memory.

    A code counts from 0 within its category; one past the last level means unseen. A class is its position.
    """

    def __init__(self, layout: Layout, whole: Block, classes: int = 0) -> None:
        self.layout = layout
        self.whole = whole
        self.classes = classes
        self.outputs = classes if classes > 2 else 1
        self.rows = len(whole.numbers)
        self.columns = len(layout.levels)
        # A table of middling size is cut in four, so that it too can use several cores.
        full = block_rows(self.columns)
        self.block_size = min(full, -(-self.rows // 4)) if self.rows * self.outputs > full // 2 else full
        self.total_weight = float(whole.row_weights.sum()) if len(whole.row_weights) else float(self.rows)

    @cached_property
    def blocks(self) -> list[Block]:
        return [self.whole] if self.rows <= self.block_size else cut(self.whole, self.block_size)

    @property
    def row_weights(self) -> Floats | None:
        return self.whole.row_weights if len(self.whole.row_weights) else None

    def map(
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

    def weighted_by_class(self, factors: Sequence[float]) -> "Design":
        row_weights = np.array(factors)[self.whole.targets.astype(np.intp)]
        if self.row_weights is not None:
            row_weights *= self.row_weights
        return Design(self.layout, new_block(*self.whole[:3], row_weights), self.classes)

    def take(self, rows: Indices) -> "Design":
        parts = (part.take(rows, axis=0) if len(part) else part for part in self.whole)
        return Design(self.layout, new_block(*parts), self.classes)

    def sample(self, size: int) -> "Design":
        """One row at random from each of `size` equal stretches, which suits sorted and periodic rows alike."""
        if size >= self.rows:
            return self
        places = np.arange(size) + np.random.RandomState(0).random_sample(size)
        return self.take((places * (self.rows / size)).astype(np.intp))
