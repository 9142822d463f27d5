"""One JSON row for a model. It is the commonest request, so a plain one skips the steps that it does not need."""

import sys
from typing import Any

import numpy as np
from pydantic_core import from_json

from gdcore.tables.levels import BOOLEAN_LEVELS
from gdcore.tables.table import Column, Table
from gdcore.tables.text import LARGEST_EXACT, trimmed
from gdserve.reading.request import Expected

_LONGEST = 2**16
_LARGEST = {int: LARGEST_EXACT - 1, float: sys.float_info.max}
_CELL_TYPES = frozenset({int, float, str, bool, type(None)})


def parsed_row(source: object, max_bytes: int) -> object:
    """None for anything that needs the usual way, which also names its faults."""
    if not isinstance(source, bytes) or len(source) > min(_LONGEST, max_bytes) or not source.startswith((b"{", b"[{")):
        return None
    try:
        value = from_json(source)
    except ValueError:
        return None
    row = value[0] if type(value) is list else value
    return value if source.count(b'":') == len(row) and b'" ' not in source else None  # or a key may be repeated


def one_row(value: Any, expected: Expected) -> Table | None:
    row = value[0] if type(value) is list and len(value) == 1 else value
    if type(row) is not dict or not row or not _CELL_TYPES.issuperset(map(type, row.values())):
        return None
    if not expected.types.keys() <= row.keys() <= set(expected.layout):
        return None
    numbers, columns = np.empty((len(expected.types), 1)), []
    for place, (name, kind) in enumerate(expected.types.items()):
        cell = row[name]
        if kind == "number" and type(cell) in _LARGEST and abs(cell) <= _LARGEST[type(cell)]:
            numbers[place, 0] = cell
            columns.append(Column(name, kind, numbers[place]))
        elif (
            kind == "category" and type(cell) is str and (text := trimmed(cell)) and text.lower() not in BOOLEAN_LEVELS
        ):
            columns.append(Column(name, kind, np.zeros(1, np.int32), (text,)))
        else:
            return None
    return Table(tuple(columns), 1)
