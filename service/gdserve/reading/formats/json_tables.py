"""The forms that a table takes in JSON."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from gdcore.errors import listed, quoted
from gdcore.tables.table import fold_name
from gdserve.errors import Invalid
from gdserve.reading.batches import RawTable, in_memory
from gdserve.reading.cells import cell_text
from gdserve.reading.formats.json_text import check_json_size, is_json_lines, parse_json
from gdserve.reading.header import HEAD_ROWS
from gdserve.reading.names import Naming, check_width, fixed_types, name_columns
from gdserve.reading.request import Expected, Request, no_rows
from gdserve.reading.source import Content

_FORMS = (
    'Send {"a": 1}, [{"a": 1}, …], {"rows": [{"a": 1}, …]}, {"columns": […], "rows": [[…], …]} '
    'or {"X": [[…], …], "y": […]}.'
)


class _Found(NamedTuple):
    naming: Naming
    rows: int
    column: Callable[[int], Sequence[Any]]


def read_json_text(text: Content, request: Request) -> RawTable:
    check_json_size(len(text))
    request.found["format"] = "jsonl" if (in_lines := is_json_lines(body := text[:])) else "json"
    return read_json_value(parse_json(body, in_lines), request)


def read_json_value(value: object, request: Request) -> RawTable:
    return in_memory(*_table(value, request), request)


def _table(value: object, request: Request) -> _Found:
    if isinstance(value, list):
        return _from_rows(value, None, request)
    if not isinstance(value, dict) or not value:
        raise _not_a_table("This JSON is not a table.")
    if all(type(own) is dict and "".join(own).isdecimal() for own in value.values()):  # as pandas writes it by default
        index = dict.fromkeys(chain(*value.values()))
        request.check_cells(len(index), len(value))
        value = {name: list(map(own.get, index)) for name, own in value.items()}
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
        if len(lengths := set(map(len, columns := list(value.values())))) != 1:
            raise _not_a_table("The table needs columns, all of one length.")
        return _Found(name_columns(list(value), len(value), request), lengths.pop(), columns.__getitem__)
    return _from_objects([value], request)


def _holds_rows(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], list | dict)


def _allow_only(value: dict[str, Any], *keys: str) -> None:
    if others := [key for key in value if key not in keys]:
        raise _not_a_table(f"A table with {quoted(keys[0])} has no place for {listed(others)}.")


def _from_rows(rows: list[Any], header: object, request: Request) -> _Found:
    if not rows:
        raise no_rows()
    if set(map(type, rows)) != {kind := dict if isinstance(rows[0], dict) else list}:
        row = next(row for row, cells in enumerate(rows, 1) if type(cells) is not kind)
        raise _not_a_table(f"Rows are all objects or all lists, but row {row} is {quoted(rows[row - 1])}.", row=row)
    if header is not None and (kind is dict or type(header) is not list or {list, dict} & set(map(type, header))):
        raise _not_a_table("`columns` is a list of names, for rows that are lists.")
    if kind is dict:
        return _from_objects(rows, request)
    names = list(map(cell_text, header)) if isinstance(header, list) else None
    if set(map(len, rows)) != {width := len(rows[0] if names is None else names)}:
        row = next(row for row, cells in enumerate(rows, 1) if len(cells) != width)
        detail = f"Row {row} has {len(rows[row - 1])} values, but the table has {width} columns."
        raise Invalid("ragged_row", f"{detail} Write null for a missing one.", row=row)
    cells = list(chain.from_iterable(rows))
    return _Found(name_columns(names, width, request), len(rows), lambda at: cells[at::width])


def _from_objects(rows: list[dict[str, Any]], request: Request) -> _Found:
    if len(rows) > HEAD_ROWS and len(rows[0]) > 1 and set(map(len, rows)) == {len(rows[0])}:
        with suppress(KeyError):  # where all rows have the same keys, one pass is much quicker than one for each
            cells, width = list(chain.from_iterable(map(itemgetter(*rows[0]), rows))), len(rows[0])
            return _Found(name_columns(list(rows[0]), width, request), len(rows), lambda at: cells[at::width])
    check_width(len(keys := list(dict.fromkeys(chain.from_iterable(rows)))))
    if len(rows) > 1:
        rows, keys = (
            _with_keys_of_model(rows, keys, request.expected) if request.expected else _with_one_spelling(rows, keys)
        )
    naming = name_columns(keys, len(keys), request)
    request.check_cells(len(rows), sum(map(request.needs, naming.names)))
    return _Found(naming, len(rows), lambda at: list(map(dict.get, rows, repeat(keys[at]))))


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


def _from_arrays(x: list[Any], y: object, header: object, request: Request) -> _Found:
    rows = x if _holds_rows(x) else [[cell] for cell in x]
    if y is None:
        return _from_rows(rows, header, request)
    if not isinstance(y, list) or len(y) != len(rows):
        raise _not_a_table(f"`y` must be a list with one value for each of the {len(rows)} rows of `X`.")
    expected = request.expected
    target = (expected.target or expected.reading.default_target or "y") if expected else "y"
    (names, _, labels), _, column = _from_rows(rows, header, _without_column(target, request))
    if request.needs(target) and target in names:
        raise _not_a_table(f"`X` has a column {quoted(target)}, which is the name of `y`. Rename it.")
    request.found["default_target"], width = target, len(names)
    naming = Naming([*names, target], fixed_types([*names, target], request), labels)
    return _Found(naming, len(rows), lambda at: y if at == width else column(at))


def _without_column(target: str, request: Request) -> Request:
    """The request as it applies to `X` alone. What it finds is still noted in the whole one."""
    if expected := request.expected:
        types = {name: kind for name, kind in expected.types.items() if name != target}
        expected = replace(expected, types=types, layout=[name for name in expected.layout if name != target])
    return replace(request, expected=expected, options=request.options.model_copy(update={"types": {}}))


def _not_a_table(cause: str, **members: int) -> Invalid:
    return Invalid("not_a_table", f"{cause} {_FORMS}", **members)
