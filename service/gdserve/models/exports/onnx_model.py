"""A model as an ONNX graph in float64, with one input for each raw column."""

import itertools
import json
import math
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from gdcore.terms import Category
from gdcore.terms.expressions import Arithmetic, Cell, Constant, Expression, Interpolation, Lookup
from gdserve.models.exports import onnx_cells as cells
from gdserve.models.exports.cells import RawColumn, any_case_codes, number_codes, raw_columns, text_codes
from gdserve.models.exports.onnx_graph import Graph, Value
from gdserve.models.registry import Scorer

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}
_INPUTS = {
    "number": (TensorProto.DOUBLE, "A number, or NaN for an empty cell."),
    "category": (TensorProto.STRING, "A level, or the empty string."),
    "date": (TensorProto.STRING, "An ISO 8601 date, or the empty string."),
}


def as_onnx(scorer: Scorer) -> bytes:
    encoding, columns = scorer.encoding, raw_columns(scorer.encoding)
    graph = Graph(columns)
    read = {name: _read(graph, column) for name, column in columns.items()}
    terms = (_render(graph, term, read) for term in scorer.model.expressions())
    scores = graph("Sum", np.atleast_1d(scorer.model.bias), *terms)
    _add_outputs(graph, scorer, scores)
    model = graph.model(scorer.id)
    about = {
        "family": scorer.model.loss.family.name,
        "target": encoding.target,
        "classes": json.dumps(encoding.classes),
    }
    helper.set_model_props(model, {"model_id": scorer.id, **about})
    return bytes(model.SerializeToString())


def _render(graph: Graph, expression: Expression, read: dict[str, Value]) -> Any:
    """A line for each row and a column for each output, or what broadcasts to that."""
    match expression:
        case Constant(value):
            return np.asarray(value, float)
        case Cell(name):
            return read[name]
        case Arithmetic(operator, left, right):
            return graph(_OPERATORS[operator], _render(graph, left, read), _render(graph, right, read))
        case Lookup(name, values):
            return graph("Gather", values, read[name])
        case Interpolation(x, knots, values):
            along = graph("Div", graph("Sub", _render(graph, x, read), knots[:-1]), np.diff(knots))
            covered = graph("Max", graph("Min", along, 1.0), 0.0)  # of each stretch between knots
            return graph("Add", values[0], graph("MatMul", covered, np.diff(values, axis=0)))


def _read(graph: Graph, column: RawColumn) -> Value:
    """A category's codes, or else a column of filled numbers."""
    raw = graph.input(column.name, *_INPUTS[column.input.read_as])
    if column.input.read_as == "category":
        return _codes_of_text(graph, column, raw)
    numbers = _numbers(graph, column, raw)
    if isinstance(category := column.input, Category):
        return graph.look_up(numbers, number_codes(category) | {math.nan: category.missing_code}, category.unseen_code)
    return graph("Unsqueeze", graph("Where", graph("IsNaN", numbers), column.input.fills[0], numbers), [1])


def _numbers(graph: Graph, column: RawColumn, raw: Value) -> Value:
    if column.input.read_as == "date":
        raw = cells.days(graph, column, cells.trimmed(graph, raw))
    elif column.missing_numbers:
        raw = graph("Where", cells.is_among(graph, raw, column.missing_numbers), math.nan, raw)
    return raw if column.fills else _refusing_empty(graph, column, graph("IsNaN", raw), raw)


def _refusing_empty(graph: Graph, column: RawColumn, is_empty: Value, numbers: Any) -> Value:
    return graph.refusing(is_empty, f"{column.name} has an empty cell, and missing is set to error", numbers)


def _codes_of_text(graph: Graph, column: RawColumn, raw: Value) -> Value:
    text, category = cells.trimmed(graph, raw), column.category
    spelt = {spelling: code for word, code in any_case_codes(category).items() for spelling in _spellings(word)}
    known = spelt | text_codes(category) | dict.fromkeys(column.missing_texts, category.missing_code)
    codes = graph.look_up(text, known, category.unseen_code)
    if column.fills:
        return codes
    zeros = _refusing_empty(graph, column, cells.is_among(graph, text, column.missing_texts), 0.0)
    return graph("Add", codes, graph("Cast", zeros, to=TensorProto.INT64))


def _spellings(word: str) -> list[str]:
    """ONNX's operator for lower case needs a locale, which many machines lack."""
    return ["".join(letters) for letters in itertools.product(*zip(word, word.upper(), strict=True))]


def _add_outputs(graph: Graph, scorer: Scorer, scores: Value) -> None:
    link, classes = scorer.model.link.name, scorer.encoding.classes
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
