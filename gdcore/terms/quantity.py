"""Arithmetic on number columns: a weight for it, or for each of its powers, or none where it is an offset."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gdcore import limits
from gdcore.errors import RowError, quoted
from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Span
from gdcore.terms.expressions import Arithmetic, Cell, Expression, Table, apply, evaluate
from gdcore.terms.number import Number
from gdcore.terms.term import Axis, Columns, Term


class Quantity(Term, frozen=True):
    kind: str = "quantity"
    columns: list[Number]
    arithmetic: Arithmetic
    degree: int = 1

    @property
    def inputs(self) -> Sequence[Number]:
        return self.columns

    @property
    def span(self) -> Span:
        return Span(self.title, self.degree)

    @property
    def weight_names(self) -> Sequence[str]:
        return [self.name, *(f"I({self.name}^{power})" for power in range(2, self.degree + 1))]

    def values(self, columns: Columns) -> Floats:
        values = np.asarray(evaluate(self.arithmetic, columns))
        if np.count_nonzero(is_valid := abs(values) <= limits.MAGNITUDE ** (1 / self.degree)) < is_valid.size:
            row = int(is_valid.argmin())
            cells = (f"{quoted(one.name)} is {one.values(columns)[row]:g}" for one in self.columns)
            cause = f"is out of range for {quoted(self.name)}: {' and '.join(cells)}."
            raise RowError("out_of_range", row + 1, cause, self.columns[0].name)
        return values

    def encode_values(self, values: Sequence[Any]) -> Any:
        return values[0] if self.degree == 1 else np.vander(values[0], self.degree + 1, increasing=True)[:, 1:]

    @property
    def powers(self) -> list[Expression]:
        return [self.arithmetic, *(apply("^", self.arithmetic, power) for power in range(2, self.degree + 1))]

    def expression(self, weights: Floats) -> Expression:
        return apply("+", *(Table((), line) * power for line, power in zip(weights, self.powers, strict=True)))

    def axis(self, values: Floats) -> Axis:
        return self._axis_at(np.linspace(values.min(), values.max(), 2 if self.degree == 1 else 40))

    def _axis_at(self, points: Floats) -> Axis:
        is_date = isinstance(self.arithmetic, Cell) and self.columns[0].type == "date"
        return Axis(self.name, "date" if is_date else "number", points.tolist(), points)


def knots_among(values: Floats, counts: Any, most: int) -> Floats:
    """Two or more, among the different values of a number, at about equal steps of rank."""
    if len(values) > most:
        reach = np.sqrt(counts).cumsum()  # the root keeps one common value, such as 0, from taking most knots
        return np.unique(values[reach.searchsorted(np.linspace(0, reach[-1], most))])
    return values if len(values) > 1 else np.append(values, values + abs(values) + 1)


class Curve(Quantity, frozen=True):
    """A quantity as the axis of a smooth term."""

    kind: str = "knots"
    knots: list[float]

    @classmethod
    def along(cls, quantity: Quantity, knots: Floats) -> Curve:
        return cls(name=quantity.name, columns=quantity.columns, arithmetic=quantity.arithmetic, knots=knots.tolist())

    def axis(self, _values: Floats) -> Axis:
        return self._axis_at(np.array(self.knots))


class Offset(Quantity, frozen=True):
    kind: str = "offset"

    @property
    def span(self) -> Span:
        return Span(self.title, 0)

    @property
    def weight_names(self) -> Sequence[str]:
        return []

    @property
    def variables(self) -> Sequence[Term]:
        return []

    def expression(self, _weights: Floats) -> Expression:
        return self.arithmetic
