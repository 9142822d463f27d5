"""From the terms of a formula to terms that have learnt from the training rows."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from gdcore import limits
from gdcore.formulas.expansion import STANDALONE, Factors, Formula, has_contrasts
from gdcore.formulas.syntax import Node, call
from gdcore.kernels.types import Floats
from gdcore.matrix.design import spread_rows
from gdcore.terms.category import Category
from gdcore.terms.number import Number
from gdcore.terms.product import Product
from gdcore.terms.quantity import Curve, Offset, Quantity, knots_among
from gdcore.terms.smooth import LevelPairs, Smooth
from gdcore.terms.term import Term
from gdcore.terms.text import Text
from gdcore.terms.variables import Variables, only_argument

CURVE_KNOTS = 128  # at most
SURFACE_CELLS = 1024
KNOT_ROWS = 200_000  # beyond so many, a sample places the knots


class Builder:
    def __init__(self, variables: Variables) -> None:
        self.variables, self.columns = variables, variables.columns
        self._distinct: dict[str, tuple[Floats, Any]] = {}
        self._standalones: dict[Node, Term] = {}

    def terms(self, formula: Formula) -> list[Term]:
        def variable(node: Node) -> Term | None:
            if node.kind == "column" and node.text in formula.of_dot:
                return self.variables.defaults.get(node.text)  # unless it is useless
            return self.standalone(node) if node.calls(*STANDALONE) else self.variables.variable(node)

        def is_category(node: Node) -> bool:
            return not node.calls(*STANDALONE) and isinstance(variable(node), Category)

        products = [term for term in formula.terms if all(map(variable, term))]
        alone = {term[0] for term in products if len(term) == 1}
        terms: list[Term] = []
        for term, contrasts in zip(products, has_contrasts(products, is_category, formula.has_bias), strict=True):
            found = zip(filter(None, map(variable, term)), contrasts, strict=True)
            factors = [one if loses or term[0].calls("s") else one.without_baseline() for one, loses in found]
            terms += self._slopes(term[0], alone) if term[0].calls("s") else []
            terms.append(factors[0] if len(term) == 1 else self._product(term, factors))
        return terms

    def _product(self, nodes: Factors, factors: list[Term]) -> Product:
        pairs = zip(nodes, factors, strict=True)
        factors = [self.variables.quantity(node) if isinstance(one, Number) else one for node, one in pairs]
        return Product.of(factors, self.columns, self.variables.rows.weights)

    def _slopes(self, smooth: Node, alone: set[Node]) -> list[Term]:
        """Curves are flat beyond their knots, so a straight line carries the trend. It joins the terms `alone`."""
        is_curve = len(smooth.parts) == 1
        numbers = [node for node in smooth.parts if node not in alone and not self.variables.is_category(node)]
        numbers = [node for node in numbers if is_curve or call("s", node) not in alone]
        alone.update(numbers)
        return [self.variables.quantity(node).but(label=smooth.written() if is_curve else None) for node in numbers]

    def standalone(self, node: Node) -> Term:
        """For `s`, without its slopes."""
        if node not in self._standalones:
            build = {"s": self._smooth, "text": self._text, "offset": self._offset}[node.text]
            self._standalones[node] = build(node)
        return self._standalones[node]

    def _text(self, node: Node) -> Term:
        return Text.learn(self.variables.column_in(node, "category"), self.variables.rows)

    def _offset(self, node: Node) -> Term:
        quantity = self.variables.quantity(only_argument(node))
        return Offset(
            name=quantity.name, label=node.written(), columns=quantity.columns, arithmetic=quantity.arithmetic
        )

    def _smooth(self, node: Node) -> Term:
        if len(set(node.parts)) < len(node.parts) or len(node.parts) > 2:
            raise node.fault("s() takes one variable, or two different ones.")
        name, rows = node.written(), self.row_count
        categories = [
            self.variables.variable(part).without_baseline() for part in node.parts if self.variables.is_category(part)
        ]
        numbers = [self.variables.quantity(part) for part in node.parts if not self.variables.is_category(part)]
        if not numbers:
            is_pair = len(categories) == 2
            return (
                LevelPairs.of(name, categories, self.columns) if is_pair else categories[0].but(label=name, strength=1)
            )
        if len(node.parts) == 1:
            return Smooth(name=name, axes=[self.curve(numbers[0], min(CURVE_KNOTS, 2 * math.isqrt(rows)))])
        cells = int(np.clip(8 * math.isqrt(rows), 100, SURFACE_CELLS))
        coarser = (
            categories[0].span.size
            if categories
            else min(len(self.curve(one, math.isqrt(cells)).knots) for one in numbers)
        )
        knots = int(np.clip(cells // coarser, 4, CURVE_KNOTS // 2))
        if coarser * knots > limits.WEIGHTS:
            raise node.fault(f"It has over the limit of {limits.WEIGHTS:,} weights.", "too_many_weights")
        return Smooth(name=name, axes=[*categories, *(self.curve(one, knots) for one in numbers)])

    def curve(self, quantity: Quantity, knots: int) -> Curve:
        if quantity.name not in self._distinct:
            values = quantity.values(self.columns)
            self._distinct[quantity.name] = np.unique(values[self._knot_rows], return_counts=True)
        return Curve.along(quantity, knots_among(*self._distinct[quantity.name], knots))

    @cached_property
    def row_count(self) -> int:
        return len(next(iter(self.columns.values())).values)

    @cached_property
    def _knot_rows(self) -> Any:
        return slice(None) if self.row_count <= KNOT_ROWS else spread_rows(self.row_count, KNOT_ROWS)
