"""Terms with a penalty of their own: curves, surfaces, a curve for each level, and pairs of levels."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from gdcore.kernels.curves import spread
from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Span
from gdcore.tables.text import date_text, level_text
from gdcore.terms.category import Category, cell_number
from gdcore.terms.expressions import Expression, Keys, Knots, Table
from gdcore.terms.quantity import Curve
from gdcore.terms.term import AnyTerm, Columns, Entries, Term


@lru_cache(maxsize=256)
def _line_roughness(knots: int) -> Floats:
    """Bends count most, then steps, and least the heights, so that a curve without support is flat and at 0."""
    steps, bends = (np.diff(np.eye(knots), order, axis=0) for order in (1, 2))
    matrix = np.pad(bends.T @ bends * knots**2 / 16 + steps.T @ steps + np.eye(knots) / knots**2, (0, 2))
    return np.column_stack([matrix.diagonal(distance)[:knots] for distance in range(3)])


class Smooth(Term, frozen=True):
    """A weight for each knot, and straight lines between them. Of two axes, the first may be a category."""

    kind: str = "smooth"
    axes: list[AnyTerm]
    strength: float = 1.0

    @property
    def variables(self) -> Sequence[Term]:
        return self.axes

    @cached_property
    def _shape(self) -> list[int]:
        return [len(axis.knots) if isinstance(axis, Curve) else axis.span.size for axis in self.axes]

    @cached_property
    def _knots(self) -> list[Floats]:
        return [np.array(axis.knots) for axis in self.axes if isinstance(axis, Curve)]

    def _roughness(self) -> Floats:
        *lines, length = self._shape
        along = np.tile(_line_roughness(length), (math.prod(lines), 1))
        if len(self._knots) == 1:
            return along
        bands = np.pad(along, ((0, 0), (0, 2 * length - 2)))
        bands[:, ::length] += _line_roughness(lines[0]).repeat(length, axis=0)
        return bands

    @cached_property
    def span(self) -> Span:
        return Span(self.name, math.prod(self._shape), "sparse", units=[1], prior=self.strength * self._roughness())

    @property
    def weight_names(self) -> Sequence[str]:
        def places(axis: Term) -> list[str]:
            if isinstance(axis, Category):
                return [*axis.tick_labels, "(new)"]
            shown = axis.axis(np.empty(0))
            return list(map(date_text if shown.type == "date" else level_text, shown.values))

        return [f"{self.name}@{', '.join(place)}" for place in itertools.product(*map(places, self.axes))]

    @property
    def entry_count(self) -> int:
        return int(2 ** len(self._knots))

    def encode_values(self, values: Sequence[Any]) -> Entries:
        slots, shares = (np.empty((len(values[0]), self.entry_count), kind) for kind in (np.int32, float))
        slots[:, 0], shares[:, 0] = values[0] if isinstance(self.axes[0], Category) else 0, 1
        for number, (x, knots) in enumerate(zip(values[-len(self._knots) :], self._knots, strict=True)):
            (x := np.ascontiguousarray(x, float).view()).flags.writeable = False  # as a mapped file is
            spread(x, knots, 2**number, slots, shares)
        return Entries(slots, shares)

    def expression(self, weights: Floats) -> Expression:
        def stated(axis: Any) -> Knots | Keys:
            if isinstance(axis, Curve):
                return Knots(axis.arithmetic, np.array(axis.knots))
            return Keys(cell_number([axis]), np.arange(float(axis.unseen_code)))

        return Table(tuple(map(stated, self.axes)), weights.reshape(*self._shape, -1))


def are_rare(levels: Sequence[int], rows: int) -> bool:
    """Whether the pairs of two categories with so many levels are."""
    return math.prod(levels) > max(1_000, rows / 10) and min(levels) > 20


class LevelPairs(Term, frozen=True):
    """A shrunk weight for each pair of levels that training met more than once, and one for all others."""

    kind: str = "level_pairs"
    categories: list[AnyTerm]
    cells: Sequence[int] = ()  # the pairs, numbered as in a grid
    strength: float | None = None  # among many rare pairs, only held-out rows can tell it, so they are under `l2`

    @classmethod
    def of(cls, name: str, categories: Sequence[Term], columns: Columns) -> Self:
        pairs = cls(name=name, categories=list(categories))
        cells, counts = np.unique(pairs._numbered([one.values(columns) for one in categories]), return_counts=True)
        is_rare = are_rare([one.span.size for one in categories], int(counts.sum()))
        return pairs.but(cells=cells[counts > 1].tolist(), strength=None if is_rare else 1)

    @property
    def needs_ridge(self) -> bool:
        return self.strength is None

    @property
    def variables(self) -> Sequence[Category]:
        return [one for one in self.categories if isinstance(one, Category)]

    @cached_property
    def _keys(self) -> Any:
        return np.array([*self.cells, np.iinfo(np.int64).max])

    @cached_property
    def span(self) -> Span:
        prior = None if self.strength is None else np.full((len(self._keys), 1), self.strength)
        return Span(self.name, len(self._keys), "sparse", units=[1], prior=prior)

    @property
    def weight_names(self) -> Sequence[str]:
        first, second = (one.tick_labels for one in self.variables)
        pairs = (divmod(cell, len(second) + 1) for cell in self.cells)
        return [*(f"{self.name}@{first[one]}, {second[other]}" for one, other in pairs), f"{self.name}@(other)"]

    def _numbered(self, codes: Sequence[Any]) -> Any:
        return codes[0].astype(np.int64) * self.categories[1].span.size + codes[1]

    def encode_values(self, values: Sequence[Any]) -> Entries:
        places = self._keys.searchsorted(cells := self._numbered(values))
        return Entries(np.where(self._keys[places] == cells, places, len(self.cells)).astype(np.int32)[:, None])

    def expression(self, weights: Floats) -> Expression:
        return Table((Keys(cell_number(self.variables), np.array(self.cells, float)),), weights)
