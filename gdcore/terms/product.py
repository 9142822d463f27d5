"""A product of numbers and categories, with a weight for each combination of levels."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from gdcore import limits
from gdcore.errors import TrainingError, quoted
from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Span
from gdcore.terms.category import Category, cell_number
from gdcore.terms.expressions import Expression, Keys, Table, apply
from gdcore.terms.quantity import Quantity
from gdcore.terms.term import AnyTerm, Columns, Entries, Term


class Product(Term, frozen=True):
    """Its slots form a grid: by the powers of its numbers, and then by each category's codes."""

    kind: str = "product"
    factors: list[AnyTerm]
    shares: Sequence[list[float]] = ()  # of each category's levels, by which an unseen one gets the average effect
    units: Sequence[float] = ()  # for each power, beside categories

    @classmethod
    def of(cls, factors: Sequence[Term], columns: Columns, row_weights: Floats | None) -> Self:
        product = cls(name=":".join(factor.title for factor in factors), factors=list(factors))
        if (size := math.prod(factor.span.size for factor in factors)) > limits.WEIGHTS:
            message = f"{quoted(product.name)} has {size:,} weights, and the limit is {limits.WEIGHTS:,}."
            raise TrainingError("too_many_weights", message)
        if not product._categories:
            return product
        values = [factor.values(columns) for factor in factors]
        counts = [np.bincount(codes, row_weights, one.unseen_code) for one, codes in product._coded(values)]
        sizes = np.sqrt(np.average(product._numbers(values) ** 2, axis=0, weights=row_weights))
        units = 1 / np.where(sizes > 0, sizes, 1)
        return product.but(shares=[(own / own.sum()).tolist() for own in counts], units=units.tolist())

    @property
    def variables(self) -> Sequence[Term]:
        return self.factors

    @cached_property
    def _categories(self) -> list[Category]:
        return [factor for factor in self.factors if isinstance(factor, Category)]

    @cached_property
    def _quantities(self) -> list[Quantity]:
        return [factor for factor in self.factors if isinstance(factor, Quantity)]

    @cached_property
    def _shape(self) -> tuple[int, ...]:
        return math.prod(one.degree for one in self._quantities), *(one.span.size for one in self._categories)

    @cached_property
    def span(self) -> Span:
        if not self._categories:
            return Span(self.name, self._shape[0])
        is_baseline = np.zeros(self._shape, bool)
        for axis, category in enumerate(self._categories, start=1):
            is_baseline.swapaxes(0, axis)[0] |= category.has_baseline
        for axis in range(1, is_baseline.ndim):
            is_baseline.swapaxes(0, axis)[-1] = False
        baselines, shares = np.flatnonzero(is_baseline).tolist(), list(map(np.array, self.shares))
        return Span(self.name, is_baseline.size, "sparse", baselines, self.units, shares=shares)

    @property
    def weight_names(self) -> Sequence[str | None]:
        by_axis = [*(one.weight_names for one in self._quantities), *(one.slot_names for one in self._categories)]
        in_grid: list[Term] = [*self._quantities, *self._categories]
        as_written = [in_grid.index(factor) for factor in self.factors]
        cells: Any = itertools.product(*by_axis)
        return [None if None in names else ":".join(names[at] for at in as_written) for names in cells]

    @property
    def entry_count(self) -> int:
        return self._shape[0]

    def without_baseline(self) -> Self:
        return self.but(factors=[factor.without_baseline() for factor in self.factors])

    def _coded(self, values: Sequence[Any]) -> list[tuple[Category, Any]]:
        return [(one, own) for one, own in zip(self.factors, values, strict=True) if isinstance(one, Category)]

    def _numbers(self, values: Sequence[Any]) -> Floats:
        numbers = np.ones((len(values[0]), 1))
        for factor, own in zip(self.factors, values, strict=True):
            if isinstance(factor, Quantity):
                powers = factor.encode_values([own]).reshape(len(own), 1, -1)
                numbers = (numbers[:, :, None] * powers).reshape(len(own), -1)
        return numbers

    def encode_values(self, values: Sequence[Any]) -> Any:
        if not self._categories:
            return self._numbers(values)
        cells = np.ravel_multi_index([codes for _, codes in self._coded(values)], self._shape[1:])
        slots = cells[:, None] + np.arange(self._shape[0]) * math.prod(self._shape[1:])
        return Entries(slots.astype(np.int32), self._numbers(values) if self._quantities else None)

    def expression(self, weights: Floats) -> Expression:
        by_power, parts = weights.reshape(self._shape[0], -1, weights.shape[1]), []
        for own, powers in zip(by_power, itertools.product(*(one.powers for one in self._quantities)), strict=True):
            axes = (Keys(cell_number(self._categories), np.arange(len(own) - 1.0)),) if self._categories else ()
            parts.append(apply("*", Table(axes, own if axes else own[0]), *powers))
        return apply("+", *parts)
