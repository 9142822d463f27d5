"""A model as one SELECT from a table named `data`. A row that /predict would refuse gets NULL."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gdcore.errors import listed, quoted
from gdcore.kernels.types import Floats
from gdcore.options import Label
from gdcore.tables.levels import BOOLEAN_LEVELS
from gdcore.terms.expressions import Call, Cell, Expression, Keys, Knots, Lookup, Table
from gdserve.errors import Invalid
from gdserve.models.exports import sql_cells as cells
from gdserve.models.exports.cells import RawColumn, any_case_codes, number_codes, raw_columns, text_codes
from gdserve.models.exports.sql_cells import literal
from gdserve.models.registry import Scorer

TERMS_A_BRACKET = 50  # SQLite refuses an expression that is 1,000 additions deep
MOST_TERMS = 100_000


def as_sql(scorer: Scorer, probability_of: str | None = None) -> str:
    columns, terms = raw_columns(scorer.encoding), scorer.model.expressions()
    biases = np.atleast_1d(scorer.model.bias).tolist()
    cells.check_names(list(columns))
    if (count := len(terms) * len(biases)) > MOST_TERMS:
        raise cells.cannot_export(f"its columns times its classes are {count:,}, and the limit is {MOST_TERMS:,}")
    scores = [
        _sum([_double(bias), *(_render(term, columns, output) for term in terms)]) for output, bias in enumerate(biases)
    ]
    if probability_of is None:
        prediction = _prediction(scorer, scores)
    else:
        prediction = _probability(scores, _place_of_class(scorer, probability_of))
    return f"SELECT {prediction} AS prediction FROM data\n"


def _sum(parts: list[str]) -> str:
    if len(parts) > TERMS_A_BRACKET:
        return _sum([_sum(parts[start : start + TERMS_A_BRACKET]) for start in range(0, len(parts), TERMS_A_BRACKET)])
    return "(\n  " + "\n  + ".join(parts) + "\n)"


def _double(number: object) -> str:
    return f"CAST({number} AS DOUBLE PRECISION)"


def _render(expression: Expression, columns: dict[str, RawColumn], output: int) -> str:
    def rendered(part: Expression) -> str:
        return _render(part, columns, output)

    match expression:
        case Cell(name, fill):
            return _unless_empty(columns[name], fill, cells.number(columns[name]))
        case Call("is.na", (Cell(name),)):
            return _unless_empty(columns[name], 1.0, f"0 * {cells.number(columns[name])}")
        case Call(function, arguments):
            return _called(function, list(map(rendered, arguments)), arguments[-1])
        case Lookup(category, values):
            column, weights = columns[category.name].read_by(category), values[:, output % values.shape[1]].tolist()
            if_missing = weights[category.missing_code] if column.fills else "NULL"
            return (_effect_of_number if category.from_numbers else _effect_of_text)(column, weights, if_missing)
        case Table(axes, values):
            grid = _on_grid(axes, values[..., output % values.shape[-1]])
            return _with(grid, **{f"x{place}": rendered(axis.x) for place, axis in enumerate(axes)}) if axes else grid
    return _double(expression)


def _unless_empty(column: RawColumn, fill: float, otherwise: str) -> str:
    return f"CASE WHEN {cells.is_gap(column)} THEN {fill if column.fills else 'NULL'}\n    ELSE {otherwise} END"


def _with(result: str, **arguments: str) -> str:
    """The limit keeps PostgreSQL from copying an argument to each of its uses."""
    named = ", ".join(f"{value} AS {name}" for name, value in arguments.items())
    return f"(SELECT {result} FROM (SELECT {named} LIMIT 1) AS arguments)"


def _called(function: str, parts: list[str], last: Expression) -> str:
    """NULL outside the function's domain, where PostgreSQL would raise an error."""
    match function:
        case "+" | "*" | "-":
            return parts[0] if len(parts) == 1 else f"({f' {function} '.join(parts)})"
        case "/":
            return f"({parts[0]} / NULLIF({parts[1]}, 0))"
        case "%":
            return f"(CAST({parts[0]} AS BIGINT) % CAST({last} AS BIGINT))"
        case ">":
            return f"CASE {parts[0]} > {parts[1]} WHEN TRUE THEN 1 WHEN FALSE THEN 0 END"
        case "floor" | "abs":
            return f"{function.upper()}({parts[0]})"
        case "^":
            assert isinstance(last, float)
            domain = " AND ".join(["TRUE", *["x >= 0"] * (not last.is_integer()), *["x <> 0"] * (last < 0)])
            return _with(f"CASE WHEN {domain} THEN POWER(x, {parts[1]}) END", x=parts[0])
    return _with(_OF_X[function], x=parts[0])


