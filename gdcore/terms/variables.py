"""The variables of a formula: columns, arithmetic on them, and the categories that they give."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from gdcore import limits
from gdcore.errors import quoted, suggestion
from gdcore.formulas.expansion import STANDALONE
from gdcore.formulas.syntax import Node
from gdcore.kernels.types import Floats
from gdcore.options import Label
from gdcore.tables.levels import as_category
from gdcore.tables.table import Column
from gdcore.terms import calendar
from gdcore.terms.category import Category
from gdcore.terms.derived import Derived, derived_column
from gdcore.terms.expressions import Arithmetic, Call, Cell, apply, evaluate
from gdcore.terms.number import Number
from gdcore.terms.quantity import Quantity
from gdcore.terms.term import Term, TrainingRows

MOST_DEGREE = 10
MOST_PARTS = 100  # of one variable: the edges of `cut`, or the operands of arithmetic

_ON_NUMBERS = ("log", "log1p", "sqrt", "exp", "abs")
_LOG_BASES = {"log2": 2, "log10": 10}
_OF_CATEGORIES = ("factor", "cut", *calendar.PARTS)
_FUNCTIONS = (*_ON_NUMBERS, *_LOG_BASES, "I", "is.na", "poly", *_OF_CATEGORIES, *STANDALONE)


class Variables:
    """`columns` hold only the training rows. `defaults` are the terms that they would be without a formula."""

    def __init__(
        self,
        columns: Mapping[str, Column],
        row_weights: Floats | None,
        baselines: Mapping[str, Label],
        defaults: Sequence[Term] = (),
    ) -> None:
        self.columns, self.rows, self._baselines = columns, TrainingRows(None, row_weights), baselines
        self.defaults = {term.name: term for term in defaults}
        self._variables: dict[Node, Term] = {}
        self._numbers: dict[str, Number] = {}

    def is_category(self, node: Node) -> bool:
        return not node.calls(*STANDALONE) and isinstance(self.variable(node), Category)

    def variable(self, node: Node) -> Term:
        """A `Number`, a `Quantity` or a `Category`."""
        if node not in self._variables:
            self._variables[node] = self._new_variable(node)
        return self._variables[node]

    def _new_variable(self, node: Node) -> Term:
        if node.kind == "column":
            column = self.columns[node.text]
            return self._category(column) if column.type == "category" else self._number(node)
        if node.calls("factor"):
            column = self.column_in(node, "number", "category")
            return self._category(as_category(column)).but(label=node.written())
        if node.calls(*_OF_CATEGORIES):
            return self._derived(node)
        if not node.calls("poly"):
            return self.quantity(node)
        degree = self._constants(node)
        if len(degree) != 1 or degree[0] not in range(1, MOST_DEGREE + 1):
            raise node.fault(f"poly() takes a variable and a degree from 1 to {MOST_DEGREE}.")
        return self.quantity(node.parts[0]).but(degree=int(degree[0]), label=node.written())

    def _category(self, column: Column) -> Category:
        return Category.learn(column, self.rows).with_baseline(self._baselines.get(column.name))

    def _derived(self, node: Node) -> Category:
        edges = self._constants(node) if node.calls("cut") else []
        if node.calls("cut") and not (0 < len(edges) <= MOST_PARTS and (np.diff(edges) > 0).all()):
            raise node.fault(f"cut() takes a variable and 1 to {MOST_PARTS} rising edges, as in cut(age, 18, 65).")
        quantity = self.quantity(node.parts[0] if edges else node).but(name=node.written())
        if edges:
            quantity = quantity.but(arithmetic=apply("+", *(apply(">", quantity.arithmetic, edge) for edge in edges)))
        levels = Category.learn(as_category(derived_column(quantity, self.columns)), self.rows)
        derived = Derived(**levels.model_dump(exclude={"kind"}), quantity=quantity, edges=edges)
        return derived.with_baseline(self._baselines.get(derived.name))

    def _constants(self, node: Node) -> list[float]:
        """The arguments after the first."""
        for part in node.parts[1:]:
            if part.columns:
                raise part.fault("A plain number belongs here.")
        return [self._constant(part) for part in node.parts[1:]]

    def _constant(self, node: Node) -> float:
        if not abs(value := float(evaluate(self._arithmetic(node), {}))) <= limits.MAGNITUDE:
            raise node.fault(f"This is no number of a size up to {limits.MAGNITUDE:g}.")
        return value

    def column_in(self, node: Node, *types: str) -> Column:
        if (argument := only_argument(node)).kind != "column":
            raise argument.fault(f"{node.text}() takes the name of a column.")
        if (column := self.columns[argument.text]).type not in types:
            held = {"category": "text", "number": "numbers", "date": "dates"}
            cause = f"{node.text}() takes {' or '.join(map(held.__getitem__, types))}, and {quoted(column.name)} holds"
            raise argument.fault(f"{cause} {held[column.type]}.", column=column.name)
        return column

    def _number(self, node: Node) -> Number:
        if (column := self.columns[node.text]).type == "category":
            raise node.fault(f"{quoted(column.name)} holds text, and numbers are needed here.", column=column.name)
        if column.name not in self._numbers:
            known = self.defaults.get(column.name)
            self._numbers[column.name] = known if isinstance(known, Number) else Number.learn(column, self.rows)
        return self._numbers[column.name]

    def quantity(self, node: Node) -> Quantity:
        if not node.columns:
            raise node.fault("A term needs a column.")
        if sum(1 for _ in node.walk()) > MOST_PARTS:
            raise node.fault(f"One variable may have {MOST_PARTS} parts.", "formula_too_large")
        arithmetic = self._arithmetic(node)
        return Quantity(
            name=node.written(), columns=[self._numbers[name] for name in node.columns], arithmetic=arithmetic
        )

    def _arithmetic(self, node: Node) -> Arithmetic:
        if node.kind == "number":
            return float(node.text)
        if node.kind == "column":
            return self._number(node).cell
        if node.kind == "call":
            return self._function(node)
        if node.kind == "dot" or ":" in node.text:
            raise node.fault("Within a function, only + - * / ^ and brackets join columns and numbers.")
        if node.text == "^":
            return apply("^", self._arithmetic(node.parts[0]), *self._constants(node))
        total, *rest = map(self._arithmetic, node.parts)
        if node.kind != "chain":
            return apply("-", 0, total) if node.text == "-" else total
        for operator, part in zip(node.text, rest, strict=True):
            goes_on = isinstance(total, Call) and total.function == operator and operator in "+*"
            total = apply(operator, *(total.arguments if goes_on and isinstance(total, Call) else [total]), part)
        return total

    def _function(self, node: Node) -> Arithmetic:
        if node.text not in _FUNCTIONS:
            known = f" The functions are {', '.join(_FUNCTIONS)}."
            raise node.fault(f"There is no function {quoted(node.text)}.{suggestion(node.text, _FUNCTIONS) or known}")
        if node.calls("is.na", *calendar.PARTS):
            self.column_in(node, *(("number", "date") if node.calls("is.na") else ("date",)))
            cell: Cell = self._number(node.parts[0]).cell
            return apply("is.na", cell) if node.calls("is.na") else calendar.PARTS[node.text](cell)
        if not node.calls("I", *_ON_NUMBERS, *_LOG_BASES):
            raise node.fault(f"{node.text}() gives no single number, so it cannot stand here.")
        argument = self._arithmetic(only_argument(node))
        if node.calls(*_LOG_BASES):
            return apply("log", argument) / math.log(_LOG_BASES[node.text])
        return argument if node.calls("I") else apply(node.text, argument)


def only_argument(node: Node) -> Node:
    if len(node.parts) > 1:
        raise node.parts[1].fault(f"{node.text}() takes one argument.")
    return node.parts[0]
