"""JSON rows whose cells already have the types that a model needs, as programs send them.

They leave nothing to detect, so they skip the reader's steps, which would take twice as long as all else in a
prediction. Wherever a function gives None, those steps read the table, and name its faults.
"""

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import orjson

from gdcore.tables.levels import one_spelling
from gdcore.tables.table import NO_LEVEL, Column, Table, fold_name
from gdcore.tables.text import trimmed
from gdserve.reading.cells import cell_text
from gdserve.reading.dates import ISO, from_iso
from gdserve.reading.formats.json_text import key_count
from gdserve.reading.names import orders
from gdserve.reading.request import Expected

LONGEST = 2**16  # bytes, beyond which the reader's steps cost no more
_NUMBERS, _LEVELS = frozenset({int, float, NoneType}), frozenset({str, int, bool, NoneType})
_SCALARS = _NUMBERS | _LEVELS


def parsed_rows(body: bytes) -> object:
    try:
        value = orjson.loads(body)
    except ValueError:
        return None
    rows = value if type(value) is list else [value]
    keys = sum(map(len, rows)) if {*map(type, rows)} == {dict} else 0
    return value if keys == body.count(b":") or keys == key_count(body) else None  # else a key is repeated or nested


def typed_rows(value: Any, expected: Expected) -> Table | None:
    rows = [value] if type(value) is dict and _SCALARS.issuperset(map(type, value.values())) else value
    if type(rows) is not list or not rows or not expected.types or not (keys := _keys(rows, expected)):
        return None
    names, columns = expected.of_type["number"], {}
    try:
        if names:
            cells = list(map(itemgetter(*map(keys.__getitem__, names)), rows))
            if not _NUMBERS.issuperset(map(type, cells := [*chain.from_iterable(cells)] if len(names) > 1 else cells)):
                return None
            lines = np.array(cells, float).reshape(len(rows), -1).T
            if np.count_nonzero(np.isinf(lines)):
                return None
            columns = {name: Column(name, "number", line) for name, line in zip(names, lines, strict=True)}
        for kind, read in (("category", _category), ("date", _dates)):
            for name in expected.of_type[kind]:
                if not (column := read(name, list(map(itemgetter(keys[name]), rows)))):
                    return None
                columns[name] = column
    except KeyError, OverflowError:
        return None
    return Table(tuple(map(columns.__getitem__, expected.types)), len(rows))


def _keys(rows: list[Any], expected: Expected) -> dict[str, Any] | None:
    """Under which each row has each column."""
    first, kinds = rows[0], {*map(type, rows)}
    if kinds == {dict}:
        others = (set().union(*rows) if len(rows) > 1 else first.keys()) - expected.names.keys()
        needed = others and set(map(fold_name, expected.types))
        is_clear = all(key and key == trimmed(key) and fold_name(key) not in needed for key in others)
        return expected.names if is_clear else None
    if kinds != {list} or len({*map(len, rows)}) > 1:
        return None
    fitting = {tuple(order) for order in orders(expected) if len(order) == len(first)}
    return {name: place for place, name in enumerate(fitting.pop())} if len(fitting) == 1 else None


def _category(name: str, cells: Sequence[Any]) -> Column | None:
    if not _LEVELS.issuperset(kinds := {*map(type, cells)}) or {int, bool} <= kinds:  # True and 1 are one key
        return None
    distinct = list({*cells})
    texts = list(map(cell_text, distinct))
    texts = one_spelling(texts, None) or texts
    places = {level: place for place, level in enumerate(sorted({*texts} - {""}))}
    codes = {cell: places.get(text, NO_LEVEL) for cell, text in zip(distinct, texts, strict=True)}
    return Column(name, "category", np.array(list(map(codes.__getitem__, cells)), np.int32), tuple(places))


def _dates(name: str, cells: Sequence[Any]) -> Column | None:
    days = [
        None if cell is None else from_iso(cell) if type(cell) is str and ISO.fullmatch(cell) else np.nan
        for cell in cells
    ]
    return None if any(day != day for day in days) else Column(name, "date", np.array(days, float))
