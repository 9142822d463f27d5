"""A model as one SELECT from a table named `data`. A row that /predict would refuse gets NULL."""

import numpy as np

from gdcore.errors import listed, quoted
from gdserve.errors import Invalid
from gdserve.models.exports import sql_cells as cells
from gdserve.models.exports.cells import raw_columns
from gdserve.models.exports.sql_cells import literal
from gdserve.models.exports.sql_terms import case, double, exp, term_as_sql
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
        _sum([double(bias), *(term_as_sql(term, columns, output) for term in terms)])
        for output, bias in enumerate(biases)
    ]
    if probability_of is None:
        prediction = _prediction(scorer, scores)
    else:
        prediction = _probability(scores, _place_of_class(scorer, probability_of))
    return f"SELECT {prediction} AS prediction FROM data\n"


def _sum(parts: list[str]) -> str:
    if len(parts) > TERMS_A_BRACKET:
        return _sum([_sum(parts[start : start + TERMS_A_BRACKET]) for start in range(0, len(parts), TERMS_A_BRACKET)])
    return f"(\n  {'\n  + '.join(parts)}\n)"


def _prediction(scorer: Scorer, scores: list[str]) -> str:
    labels = [literal(label) for label in scorer.encoding.classes or ()]
    if len(labels) > 2:
        label = case("place", enumerate(labels), "NULL")
        ranked = "WHERE score IS NOT NULL ORDER BY score DESC, place LIMIT 1"
        return f"(SELECT {label}\nFROM {_by_class(scores)} {ranked})"
    if labels:
        threshold = scorer.model.threshold
        is_positive = f"{scores[0]} > 0" if threshold is None else f"{_probability(scores, 1)} >= {double(threshold)}"
        return f"CASE {is_positive} WHEN TRUE THEN {labels[1]} WHEN FALSE THEN {labels[0]} END"
    if (link := scorer.model.link.name) == "identity":
        return scores[0]
    return (
        _probability(scores, 1)
        if link == "proportion"
        else _of_score(exp("score") + " - 1" * (link == "log1p"), scores[0])
    )


def _of_score(result: str, score: str) -> str:
    return f"(SELECT {result} FROM (SELECT {score} AS score LIMIT 1) AS scored)"


def _by_class(scores: list[str]) -> str:
    rows = ", ".join(f"({place}, {score})" for place, score in enumerate(scores))
    return f"(WITH scores(place, score) AS (VALUES {rows}) SELECT * FROM scores) AS classes"


def _probability(scores: list[str], place: int) -> str:
    if len(scores) == 1:
        odds_against = exp("-ABS(score)")
        share = f"CASE WHEN score {'>' if place else '<'} 0 THEN 1.0 ELSE {odds_against} END / (1.0 + {odds_against})"
        return _of_score(share, scores[0])
    gaps = f"(SELECT place, score - MAX(score) OVER () AS gap FROM {_by_class(scores)}) AS gaps"
    return f"(SELECT SUM(CASE WHEN place = {place} THEN {exp('gap')} END) / SUM({exp('gap')}) FROM {gaps})"


def _place_of_class(scorer: Scorer, wanted: str) -> int:
    if scorer.model.link.name != "logit":
        raise Invalid("conflicting_options", f"A {scorer.model.loss.family.name} model has no probabilities.")
    names = [str(label).lower() if isinstance(label, bool) else str(label) for label in scorer.encoding.classes or ()]
    if wanted not in names:
        raise Invalid("unknown_class", f"There is no class {quoted(wanted)}. The classes are {listed(names)}.")
    return names.index(wanted)
