"""Names a file's columns, and finds among them those that a model needs."""

from collections.abc import Sequence
from typing import NamedTuple

from gdcore.errors import TrainingError, listed, quoted, suggestion
from gdcore.tables.table import ColumnType, find_name, fold_name
from gdcore.tables.text import trimmed
from gdserve import limits
from gdserve.errors import Invalid, TooLarge
from gdserve.reading.request import Expected, Request


class Naming(NamedTuple):
    names: list[str]  # of every column of the file; those that a model needs are spelt its way
    types: dict[str, ColumnType]  # those that the model or the caller fixed
    labels: dict[str, str]  # the cells of the header, where there is one


def name_columns(header: Sequence[str] | None, width: int, request: Request) -> Naming:
    check_width(width)
    request.found["header"] = header is not None
    if header is None:
        return Naming(names := by_position(width, request), fixed_types(names, request), {})
    cells = [trimmed(cell) for cell in header] + [""] * (width - len(header))
    names = _distinct_names(cells, request)
    names = spelt_as_expected(names, request.expected) if request.expected else names
    return Naming(names, fixed_types(names, request), dict(zip(names, cells, strict=True)))


def fixed_types(names: list[str], request: Request) -> dict[str, ColumnType]:
    if not (expected := request.expected):
        known = set(names)
        return {name if name in known else _find(name, names): kind for name, kind in request.options.types.items()}
    for name, kind in request.options.types.items():
        if expected.types.get(name, kind) != kind:
            detail = f"The model reads {quoted(name)} as a {expected.types[name]}. Leave it out of `types`."
            raise Invalid("type_conflict", detail, column=name)
    return expected.types


def _find(wanted: str, names: list[str]) -> str:
    try:
        return names[find_name(wanted, names)]
    except TrainingError as error:
        raise Invalid.of(error) from None


def check_width(width: int) -> None:
    if width > limits.COLUMNS:
        detail = f"The table has {width:,} columns, and the limit is {limits.COLUMNS:,}. Send fewer."
        raise TooLarge("too_many_columns", detail, limit=limits.COLUMNS)


def made_up_name(position: int) -> str:
    return f"c{position + 1}"


def spelt_as_expected(names: list[str], expected: Expected) -> list[str]:
    if expected.types.keys() <= set(names):
        return names
    # A name that the training file spelt just so is that column, and no variant of another.
    taken = {*expected.layout, *expected.types}
    near: dict[str, list[str]] = {}
    for name in (name for name in names if name not in taken):
        near.setdefault(fold_name(name), []).append(name)
    spelt, present = {}, set(names)
    for wanted in (wanted for wanted in expected.types if wanted not in present):
        if not (found := near.pop(fold_name(wanted), None)):
            detail = f"The model needs the column {quoted(wanted)}, which is missing.{suggestion(wanted, names)}"
            raise Invalid("missing_column", f"{detail} The table has {listed(names) or 'no columns'}.", column=wanted)
        spelt[_find(wanted, found)] = wanted
    return [spelt.get(name, name) for name in names]


def by_position(width: int, request: Request) -> list[str]:
    """Names for the cells of rows that have none."""
    if not (expected := request.expected):
        return [made_up_name(position) for position in range(width)]
    fitting = [order for order in orders(expected) if len(order) == width]
    if not fitting:
        detail = (
            f"Rows without names have {width} values, but the model needs {len(expected.types)}: "
            f"{listed(list(expected.types))}. Send those in that order, or name the columns."
        )
        raise Invalid("wrong_width", detail)
    if any(order != fitting[0] for order in fitting):
        message = f"The rows have no names, so their values are taken as {listed(fitting[0])}, in that order."
        request.notify("columns_by_position", message)
    return fitting[0]


def orders(expected: Expected) -> list[list[str]]:
    """The orders that rows without names may follow, the likeliest first."""
    needed, layout = list(expected.types), expected.layout
    target = expected.target or expected.reading.default_target
    without_target = [name for name in layout if name != target]
    # A model trained without names must read its own training file, wherever the target stood in it.
    first = [layout] if not expected.reading.header else []
    return [order for order in (*first, needed, layout, without_target) if expected.types.keys() <= set(order)]


def _distinct_names(cells: list[str], request: Request) -> list[str]:
    taken = set(cells)
    if len(taken) == len(cells) and "" not in taken:
        return cells
    names, seen, last_suffix = [], set(), dict[str, int]()
    for position, cell in enumerate(cells):
        name = stem = cell or made_up_name(position)
        repeated = cell in seen if cell else name in taken
        while repeated and name in taken:
            last_suffix[stem] = last_suffix.get(stem, 1) + 1
            name = f"{stem}_{last_suffix[stem]}"
        if cell and repeated:
            _tell_of_duplicate(cell, name, request)
        seen.add(cell)
        taken.add(name)
        names.append(name)
    return names


def _tell_of_duplicate(cell: str, name: str, request: Request) -> None:
    if not request.expected:
        message = f"More than one column is called {quoted(cell)}, so a later one is now {quoted(name)}."
        request.notify("column_renamed", message, name)
    elif request.needs(cell) and not request.needs(name) and name not in request.expected.layout:
        detail = f"More than one column is called {quoted(cell)}. Keep the one that the model should use."
        raise Invalid("ambiguous_column", detail, column=cell)