def _on_grid(axes: Sequence[Knots | Keys], values: Floats, place: int = 0) -> str:
    """Of the arguments x0, x1 and so on."""
    if place == len(axes):
        return str(float(values))
    x, axis, inner = f"x{place}", axes[place], [_on_grid(axes, own, place + 1) for own in values]
    if isinstance(axis, Keys):
        return _case(x, zip(axis.keys.tolist(), inner, strict=False), f"{inner[-1]} + 0 * {x}")
    knots, steps = axis.knots.tolist(), (_on_grid(axes, own, place + 1) for own in np.diff(values, axis=0))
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
        otherwise = _case(f"LOWER({cells.text(column)})", ((w, weights[c]) for w, c in any_case.items()), otherwise)
    effects = {level: weights[code] for level, code in codes.items()} | dict.fromkeys(column.missing_texts, if_missing)
    return _case(cells.text(column), effects.items(), otherwise)


def _effect_of_number(column: RawColumn, weights: list[float], if_missing: Any) -> str:
    value = cells.number(column)
    effects = ((number, weights[code]) for number, code in number_codes(column.category).items())
    effect = _case(value, effects, f"{weights[column.category.unseen_code]} + 0 * {value}")  # NULL stays NULL
    return f"CASE WHEN {cells.is_gap(column)} THEN {if_missing}\n    ELSE {effect} END"


def _case(subject: str, results: Iterable[tuple[Label, Any]], otherwise: str) -> str:
    branches = "".join(f"\n    WHEN {literal(value)} THEN {result}" for value, result in results)
    return f"CASE {subject}{branches}\n    ELSE {otherwise} END" if branches else otherwise


def _prediction(scorer: Scorer, scores: list[str]) -> str:
    labels = [literal(label) for label in scorer.encoding.classes or ()]
    if len(labels) > 2:
        label = _case("place", enumerate(labels), "NULL")
        ranked = "WHERE score IS NOT NULL ORDER BY score DESC, place LIMIT 1"
        return f"(SELECT {label}\nFROM {_by_class(scores)} {ranked})"
    if labels:
        return f"CASE {scores[0]} > 0 WHEN TRUE THEN {labels[1]} WHEN FALSE THEN {labels[0]} END"
    if (link := scorer.model.link.name) == "identity":
        return scores[0]
    return (
        _probability(scores, 1)
        if link == "proportion"
        else _with(_OF_X["exp"] + " - 1" * (link == "log1p"), x=scores[0])
    )


def _exp(power: str) -> str:
    """PostgreSQL raises an error where the result would round to 0 or to infinity."""
    return f"CASE WHEN {power} < -700 THEN 0 WHEN {power} < 709.78 THEN EXP({power}) END"


_OF_X = {
    "exp": _exp("x"),
    "log": "CASE WHEN x > 0 THEN LN(x) END",
    "log1p": "CASE WHEN x > -1 THEN LN(1 + x) + (x - ((1 + x) - 1)) / (1 + x) END",
    "sqrt": "CASE WHEN x >= 0 THEN SQRT(x) END",
}


def _by_class(scores: list[str]) -> str:
    rows = ", ".join(f"({place}, {score})" for place, score in enumerate(scores))
    return f"(SELECT column1 AS place, column2 AS score FROM (VALUES {rows}) AS scores) AS classes"


def _probability(scores: list[str], place: int) -> str:
    if len(scores) == 1:
        odds_against = _exp("-ABS(score)")
        share = f"CASE WHEN score {'>' if place else '<'} 0 THEN 1.0 ELSE {odds_against} END / (1.0 + {odds_against})"
        return _with(share, score=scores[0])
    gaps = f"(SELECT place, score - MAX(score) OVER () AS gap FROM {_by_class(scores)}) AS gaps"
    return f"(SELECT SUM(CASE WHEN place = {place} THEN {_exp('gap')} END) / SUM({_exp('gap')}) FROM {gaps})"


def _place_of_class(scorer: Scorer, wanted: str) -> int:
    if scorer.model.link.name != "logit":
        raise Invalid("conflicting_options", f"A {scorer.model.loss.family.name} model has no probabilities.")
    names = [str(label).lower() if isinstance(label, bool) else str(label) for label in scorer.encoding.classes or ()]
    if wanted not in names:
        raise Invalid("unknown_class", f"There is no class {quoted(wanted)}. The classes are {listed(names)}.")
    return names.index(wanted)
