"""A model as an ONNX graph in float64, with one input for each raw column."""

import itertools
import json
import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from gdcore.kernels.types import Floats
from gdcore.terms.expressions import PARTIAL, Call, Cell, Expression, Keys, Knots, Lookup, Table
from gdserve.models.exports import onnx_cells as cells
from gdserve.models.exports.cells import RawColumn, any_case_codes, number_codes, raw_columns, text_codes
from gdserve.models.exports.onnx_graph import Graph, Value
from gdserve.models.registry import Scorer

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "^": "Pow"}  # the others have their own names
_INPUTS = {
    "number": (TensorProto.DOUBLE, "A number, or NaN for an empty cell."),
    "category": (TensorProto.STRING, "A level, or the empty string."),
    "date": (TensorProto.STRING, "An ISO 8601 date, or the empty string."),
}


def as_onnx(scorer: Scorer) -> bytes:
    encoding, expressions, columns = scorer.encoding, scorer.model.expressions(), raw_columns(scorer.encoding)
    graph = Graph(columns)
    terms = map(_Renderer(graph, columns).render, expressions)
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


class _Renderer:
    def __init__(self, graph: Graph, columns: dict[str, RawColumn]) -> None:
        self._graph, self._columns = graph, columns
        self._cells = {name: _read(graph, column) for name, column in columns.items()}

    def render(self, expression: Expression) -> Any:
        """A line for each row and a column for each output, or what broadcasts to that."""
        graph = self._graph
        match expression:
            case Cell(name, fill):
                return graph(
                    "Unsqueeze", graph("Where", graph("IsNaN", self._cells[name]), fill, self._cells[name]), [1]
                )
            case Call("is.na", (Cell(name),)):
                return graph("Unsqueeze", graph("Cast", graph("IsNaN", self._cells[name]), to=TensorProto.DOUBLE), [1])
            case Call(function, arguments):
                found = _called(graph, function, list(map(self.render, arguments)))
                if function not in PARTIAL:
                    return found
                is_finite = graph("Less", graph("Abs", found), math.inf)
                return graph.refusing(graph("Not", is_finite), f"a value is out of range for {function}", found)
            case Lookup(category, values):
                column = self._columns[category.name].read_by(category)
                return graph("Gather", values, _codes(graph, column, self._cells[category.name]))
            case Table(axes, values):
                return self._on_grid(axes, values) if axes else values
        return np.asarray(expression, float)

    def _on_grid(self, axes: Sequence[Knots | Keys], values: Floats) -> Value:
        """The sum over the corners of each row's cell."""
        graph, corners = self._graph, list[tuple[Any, Any]]([(0, 1.0)])
        for axis, size in zip(axes, values.shape, strict=False):
            sides = _sides(graph, axis, self.render(axis.x))
            corners = [
                (graph("Add", graph("Mul", place, size), own), graph("Mul", share, part))
                for (place, share), (own, part) in itertools.product(corners, sides)
            ]
        lines = values.reshape(-1, values.shape[-1])
        return graph("Sum", *(graph("Mul", graph("Gather", lines, place), share) for place, share in corners))


def _called(graph: Graph, function: str, parts: list[Any]) -> Any:
    match function:
        case "%":
            return graph("Mod", *parts, fmod=1)
        case ">":
            return graph("Cast", graph("Greater", *parts), to=TensorProto.DOUBLE)
        case "log1p":  # the second term restores what 1 + x rounded off
            lost = graph("Sub", parts[0], graph("Sub", total := graph("Add", parts[0], 1.0), 1.0))
            return graph("Add", graph("Log", total), graph("Div", lost, total))
    if function in _OPERATORS:
        return reduce(partial(graph, _OPERATORS[function]), parts)
    return graph(function.capitalize(), *parts)


def _sides(graph: Graph, axis: Knots | Keys, x: Value) -> list[tuple[Value, Any]]:
    """The places of each row on an axis, with their shares."""
    if isinstance(axis, Keys):
        places = {key: place for place, key in enumerate(axis.keys.tolist())} | {math.inf: len(axis.keys)}
        return [(graph.look_up(graph("Squeeze", x, [1]), places, len(axis.keys)), 1.0)]
    passed = graph("Cast", graph("GreaterOrEqual", x, np.append(axis.knots[1:-1], math.inf)), to=TensorProto.INT64)
    low = graph("ReduceSum", passed, [1], keepdims=0)
    left, gap = (graph("Gather", part[:, None], low) for part in (axis.knots, np.diff(axis.knots)))
    share = graph("Max", graph("Min", graph("Div", graph("Sub", x, left), gap), 1.0), 0.0)
    return [(low, graph("Sub", 1.0, share)), (graph("Add", low, 1), share)]


def _read(graph: Graph, column: RawColumn) -> Value:
    """Trimmed text, or numbers with NaN for an empty cell."""
    raw = graph.input(column.name, *_INPUTS[column.input.read_as])
    return cells.trimmed(graph, raw) if column.input.read_as == "category" else _numbers(graph, column, raw)


def _codes(graph: Graph, column: RawColumn, read: Value) -> Value:
    if not (category := column.category).from_numbers:
        return _codes_of_text(graph, column, read)
    return graph.look_up(read, number_codes(category) | {math.nan: category.missing_code}, category.unseen_code)


def _numbers(graph: Graph, column: RawColumn, raw: Value) -> Value:
    if column.input.read_as == "date":
        raw = cells.days(graph, column, cells.trimmed(graph, raw))
    elif column.missing_numbers:
        raw = graph("Where", cells.is_among(graph, raw, column.missing_numbers), math.nan, raw)
    return raw if column.fills else _refusing_empty(graph, column, graph("IsNaN", raw), raw)


def _refusing_empty(graph: Graph, column: RawColumn, is_empty: Value, numbers: Any) -> Value:
    return graph.refusing(is_empty, f"{column.name} has an empty cell, and missing is set to error", numbers)


def _codes_of_text(graph: Graph, column: RawColumn, text: Value) -> Value:
    category = column.category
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
        score = score if link == "identity" else graph("Exp", graph("Neg", score) if link == "proportion" else score)
        score = graph("Div", 1.0, graph("Add", score, 1.0)) if link == "proportion" else score
        graph.output("prediction", graph("Sub", score, 1.0) if link == "log1p" else score, 0.0)
        return
    if len(classes) == 2:
        scores = graph("Mul", scores, [0.0, 1.0])
    places, probabilities = graph("ArgMax", scores, axis=1, keepdims=0), graph("Softmax", scores, axis=1)
    if (threshold := scorer.model.threshold) is not None:
        is_positive = graph("GreaterOrEqual", graph("Gather", probabilities, 1, axis=1), threshold)
        places = graph("Cast", is_positive, to=TensorProto.INT64)
    graph.output("prediction", graph("Gather", classes, places), np.array(classes)[0])
    if link == "logit":
        graph.output("probabilities", probabilities, np.zeros(len(classes)))
