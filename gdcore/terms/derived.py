"""A category that is computed from numbers: the bands of `cut`, or a part of a date."""

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from gdcore.kernels.types import Codes, Floats
from gdcore.tables.levels import code_table
from gdcore.tables.table import Column
from gdcore.tables.text import level_text
from gdcore.terms.category import Category
from gdcore.terms.expressions import Expression, Keys, Table, apply
from gdcore.terms.number import Number
from gdcore.terms.quantity import Quantity
from gdcore.terms.term import Columns

_EMPTY = -1.0  # no level is negative


def derived_column(quantity: Quantity, columns: Columns) -> Column:
    """A row is empty where any of its cells is."""
    is_empty = reduce(np.logical_or, [columns[one.name].missing for one in quantity.columns])
    return Column(quantity.name, "number", np.where(is_empty, np.nan, quantity.values(columns)))


class Derived(Category, frozen=True):
    kind: str = "derived"
    quantity: Quantity  # of whole numbers from 0
    edges: list[float]  # between bands, which it numbers

    @classmethod
    def suits(cls, _column: Column) -> bool:
        return False

    @property
    def inputs(self) -> Sequence[Number]:
        return self.quantity.columns

    def column(self, columns: Columns) -> Column:
        return derived_column(self.quantity, columns)

    @cached_property
    def _known(self) -> tuple[Floats, Codes]:
        """Rising numbers and their codes. The last is NaN, for empty cells."""
        levels = sorted((*self.levels, *self.pooled), key=float)
        return np.array([*map(float, levels), np.nan]), code_table(list(map(self.code_of, levels)), self.missing_code)

    def values(self, columns: Columns) -> Codes:
        numbers, (known, codes) = self.column(columns).values, self._known
        places = known.searchsorted(numbers)
        return np.where((known[places] == numbers) | np.isnan(numbers), codes[places], np.int32(self.unseen_code))

    @property
    def tick_labels(self) -> list[str]:
        labels, ends = super().tick_labels, ["-inf", *map(level_text, self.edges), "inf"]
        if self.edges:
            bands = [f"({low},{high}]" for low, high in pairwise(ends)]
            labels[: len(self.levels)] = [bands[int(level)] for level in self.levels]
        return labels

    @property
    def weight_names(self) -> Sequence[str | None]:
        return self.slot_names

    def expression(self, weights: Floats) -> Expression:
        known = apply("*", *(apply("-", 1, apply("is.na", one.cell)) for one in self.inputs))
        key = apply("-", self.quantity.arithmetic, _EMPTY) * known + _EMPTY
        codes = [*range(len(self.levels)), self.missing_code, self.unseen_code]
        return Table((Keys(key, np.array([*map(float, self.levels), _EMPTY])),), weights[codes])
