"""How a term states its part of a row's score. Each export renders these five kinds of node, and knows no term."""

from dataclasses import dataclass
from typing import Literal

from gdcore.kernels.types import Floats


class Node:
    def __add__(self, other: "Expression") -> "Arithmetic":
        return Arithmetic("+", self, other)  # type: ignore[arg-type]

    def __sub__(self, other: "Expression") -> "Arithmetic":
        return Arithmetic("-", self, other)  # type: ignore[arg-type]

    def __mul__(self, other: "Expression") -> "Arithmetic":
        return Arithmetic("*", self, other)  # type: ignore[arg-type]

    def __truediv__(self, other: "Expression") -> "Arithmetic":
        return Arithmetic("/", self, other)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Cell(Node):
    """The number or date in a column, or its fill where the cell is empty."""

    column: str


@dataclass(frozen=True)
class Constant(Node):
    value: float | Floats  # for all outputs, or one for each


@dataclass(frozen=True)
class Arithmetic(Node):
    operator: Literal["+", "-", "*", "/"]
    left: "Expression"
    right: "Expression"


@dataclass(frozen=True)
class Lookup(Node):
    """By the level in a category column."""

    column: str
    values: Floats  # a line for each code, a column for each output


@dataclass(frozen=True)
class Interpolation(Node):
    """Straight lines between rising knots, and flat beyond them."""

    x: "Expression"
    knots: Floats
    values: Floats  # a line for each knot, a column for each output


Expression = Cell | Constant | Arithmetic | Lookup | Interpolation
