"""The forms that a table takes in JSON."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from gdcore.errors import listed, quoted
from gdcore.tables.table import fold_name
from gdserve import limits
from gdserve.errors import Invalid
from gdserve.reading.batches import BATCH_CELLS, Batches, RawTable, in_memory
from gdserve.reading.cells import cell_text
from gdserve.reading.formats.json_long import LISTS, parse_json
from gdserve.reading.formats.json_text import is_json_lines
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
    batch: Batches


def read_json_text(text: Content, request: Request) -> RawTable:
    request.found["format"] = "jsonl" if (in_lines := is_json_lines(text[: limits.JSON_ROW_BYTES])) else "json"
    return read_json_value(parse_json(text, in_lines), request)


def read_json_value(value: object, request: Request) -> RawTable:
    return in_memory(*_table(value, request), request)


def _table(value: object, request: Request) -> _Found:
    if isinstance(value, LISTS):
        return _from_rows(value, None, request)
    if not isinstance(value, dict) or not value:
        raise _not_a_table("This JSON is not a table.")
    if all(type(own) is dict and "".join(own).isdecimal() for own in value.values()):  # as pandas writes it by default
        index = {key: None for own in value.values() for key in own}
        request.check_cells(len(index), len(value))
        value = {name: [own.get(key) for key in index] for name, own in value.items()}
    if not any(isinstance(own, LISTS) for own in value.values()):
        return _from_objects([value], request)
    if isinstance(value.get("rows"), LISTS) and (value.keys() <= {"rows", "columns"} or _holds_rows(value["rows"])):
        _allow_only(value, "rows", "columns")
        return _from_rows(value["rows"], value.get("columns"), request)
    if _holds_rows(value.get("X")) or (isinstance(value.get("X"), LISTS) and value.keys() <= {"X", "y"}):
        _allow_only(value, "X", "y", "columns")
        return _from_arrays(value["X"], value.get("y"), value.get("columns"), request)
    if _holds_rows(value.get("data")):  # as pandas writes it, and as a request to train has it
        _allow_only(value, "data", "columns", "index", "schema")
        return _from_rows(value["data"], value.get("columns"), request)
    if all(isinstance(cells, LISTS) for cells in value.values()):
        if len(lengths := set(map(len, columns := list(value.values())))) != 1:
            raise _not_a_table("The table needs columns, all of one length.")
        naming = name_columns(list(value), len(value), request)
        return _Found(naming, lengths.pop(), lambda some: lambda at: columns[at][some])
    return _from_objects([value], request)


def _holds_rows(value: object) -> bool:
    return isinstance(value, LISTS) and bool(value) and isinstance(value[0], list | dict)


def _allow_only(value: dict[str, Any], *keys: str) -> None:
    if others := [key for key in value if key not in keys]:
        raise _not_a_table(f"A table with {quoted(keys[0])} has no place for {listed(others)}.")


def _from_rows(rows: Any, header: Any, request: Request) -> _Found:
    if not rows:
        raise no_rows()
    kind, first = dict if isinstance(rows[0], dict) else list, _all_of_kind(rows[:1], list | dict, 0)[0]
    if header is not None and (kind is dict or type(header) not in LISTS or {list, dict} & set(map(type, header))):
        raise _not_a_table("`columns` is a list of names, for rows that are lists.")
    if kind is dict:
        return _from_objects(rows, request)
    names = None if header is None else list(map(cell_text, header))
    width = len(first if names is None else names)

    def batch(some: slice) -> Callable[[int], Sequence[Any]]:
        if set(map(len, own := _all_of_kind(rows[some], list, some.start))) != {width}:
            row, cells = next((row, cells) for row, cells in enumerate(own, some.start + 1) if len(cells) != width)
            detail = f"Row {row} has {len(cells)} values, but the table has {width} columns."
            raise Invalid("ragged_row", f"{detail} Write null for a missing one.", row=row)
        return _by_position(list(chain.from_iterable(own)), width)

    batch(slice(0, 1))
    return _Found(name_columns(names, width, request), len(rows), batch)


def _by_position(cells: list[Any], width: int) -> Callable[[int], Sequence[Any]]:
    return lambda at: cells[at::width]


def _all_of_kind(rows: list[Any], kind: Any, before: int) -> list[Any]:
    if not all(issubclass(one, kind) for one in set(map(type, rows))):
        row, cells = next((row, cells) for row, cells in enumerate(rows, before + 1) if not isinstance(cells, kind))
        raise _not_a_table(f"Rows are all objects or all lists, but row {row} is {quoted(cells)}.", row=row)
    return rows


def _objects(rows: Any) -> Iterator[list[dict[str, Any]]]:
    step = max(1, BATCH_CELLS // (len(rows[0]) + 1))
    return (_all_of_kind(rows[start : start + step], dict, start) for start in range(0, len(rows), step))


def _from_objects(rows: Any, request: Request) -> _Found:
    found: dict[str, Any] = {}
    # Where the first row has all that a model needs, long JSON need not be parsed twice to find the other keys.
    is_settled = (expected := request.expected) and not request.keep and expected.types.keys() <= rows[0].keys()
    for some in _objects(rows[:1] if is_settled else rows):
        if not found.keys() >= set().union(*some):
            check_width(len(found := found | dict.fromkeys(chain.from_iterable(some))))
    spellings = _spellings(rows, list(found), expected) if len(rows) > 1 else {}
    keys = list(dict.fromkeys(spellings.get(key, key) for key in found))
    naming = name_columns(keys, len(keys), request)
    request.check_cells(len(rows), sum(map(request.needs, naming.names)))

    def batch(some: slice) -> Callable[[int], Sequence[Any]]:
        own = _all_of_kind(rows[some], dict, some.start)
        if others := _spellings(own, list(set().union(*own)), expected) if is_settled else spellings:
            own = [{others[key]: cell for key, cell in row.items() if key in others} | row for row in own]
        if len(own) > HEAD_ROWS and len(keys) > 1:
            with suppress(KeyError):  # where all rows have all keys, one pass is much quicker than one for each
                return _by_position(list(chain.from_iterable(map(itemgetter(*keys), own))), len(keys))
        return lambda at: list(map(dict.get, own, repeat(keys[at])))

    return _Found(naming, len(rows), batch)


def _spellings(rows: Any, keys: list[str], expected: Expected | None) -> dict[str, str]:
    """Age in one row and age in the next are one column, unless some row has both.

    Each row finds a model's columns as it would alone, however the other rows spell them.
    """
    if expected:
        needed, known = {fold_name(name): name for name in expected.types}, set(expected.layout)
        return {key: needed[fold_name(key)] for key in keys if key not in known and fold_name(key) in needed}
    first: dict[str, str] = {}
    others = {key: own for key in keys if (own := first.setdefault(fold_name(key), key)) != key}
    has_both = others and any(len({others.get(key, key) for key in row}) < len(row) for row in rows)
    return {} if has_both else others


def _from_arrays(x: Any, y: object, header: object, request: Request) -> _Found:
    rows = x if _holds_rows(x) else _AsRows(x)
    if y is None:
        return _from_rows(rows, header, request)
    if not isinstance(y, LISTS) or len(y) != len(rows):
        raise _not_a_table(f"`y` must be a list with one value for each of the {len(rows)} rows of `X`.")
    expected = request.expected
    target = (expected.target or expected.reading.default_target or "y") if expected else "y"
    (names, _, labels), _, batch = _from_rows(rows, header, _without_column(target, request))
    if request.needs(target) and target in names:
        raise _not_a_table(f"`X` has a column {quoted(target)}, which is the name of `y`. Rename it.")
    request.found["default_target"], width = target, len(names)
    naming = Naming([*names, target], fixed_types([*names, target], request), labels)

    def with_target(some: slice) -> Callable[[int], Sequence[Any]]:
        column = batch(some)
        return lambda at: y[some] if at == width else column(at)

    return _Found(naming, len(rows), with_target)


class _AsRows:
    """The cells of one column."""

    def __init__(self, cells: Any) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, wanted: int | slice) -> list[Any]:
        return [self._cells[wanted]] if isinstance(wanted, int) else [[cell] for cell in self._cells[wanted]]


def _without_column(target: str, request: Request) -> Request:
    """The request as it applies to `X` alone. What it finds is still noted in the whole one."""
    if expected := request.expected:
        types = {name: kind for name, kind in expected.types.items() if name != target}
        expected = replace(expected, types=types, layout=[name for name in expected.layout if name != target])
    return replace(request, expected=expected, options=request.options.model_copy(update={"types": {}}))


def _not_a_table(cause: str, **members: int) -> Invalid:
    return Invalid("not_a_table", f"{cause} {_FORMS}", **members)
