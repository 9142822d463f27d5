"""Names a file's columns, and finds among them those that a model needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from gdcore.errors import TrainingError, listed, quoted, suggestion
from gdcore.tables.table import Column, ColumnType, find_name, fold_name
from gdcore.tables.text import trimmed
from gdserve import limits
from gdserve.errors import Invalid, TooLarge
from gdserve.reading.request import Expected, RawTable, Request


@dataclass(slots=True)
class Naming:
    names: list[str]  # of every column of the file; those that a model needs are spelt its way
    types: dict[str, ColumnType]
    unnamed: frozenset[str] = frozenset()

    def table(self, columns: Iterable[Column], rows: int) -> RawTable:
        marked = [replace(column, unnamed=True) if column.name in self.unnamed else column for column in columns]
        return RawTable(marked, rows, self.types)


def name_columns(header: Sequence[str] | None, width: int, request: Request) -> Naming:
    check_width(width)
    request.found["header"] = header is not None
    if header is None:
        return with_types(by_position(width, request), request)
    cells = [trimmed(cell) for cell in header] + [""] * (width - len(header))
    names = _distinct_names(cells, request)
    if request.expected:
        names = spelt_as_expected(names, request.expected)
    unnamed = frozenset(name for name, cell in zip(names, cells, strict=True) if not cell)
    return with_types(names, request, unnamed)


def with_types(names: list[str], request: Request, unnamed: frozenset[str] = frozenset()) -> Naming:
    if request.expected:
        _refuse_other_types(request.options.types, request.expected)
        return Naming(names, request.expected.types, unnamed)
    finder = _Finder(names)
    return Naming(names, {names[finder.find(name)]: kind for name, kind in request.options.types.items()}, unnamed)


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
    finder = _Finder(["\0" if name in taken else name for name in names])
    spelt, present = list(names), set(names)
    for wanted in expected.types:
        if wanted not in present:
            if not finder.has(wanted):
                raise _missing_column(wanted, names)
            spelt[finder.find(wanted)] = wanted
    if lost := expected.types.keys() - set(spelt):
        raise _missing_column(min(lost), names)
    return spelt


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


class _Finder:
    """`find_name` for many names, without a pass over the columns for each."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.exact = {name: position for position, name in enumerate(names)}
        self.folded: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self.folded.setdefault(fold_name(name), []).append(position)

    def has(self, wanted: str) -> bool:
        return fold_name(wanted) in self.folded

    def find(self, wanted: str) -> int:
        near = [self.exact[wanted]] if wanted in self.exact else self.folded.get(fold_name(wanted), [])
        try:
            return near[0] if len(near) == 1 else find_name(wanted, self.names)
        except TrainingError as error:
            raise Invalid.of(error) from None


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


def _missing_column(wanted: str, names: list[str]) -> Invalid:
    detail = (
        f"The model needs the column {quoted(wanted)}, which is missing.{suggestion(wanted, names)} "
        f"The table has {listed(names) or 'no columns'}."
    )
    return Invalid("missing_column", detail, column=wanted)


def _refuse_other_types(types: dict[str, ColumnType], expected: Expected) -> None:
    for name, kind in types.items():
        if expected.types.get(name, kind) != kind:
            detail = f"The model reads {quoted(name)} as a {expected.types[name]}. Leave it out of `types`."
            raise Invalid("type_conflict", detail, column=name)
