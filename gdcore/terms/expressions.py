"""How a term states its part of a row's score. Each export renders these four kinds of node, and knows no term."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.tables.table import Column

if TYPE_CHECKING:
    from gdcore.terms.category import Category


class Node:
    def __add__(self, other: Expression) -> Call:
        return apply("+", self, other)

    def __sub__(self, other: Expression) -> Call:
        return apply("-", self, other)

    def __mul__(self, other: Expression) -> Call:
        return apply("*", self, other)

    def __truediv__(self, other: Expression) -> Call:
        return apply("/", self, other)

    def __floordiv__(self, other: Expression) -> Call:
        return apply("floor", self / other)

    def __mod__(self, other: Expression) -> Call:
        return apply("%", self, other)


@dataclass(frozen=True)
class Cell(Node):
    """The number or date in a column, or `fill` where the cell is empty."""

    column: str
    fill: float


@dataclass(frozen=True)
class Call(Node):
    """One of FUNCTIONS, or `is.na` of a cell. A sum or a product may have many arguments."""

    function: str
    arguments: tuple[float | Cell | Call, ...]


@dataclass(frozen=True)
class Lookup(Node):
    """By the level in a category's column."""

    category: Category
    values: Floats  # a line for each code; a column for each output, or one for all


class Knots(NamedTuple):
    """Straight lines between rising knots, and flat beyond them."""

    x: Expression
    knots: Floats


class Keys(NamedTuple):
    """A place for each of these whole numbers, and a last one for all others."""

    x: Expression
    keys: Floats


@dataclass(frozen=True)
class Table(Node):
    """Values on a grid. Without axes, it is a constant for each output."""

    axes: tuple[Knots | Keys, ...]
    values: Floats  # its last axis is for the outputs, or has one value for all


Arithmetic = float | Cell | Call
Expression = float | Cell | Call | Lookup | Table

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": lambda *parts: reduce(np.add, parts),
    "*": lambda *parts: reduce(np.multiply, parts),
    "-": np.subtract,
    "/": np.divide,
    "^": np.power,  # to a constant
    "%": np.fmod,  # of whole numbers from 0
    ">": lambda left, right: np.heaviside(left - right, 0),
    "floor": np.floor,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
PARTIAL = ("/", "^", "exp", "log", "log1p", "sqrt")  # have no finite value for some arguments


def apply(function: str, *arguments: Any) -> Call:
    nodes: Any = (one if isinstance(one, Node) else float(one) for one in arguments)
    return Call(function, tuple(nodes))


def evaluate(expression: Arithmetic, columns: Mapping[str, Column]) -> Any:
    """NaN where any part of it has no finite value."""
    with np.errstate(all="ignore"):
        return _evaluated(expression, columns)


def _evaluated(node: Arithmetic, columns: Mapping[str, Column]) -> Any:
    if type(node) is Cell:
        values = columns[node.column].values
        return np.where(empty, node.fill, values) if np.count_nonzero(empty := np.isnan(values)) else values
    if type(node) is not Call:
        return node
    if node.function == "is.na":
        return np.isnan(columns[cast(Cell, node.arguments[0]).column].values).astype(float)
    values = FUNCTIONS[node.function](*[_evaluated(argument, columns) for argument in node.arguments])
    return np.where(np.isinf(values), np.nan, values) if node.function in PARTIAL else values
