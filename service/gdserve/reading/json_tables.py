"""The forms that a table takes in JSON."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from types import NoneType
from typing import Any

from gdcore.errors import listed, quoted
from gdcore.tables.table import Column, fold_name
from gdcore.tables.text import trimmed
from gdserve.errors import Invalid
from gdserve.reading.cells import as_strings, cell_text, from_python, words_of
from gdserve.reading.header import HEAD_ROWS, no_rows
from gdserve.reading.names import Naming, check_width, name_columns, with_types
from gdserve.reading.plain import PlainValues
from gdserve.reading.request import Expected, RawTable, Request

_FORMS = (
    'Send {"a": 1}, [{"a": 1}, …], {"rows": [{"a": 1}, …]}, {"columns": […], "rows": [[…], …]} '
    'or {"X": [[…], …], "y": […]}.'
)


def read_json_value(value: object, request: Request) -> RawTable:
    if isinstance(value, list):
        return _from_rows(value, None, request)
    if not isinstance(value, dict) or not value:
        raise _not_a_table("This JSON is not a table.")
    if list not in map(type, value.values()):
        return _from_objects([value], request)
    if isinstance(value.get("rows"), list) and (value.keys() <= {"rows", "columns"} or _holds_rows(value["rows"])):
        _allow_only(value, "rows", "columns")
        return _from_rows(value["rows"], value.get("columns"), request)
    if _holds_rows(value.get("X")) or (isinstance(value.get("X"), list) and value.keys() <= {"X", "y"}):
        _allow_only(value, "X", "y", "columns")
        return _from_arrays(value["X"], value.get("y"), value.get("columns"), request)
    if _holds_rows(value.get("data")):  # as pandas writes it, and as a request to train has it
        _allow_only(value, "data", "columns", "index", "schema")
        return _from_rows(value["data"], value.get("columns"), request)
    if all(isinstance(cells, list) for cells in value.values()):
        return _from_columns(list(value.values()), name_columns(list(value), len(value), request), request)
    return _from_objects([value], request)


def _holds_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], list | dict)


def _allow_only(value: dict[str, Any], *keys: str) -> None:
    if others := [key for key in value if key not in keys]:
        raise _not_a_table(f"A table with {quoted(keys[0])} has no place for {listed(others)}.")


def _from_rows(rows: list[Any], header: object, request: Request) -> RawTable:
    if _kind_of_rows(rows) is dict:
        if header is not None:
            raise _not_a_table("Rows that are objects have their own names: leave out `columns`.")
        return _from_objects(rows, request)
    names = _header(header)
    columns = _transposed(rows, len(rows[0] if names is None else names))
    return _from_columns(columns, name_columns(names, len(columns), request), request)


def _kind_of_rows(rows: list[Any]) -> type:
    if not rows:
        raise no_rows()
    kind = dict if isinstance(rows[0], dict) else list
    if set(map(type, rows)) != {kind}:
        row = next(row for row, cells in enumerate(rows, 1) if type(cells) is not kind)
        raise _not_a_table(f"Rows are all objects or all lists, but row {row} is {quoted(rows[row - 1])}.", row=row)
    return kind


def _header(header: object) -> list[str] | None:
    if header is None:
        return None
    if not isinstance(header, list) or any(isinstance(name, list | dict) for name in header):
        raise _not_a_table("`columns` must be a list of names.")
    return [str(cell_text(name)) for name in header]


def _transposed(rows: list[list[Any]], width: int) -> list[Sequence[Any]]:
    check_width(width)
    if set(map(len, rows)) != {width}:
        row = next(row for row, cells in enumerate(rows, 1) if len(cells) != width)
        detail = f"Row {row} has {len(rows[row - 1])} values, but the table has {width} columns."
        raise Invalid("ragged_row", f"{detail} Write null for a missing one.", row=row)
    cells = list(chain.from_iterable(rows))
    return [cells[position::width] for position in range(width)]


def _from_objects(rows: list[dict[str, Any]], request: Request) -> RawTable:
    if len(rows) > HEAD_ROWS and (columns := _uniform_columns(rows)):
        return _from_columns(columns, name_columns(list(rows[0]), len(columns), request), request)
    keys = list(rows[0] if len(rows) == 1 else dict.fromkeys(chain.from_iterable(rows)))
    if len(rows) > 1 and request.expected:
        rows, keys = _with_keys_of_model(rows, keys, request.expected)
    elif len(rows) > 1 and len(keys) > len(rows[0]):
        check_width(len(keys))
        rows, keys = _with_one_spelling(rows, keys)
    naming = name_columns(keys, len(keys), request)
    needed = [(name, key) for name, key in zip(naming.names, keys, strict=True) if request.needs(name)]
    request.check_cells(len(rows), len(needed))
    return naming.table(
        _columns({name: [row.get(key) for row in rows] for name, key in needed}, naming, request), len(rows)
    )


def _uniform_columns(rows: list[dict[str, Any]]) -> list[Sequence[Any]] | None:
    """Where all rows have the same keys, one pass over them is much quicker than one for each column."""
    if (width := len(rows[0])) < 2 or set(map(len, rows)) != {width}:
        return None
    try:
        cells = list(chain.from_iterable(map(itemgetter(*rows[0]), rows)))
    except KeyError:
        return None
    return [cells[position::width] for position in range(width)]


def _with_one_spelling(rows: list[dict[str, Any]], keys: list[str]) -> tuple[list[dict[str, Any]], list[str]]:
    """Age in one row and age in the next are one column, unless some row has both."""
    first: dict[str, str] = {}
    spellings = {key: first.setdefault(fold_name(key), key) for key in keys}
    if len(first) == len(keys):
        return rows, keys
    respelt = [{spellings[key]: cell for key, cell in row.items()} for row in rows]
    return (respelt, list(first.values())) if sum(map(len, respelt)) == sum(map(len, rows)) else (rows, keys)


def _with_keys_of_model(
    rows: list[dict[str, Any]], keys: list[str], expected: Expected
) -> tuple[list[dict[str, Any]], list[str]]:
    """Each row finds the model's columns as it would alone, however the other rows spell them."""
    needed, known = {fold_name(name): name for name in expected.types}, set(expected.layout)
    names = {key: needed[fold_name(key)] for key in keys if key not in known and fold_name(key) in needed}
    if not names:
        return rows, keys
    respelt = [{names[key]: cell for key, cell in row.items() if key in names} | row for row in rows]
    return respelt, list(dict.fromkeys(names.get(key, key) for key in keys))


