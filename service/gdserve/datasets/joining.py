"""The rows of several tables as one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gdcore.errors import listed, quoted
from gdcore.tables.levels import any_case_words, code_table, find_level, places_of
from gdcore.tables.table import Column, ColumnType, Fault, Table, fold_name
from gdserve.datasets.conforming import conform
from gdserve.errors import Invalid
from gdserve.memory import large_array
from gdserve.reading import Expected
from gdserve.reading.categories import sorted_texts
from gdserve.reading.sparse import is_sparse, stacked
from gdserve.schemas.reading import Reading


def shared_types(parts: Sequence[Table]) -> dict[str, ColumnType]:
    """The first part names the columns."""
    pieces: dict[str, list[Column]] = {fold_name(name): [] for name in parts[0].names}
    for number, part in enumerate(parts, start=1):
        if different := pieces.keys() ^ {fold_name(name) for name in part.names}:
            detail = (
                f"Datasets to join need the same columns. Parts 1 and {number} differ in {listed(sorted(different))}."
            )
            raise Invalid("different_columns", detail)
        for column in part.columns:
            if not column.missing.all():
                pieces[fold_name(column.name)].append(column)
    return {column.name: _shared_type(pieces[fold_name(column.name)] or [column]) for column in parts[0].columns}


def _shared_type(pieces: list[Column]) -> ColumnType:
    """Numbers join text only where that text is codes, such as 01234 or 7 beside 7a."""
    types = {piece.type for piece in pieces}
    if len(types) == 1:
        return types.pop()
    if types == {"number", "category"} and any(level.isdecimal() for piece in pieces for level in piece.levels):
        return "category"
    detail = (
        f"{quoted(pieces[0].name)} has the types {listed(sorted(types))}. Upload the datasets alike, or with `types`."
    )
    raise Invalid("type_conflict", detail, column=pieces[0].name)


def joined_columns(parts: Sequence[Table], types: dict[str, ColumnType], reading: Reading) -> Iterator[Column]:
    """One at a time, so that a caller need not hold them all."""
    if any(map(is_sparse, parts)):
        if not all(map(is_sparse, parts)):
            raise Invalid("different_columns", "A LIBSVM dataset joins only others of its kind.")
        yield from stacked(parts)
        return
    texts: dict[str, set[str]] = defaultdict(set)
    for column in (column for part in parts for column in part.columns):
        texts[fold_name(column.name)].update(column.levels)
    known = {name: frozenset(texts[fold_name(name)]) for name, kind in types.items() if kind == "category"}
    wanted = [(name, kind, reading.units.get(name)) for name, kind in types.items()]
    faults, rows, alike = dict[str, Fault](), 0, []
    for part in parts:
        for column in part.columns:
            if fault := column.fault:
                faults.setdefault(fold_name(column.name), fault._replace(row=fault.row and rows + fault.row))
        if [(column.name, column.type, column.unit) for column in part.columns] == wanted and not any(
            column.respelt for column in part.columns
        ):
            alike.append(part)  # as most are, and there may be thousands
        else:
            sound = Table(tuple(replace(column, fault=None) for column in part.columns), part.rows)
            alike.append(conform(sound, Expected(types, list(types), reading, levels=known)))
        rows += part.rows
    for pieces in zip(*(part.columns for part in alike), strict=True):
        out = large_array((rows,), pieces[0].values.dtype, of=len(types))
        first = replace(pieces[0], unit=reading.units.get(pieces[0].name), fault=faults.get(fold_name(pieces[0].name)))
        if pieces[0].type != "category":
            yield replace(first, values=np.concatenate([piece.values for piece in pieces], out=out))
            continue
        words = any_case_words(known[pieces[0].name])
        levels = _all_levels(pieces, words)
        places = places_of(levels, words)
        codes = [code_table([find_level(text, places, words, 0) for text in one.levels])[one.values] for one in pieces]
        yield replace(first, values=np.concatenate(codes, out=out), levels=levels)


def _all_levels(pieces: Sequence[Column], words: Sequence[str]) -> tuple[str, ...]:
    places: dict[str, int] = {}
    levels: list[str] = []
    for piece in pieces:
        new = [level for level in piece.levels if find_level(level, places, words, -1) < 0]
        places |= places_of(new, words)
        levels += new
    return sorted_texts(levels)[0]
