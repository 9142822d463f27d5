"""A term's expression in SQL. It is NULL outside a function's domain, where PostgreSQL would raise an error."""

from collections.abc import Iterable, Sequence
from itertools import batched, chain
from typing import Any, cast

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.options import Label
from gdcore.tables.levels import BOOLEAN_LEVELS
from gdcore.terms.expressions import Call, Cell, Expression, Keys, Knots, Lookup, Table
from gdserve.models.exports import sql_cells as cells
from gdserve.models.exports.cells import RawColumn, any_case_codes, number_codes, text_codes
from gdserve.models.exports.sql_cells import literal

NESTING = 4  # of calls within one step. SQLite's parser has a stack of 100.


def double(number: object) -> str:
    return f"CAST({number} AS DOUBLE PRECISION)"


def exp(power: str) -> str:
    """PostgreSQL raises an error where the result would round to 0 or to infinity."""
    return f"CASE WHEN {power} < -700 THEN 0 WHEN {power} < 709.78 THEN EXP({power}) END"


_OF_X = {
    "exp": exp("{x}"),
    "log": "CASE WHEN {x} > 0 THEN LN({x}) END",
    "log1p": "CASE WHEN {x} > -1 THEN LN(1 + {x}) + ({x} - ((1 + {x}) - 1)) / (1 + {x}) END",
    "sqrt": "CASE WHEN {x} >= 0 THEN SQRT({x}) END",
}


def term_as_sql(expression: Expression, columns: dict[str, RawColumn], output: int) -> str:
    renderer = _Renderer(columns, output)
    result = renderer.render(expression, 0)
    if not renderer.steps:
        return result
    # The limit keeps a database from copying a value's expression to each of its uses.
    steps = ",\n    ".join(
        f"step{number} AS (SELECT {value} AS x{number}{f', * FROM step{number - 1}' if number else ''} LIMIT 1)"
        for value, number in renderer.steps.items()
    )
    return f"(WITH {steps}\n    SELECT {result} FROM step{len(renderer.steps) - 1})"


class _Renderer:
    def __init__(self, columns: dict[str, RawColumn], output: int) -> None:
        self._columns, self._output = columns, output
        self.steps: dict[str, int] = {}  # values that are used again, or would lie too deep

    def _named(self, expression: Expression) -> str:
        value = self.render(expression, 1)
        return f"x{self.steps.setdefault(value, len(self.steps))}"

    def render(self, expression: Expression, depth: int) -> str:
        if isinstance(expression, float):
            return double(expression)
        if depth > (NESTING if isinstance(expression, Call | Table) else 1):
            return self._named(expression)
        match expression:
            case Cell(name, fill):
                return _unless_empty(self._columns[name], fill, cells.number(self._columns[name]))
            case Call("is.na", (Cell(name),)) if depth <= 1:
                return _unless_empty(self._columns[name], 1.0, f"0 * {cells.number(self._columns[name])}")
            case Call("is.na"):
                return self._named(expression)
            case Call(function, arguments):
                return self._called(function, arguments, depth + 1)
            case Lookup(category, values):
                column, weights = self._columns[category.name].read_by(category), self._own(values).tolist()
                if_missing = weights[category.missing_code] if column.fills else "NULL"
                return (_effect_of_number if category.from_numbers else _effect_of_text)(column, weights, if_missing)
            case Table(axes, values):
                return _on_grid([(axis, self._named(axis.x)) for axis in axes], self._own(values))

    def _own(self, values: Floats) -> Floats:
        return values[..., self._output % values.shape[-1]]

    def _called(self, function: str, arguments: Sequence[Expression], depth: int) -> str:
        if function in _OF_X:
            return _OF_X[function].format(x=self._named(arguments[0]))
        if function == "^":
            x, power = self._named(arguments[0]), cast(float, arguments[1])
            domain = " AND ".join(["TRUE", *[f"{x} >= 0"] * (not power.is_integer()), *[f"{x} <> 0"] * (power < 0)])
            return f"CASE WHEN {domain} THEN POWER({x}, {double(power)}) END"
        parts = [self.render(argument, depth) for argument in arguments]
        match function:
            case "/":
                return f"({parts[0]} / NULLIF({parts[1]}, 0))"
            case "%":
                return f"(CAST({parts[0]} AS BIGINT) % CAST({arguments[1]} AS BIGINT))"
            case ">":
                return f"CASE {parts[0]} > {parts[1]} WHEN TRUE THEN 1 WHEN FALSE THEN 0 END"
            case "floor" | "abs":
                return f"{function.upper()}({parts[0]})"
        return f"({f' {function} '.join(parts)})"


def _unless_empty(column: RawColumn, fill: float, otherwise: str) -> str:
    return f"CASE WHEN {cells.is_gap(column)} THEN {fill if column.fills else 'NULL'}\n    ELSE {otherwise} END"


def _on_grid(axes: Sequence[tuple[Knots | Keys, str]], values: Floats) -> str:
    """Each axis comes with the name of its argument."""
    if not axes:
        return str(float(values))
    (axis, x), inner = axes[0], [_on_grid(axes[1:], own) for own in values]
    if isinstance(axis, Keys):
        return case(x, zip(axis.keys.tolist(), inner, strict=False), f"{inner[-1]} + 0 * {x}")
    knots, steps = axis.knots.tolist(), (_on_grid(axes[1:], own) for own in np.diff(values, axis=0))
    pieces = "".join(
        f"\n    WHEN {x} < {right} THEN {low} + ({x} - {left}) / {right - left} * {step}"
        for left, right, low, step in zip(knots, knots[1:], inner, steps, strict=False)
    )
    return f"CASE WHEN {x} < {knots[0]} THEN {inner[0]} WHEN {x} >= {knots[-1]} THEN {inner[-1]}{pieces} END"


def _effect_of_text(column: RawColumn, weights: list[float], if_missing: Any) -> str:
    category = column.category
    codes, any_case, otherwise = text_codes(category), any_case_codes(category), str(weights[category.unseen_code])
    if codes.keys() <= set(BOOLEAN_LEVELS):  # SQLite stores them as 0 and 1
        any_case |= {str(BOOLEAN_LEVELS.index(level)): code for level, code in codes.items()}
    if any_case:
        otherwise = case(f"LOWER({cells.text(column)})", ((w, weights[c]) for w, c in any_case.items()), otherwise)
    gaps = dict.fromkeys(column.missing_texts, if_missing)
    effects = ((level, weights[code]) for level, code in codes.items() if level not in gaps)
    return case(cells.text(column), chain(effects, gaps.items()), otherwise)


def _effect_of_number(column: RawColumn, weights: list[float], if_missing: Any) -> str:
    value = cells.number(column)
    effects = ((number, weights[code]) for number, code in number_codes(column.category).items())
    effect = case(value, effects, f"{weights[column.category.unseen_code]} + 0 * {value}")  # NULL stays NULL
    return f"CASE WHEN {cells.is_gap(column)} THEN {if_missing}\n    ELSE {effect} END"


def case(subject: str, results: Iterable[tuple[Label, Any]], otherwise: str) -> str:
    lines = (f"\n    WHEN {literal(value)} THEN {result}" for value, result in results)
    branches = "".join(map("".join, batched(lines, 2**12, strict=False)))  # all at once would hold the GIL for long
    return f"CASE {subject}{branches}\n    ELSE {otherwise} END" if branches else otherwise
