"""A model as one SELECT from a table named `data`. A row that /predict would refuse gets NULL."""

from collections.abc import Iterable
from typing import Any

from gdcore.families import FAMILIES
from gdcore.options import Label
from gdserve.datasets.encoding import CategoryFeature
from gdserve.datasets.table import BOOLEAN_LEVELS
from gdserve.errors import Invalid, listed, quoted
from gdserve.models.exports import sql_cells as cells
from gdserve.models.exports.sql_cells import literal
from gdserve.models.exports.terms import Term, any_case_codes, bias_of, number_codes, terms_of, text_codes
from gdserve.models.registry import Scorer

TERMS_A_BRACKET = 50  # SQLite refuses an expression that is 1,000 additions deep
MOST_TERMS = 100_000


def as_sql(scorer: Scorer, probability_of: str | None = None) -> str:
    terms = terms_of(scorer)
    cells.check_names([term.feature.name for term in terms])
    if (count := len(terms) * len(bias_of(scorer))) > MOST_TERMS:
        raise cells.cannot_export(f"its columns times its classes are {count:,}, and the limit is {MOST_TERMS:,}")
    scores = [
        _sum([f"CAST({bias} AS DOUBLE PRECISION)", *(_term(term, output) for term in terms)])
        for output, bias in enumerate(bias_of(scorer).tolist())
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


def _term(term: Term, output: int) -> str:
    feature, weights = term.feature, term.weights[:, output].tolist()
    if feature.type != "category":
        fill = feature.fill if term.fills else "NULL"
        return f"{weights[0]} * CASE WHEN {cells.is_gap(term)} THEN {fill}\n    ELSE {cells.number(term)} END"
    if_missing = weights[feature.missing_code] if term.fills else "NULL"
    effect = _effect_of_text if feature.read_as == "category" else _effect_of_number
    return effect(term, feature, weights, if_missing)


def _effect_of_text(term: Term, feature: CategoryFeature, weights: list[float], if_missing: Any) -> str:
    codes, any_case, otherwise = text_codes(feature), any_case_codes(feature), str(weights[feature.unseen_code])
    if codes.keys() <= set(BOOLEAN_LEVELS):  # SQLite stores them as 0 and 1
        any_case |= {str(BOOLEAN_LEVELS.index(level)): code for level, code in codes.items()}
    if any_case:
        otherwise = _case(f"LOWER({cells.text(term)})", ((w, weights[c]) for w, c in any_case.items()), otherwise)
    effects = {level: weights[code] for level, code in codes.items()} | dict.fromkeys(term.missing_texts, if_missing)
    return _case(cells.text(term), effects.items(), otherwise)


def _effect_of_number(term: Term, feature: CategoryFeature, weights: list[float], if_missing: Any) -> str:
    value = cells.number(term)
    effects = ((number, weights[code]) for number, code in number_codes(feature).items())
    effect = _case(value, effects, f"{weights[feature.unseen_code]} + 0 * {value}")  # NULL stays NULL
    return f"CASE WHEN {cells.is_gap(term)} THEN {if_missing}\n    ELSE {effect} END"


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
    if FAMILIES[scorer.weights.family].link == "log":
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
    if FAMILIES[scorer.weights.family].link != "logit":
        raise Invalid("conflicting_options", f"A {scorer.weights.family} model has no probabilities.")
    names = [str(label).lower() if isinstance(label, bool) else str(label) for label in scorer.encoding.classes or ()]
    if wanted not in names:
        raise Invalid("unknown_class", f"There is no class {quoted(wanted)}. The classes are {listed(names)}.")
    return names.index(wanted)
