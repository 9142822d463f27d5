"""Reads cells of text inside an ONNX graph."""

from onnx import TensorProto

from gdserve.models.exports.cells import BLANKS, DAYS_TO_1970, RawColumn
from gdserve.models.exports.onnx_graph import Graph, Value

_ISO_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:\d\d)?)?)?"


def _split(graph: Graph, text: Value, delimiter: str, count: int) -> list[Value]:
    """Exactly `count` pieces: those that a cell lacks are empty."""
    pieces = graph("StringSplit", text, delimiter=delimiter, maxsplit=count - 1)
    blanks = graph("Expand", "", graph("Concat", graph("Shape", text), [count], axis=0))
    padded = graph("Concat", pieces, blanks, axis=1)
    return [graph("Gather", padded, place, axis=1) for place in range(count)]


def trimmed(graph: Graph, text: Value) -> Value:
    """ONNX trims only spaces. Any other blank goes with the piece beside it, where that is blank too."""
    for blank in BLANKS:
        before, after = _split(graph, text, blank, 2)
        starts, ends = (graph("RegexFullMatch", piece, pattern=f"[ {''.join(BLANKS)}]*") for piece in (before, after))
        text = graph("Where", ends, before, graph("Where", starts, after, text))
    return _split(graph, text, "", 1)[0]


def is_among(graph: Graph, cells: Value, values: list[str] | list[float]) -> Value:
    return graph("Cast", graph.look_up(cells, dict.fromkeys(values, 1), 0), to=TensorProto.BOOL)


def days(graph: Graph, column: RawColumn, text: Value) -> Value:
    """From ISO dates, with or without a time and a zone. NaN where the cell is empty."""
    is_empty = is_among(graph, text, column.missing_texts)
    text = graph("Where", is_empty, "1970-01-01", text)
    is_date = graph("RegexFullMatch", text, pattern=_ISO_DATE)
    found = _iso_days(graph, graph("Where", is_date, text, "1970-01-01"))
    found = graph.refusing(graph("Not", is_date), f"{column.name} is not an ISO date", found)
    return graph("Where", is_empty, float("nan"), found)


def _iso_days(graph: Graph, text: Value) -> Value:
    text, after_t = _split(graph, text, "T", 2)
    date, after_space = _split(graph, text, " ", 2)
    time, _ = _split(graph, graph("StringConcat", after_t, after_space), "Z", 2)
    time, ahead = _split(graph, time, "+", 2)
    time, behind = _split(graph, time, "-", 2)
    seconds = graph("Sub", graph("Add", _seconds(graph, time), _seconds(graph, behind)), _seconds(graph, ahead))
    return graph("Add", _whole_days(graph, date), graph("Div", seconds, 86400.0))


def _seconds(graph: Graph, clock: Value) -> Value:
    parts = (graph("StringConcat", "0", part) for part in _split(graph, clock, ":", 3))
    hours, minutes, seconds = (graph("Cast", part, to=TensorProto.DOUBLE) for part in parts)
    return graph("Sum", graph("Mul", hours, 3600.0), graph("Mul", minutes, 60.0), seconds)


def _whole_days(graph: Graph, date: Value) -> Value:
    """Years start in March, so that a leap day comes last."""
    year, month, day = (graph("Cast", part, to=TensorProto.INT64) for part in _split(graph, date, "-", 3))
    months = graph("Add", graph("Mul", year, 12), graph("Sub", month, 3))
    total = graph("Add", day, graph("Div", graph("Add", graph("Mul", graph("Mod", months, 12), 306), 5), 10))
    for years, days_added in ((1, 365), (4, 1), (100, -1), (400, 1)):
        total = graph("Add", total, graph("Mul", graph("Div", months, 12 * years), days_added))
    return graph("Cast", graph("Sub", total, DAYS_TO_1970), to=TensorProto.DOUBLE)