def _from_arrays(x: list[Any], y: object, header: object, request: Request) -> RawTable:
    rows = x if _holds_rows(x) else [[cell] for cell in x]
    if y is None:
        return _from_rows(rows, header, request)
    if not isinstance(y, list) or len(y) != len(rows):
        raise _not_a_table(f"`y` must be a list with one value for each of the {len(rows)} rows of `X`.")
    expected = request.expected
    target = (expected.target or expected.reading.default_target or "y") if expected else "y"
    features = _from_rows(rows, header, _without_column(target, request))
    if request.needs(target) and target in (column.name for column in features.columns):
        raise _not_a_table(f"`X` has a column {quoted(target)}, which is the name of `y`. Rename it.")
    request.found["default_target"] = target
    columns = [*features.columns, *([from_python(target, y)] if request.needs(target) else [])]
    return RawTable(columns, len(rows), with_types([column.name for column in columns], request).types)


def _without_column(target: str, request: Request) -> Request:
    """The request as it applies to `X` alone. What it finds is still noted in the whole one."""
    if expected := request.expected:
        types = {name: kind for name, kind in expected.types.items() if name != target}
        expected = replace(expected, types=types, layout=[name for name in expected.layout if name != target])
    return replace(request, expected=expected, options=request.options.model_copy(update={"types": {}}))


def _from_columns(columns: Sequence[Sequence[Any]], naming: Naming, request: Request) -> RawTable:
    if len(lengths := set(map(len, columns))) != 1:
        raise _not_a_table("The table needs columns, all of one length.")
    named = zip(naming.names, columns, strict=True)
    needed = {name: cells for name, cells in named if request.needs(name)}
    return naming.table(_columns(needed, naming, request), lengths.pop())


def _columns(named: dict[str, Sequence[Any]], naming: Naming, request: Request) -> list[Column]:
    texts = {name: cells for name, cells in named.items() if len(cells) > HEAD_ROWS and _are_texts(cells)}
    quick = _plain_columns(texts, naming, request) if texts else {}
    return [quick.get(name) or from_python(name, cells, naming.types.get(name)) for name, cells in named.items()]


def _are_texts(cells: Sequence[Any]) -> bool:
    return str in map(type, cells[:HEAD_ROWS]) and set(map(type, cells)) <= {str, NoneType}


def _plain_columns(texts: dict[str, Sequence[Any]], naming: Naming, request: Request) -> dict[str, Column]:
    samples = {name: [trimmed(cell or "") for cell in cells[:HEAD_ROWS]] for name, cells in texts.items()}
    plain = PlainValues(samples, naming.types, request)
    columns = (plain.column(name, as_strings(texts[name])) for name in plain.numbers)
    return {column.name: column for column in columns if column and not words_of(column)}


def _not_a_table(cause: str, **members: int) -> Invalid:
    return Invalid("not_a_table", f"{cause} {_FORMS}", **members)
