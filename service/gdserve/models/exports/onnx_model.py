"""A model as an ONNX graph in float64, with one input for each raw column."""

import itertools
import json
import math
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from gdcore.families import FAMILIES
from gdserve.datasets.encoding import CategoryFeature
from gdserve.models.exports import onnx_cells as cells
from gdserve.models.exports.onnx_graph import Graph, Value
from gdserve.models.exports.terms import Term, any_case_codes, bias_of, number_codes, terms_of, text_codes
from gdserve.models.registry import Scorer

_INPUTS = {
    "number": (TensorProto.DOUBLE, "A number, or NaN for an empty cell."),
    "category": (TensorProto.STRING, "A level, or the empty string."),
    "date": (TensorProto.STRING, "An ISO 8601 date, or the empty string."),
}


def as_onnx(scorer: Scorer) -> bytes:
    encoding = scorer.encoding
    graph = Graph(encoding.layout.names)
    scores = graph("Sum", bias_of(scorer), *(_term(graph, term) for term in terms_of(scorer)))
    _add_outputs(graph, scorer, scores)
    model = graph.model(scorer.id)
    about = {"family": scorer.weights.family, "target": encoding.target, "classes": json.dumps(encoding.classes)}
    helper.set_model_props(model, {"model_id": scorer.id, **about})
    return bytes(model.SerializeToString())


def _term(graph: Graph, term: Term) -> Value:
    """A line for each row, a column for each output."""
    feature = term.feature
    column = graph.input(feature.name, *_INPUTS[feature.read_as])
    if feature.type != "category":
        numbers = _numbers(graph, term, column)
        filled = graph("Where", graph("IsNaN", numbers), feature.fill, numbers)
        return graph("Mul", graph("Unsqueeze", filled, [1]), term.weights)
    codes = _codes_of_text if feature.read_as == "category" else _codes_of_numbers
    return graph("Gather", term.weights, codes(graph, term, feature, column))


def _numbers(graph: Graph, term: Term, column: Value) -> Value:
    if term.feature.read_as == "date":
        column = cells.days(graph, term, cells.trimmed(graph, column))
    elif term.missing_numbers:
        column = graph("Where", cells.is_among(graph, column, term.missing_numbers), math.nan, column)
    return column if term.fills else _refusing_empty(graph, term, graph("IsNaN", column), column)


def _refusing_empty(graph: Graph, term: Term, is_empty: Value, numbers: Any) -> Value:
    return graph.refusing(is_empty, f"{term.feature.name} has an empty cell, and missing is set to error", numbers)


def _codes_of_numbers(graph: Graph, term: Term, feature: CategoryFeature, column: Value) -> Value:
    codes = number_codes(feature) | {math.nan: feature.missing_code}
    return graph.look_up(_numbers(graph, term, column), codes, feature.unseen_code)


def _codes_of_text(graph: Graph, term: Term, feature: CategoryFeature, column: Value) -> Value:
    text = cells.trimmed(graph, column)
    spelt = {spelling: code for word, code in any_case_codes(feature).items() for spelling in _spellings(word)}
    known = spelt | text_codes(feature) | dict.fromkeys(term.missing_texts, feature.missing_code)
    codes = graph.look_up(text, known, feature.unseen_code)
    if term.fills:
        return codes
    zeros = _refusing_empty(graph, term, cells.is_among(graph, text, term.missing_texts), 0.0)
    return graph("Add", codes, graph("Cast", zeros, to=TensorProto.INT64))


def _spellings(word: str) -> list[str]:
    """ONNX's operator for lower case needs a locale, which many machines lack."""
    return ["".join(letters) for letters in itertools.product(*zip(word, word.upper(), strict=True))]


def _add_outputs(graph: Graph, scorer: Scorer, scores: Value) -> None:
    link, classes = FAMILIES[scorer.weights.family].link, scorer.encoding.classes
    if not classes:
        score = graph("Squeeze", scores, [1])
        graph.output("prediction", graph("Exp", score) if link == "log" else score, 0.0)
        return
    if len(classes) == 2:
        scores = graph("Mul", scores, [0.0, 1.0])
    places = graph("ArgMax", scores, axis=1, keepdims=0)
    graph.output("prediction", graph("Gather", classes, places), np.array(classes)[0])
    if link == "logit":
        graph.output("probabilities", graph("Softmax", scores, axis=1), np.zeros(len(classes)))
