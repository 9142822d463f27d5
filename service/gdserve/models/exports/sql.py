"""A model as one SELECT from a table named `data`. A row that /predict would refuse gets NULL."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gdcore.errors import listed, quoted
from gdcore.options import Label
from gdcore.tables.levels import BOOLEAN_LEVELS
from gdcore.terms.expressions import Arithmetic, Cell, Constant, Expression, Interpolation, Lookup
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
    match expression:
        case Constant(value):
            return str(float(value[output] if isinstance(value, np.ndarray) else value))
        case Cell(name):
            column = columns[name]
            fill = column.input.fills[0] if column.fills else "NULL"
            return f"CASE WHEN {cells.is_gap(column)} THEN {fill}\n    ELSE {cells.number(column)} END"
        case Arithmetic(operator, left, right):
            return f"({_render(left, columns, output)} {operator} {_render(right, columns, output)})"
        case Lookup(name, values):
            column, weights = columns[name], values[:, output].tolist()
            if_missing = weights[column.category.missing_code] if column.fills else "NULL"
            return (_effect_of_number if column.category.from_numbers else _effect_of_text)(column, weights, if_missing)
        case Interpolation(x, knots, values):
            return _interpolated(_render(x, columns, output), knots.tolist(), values[:, output].tolist())


def _interpolated(x: str, knots: list[float], values: list[float]) -> str:
    pieces = "".join(
        f"\n    WHEN x < {right} THEN {low} + (x - {_double(left)}) * {(high - low) / (right - left)}"
        for left, right, low, high in zip(knots, knots[1:], values, values[1:], strict=False)
    )
    ends = f"WHEN x < {knots[0]} THEN {values[0]} WHEN x >= {knots[-1]} THEN {values[-1]}"
    return f"(SELECT CASE {ends}{pieces} END FROM (SELECT {x} AS x) AS argument)"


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
    if scorer.model.link.name == "log":
        return f"(SELECT {_exp('score')} FROM (SELECT {scores[0]} AS score) AS scored)"
    return scores[0]


def _exp(power: str) -> str:
    """PostgreSQL raises an error where the result would round to 0 or to infinity."""
    return f"CASE WHEN {power} < -700 THEN 0 WHEN {power} < 709.78 THEN EXP({power}) END"


def _by_class(scores: list[str]) -> str:
    rows = ", ".join(f"({place}, {score})" for place, score in enumerate(scores))
    return f"(SELECT column1 AS place, column2 AS score FROM (VALUES {rows}) AS scores) AS classes"


def _probability(scores: list[str], place: int) -> str:
    if len(scores) == 1:
        odds_against = _exp("-ABS(score)")
        share = f"CASE WHEN score {'>' if place else '<'} 0 THEN 1.0 ELSE {odds_against} END / (1.0 + {odds_against})"
        return f"(SELECT {share} FROM (SELECT {scores[0]} AS score) AS scored)"
    gaps = f"(SELECT place, score - MAX(score) OVER () AS gap FROM {_by_class(scores)}) AS gaps"
    return f"(SELECT SUM(CASE WHEN place = {place} THEN {_exp('gap')} END) / SUM({_exp('gap')}) FROM {gaps})"


def _place_of_class(scorer: Scorer, wanted: str) -> int:
    if scorer.model.link.name != "logit":
        raise Invalid("conflicting_options", f"A {scorer.model.loss.family.name} model has no probabilities.")
    names = [str(label).lower() if isinstance(label, bool) else str(label) for label in scorer.encoding.classes or ()]
    if wanted not in names:
        raise Invalid("unknown_class", f"There is no class {quoted(wanted)}. The classes are {listed(names)}.")
    return names.index(wanted)
