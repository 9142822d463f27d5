"""The rows of several tables as one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from service.datasets.levels import find_level, places_of, recoded
from service.datasets.reading import Expected, conform
from service.datasets.table import Column, Table, fold_name
from service.errors import Invalid, listed
from service.memory import large_array
from service.schemas.reading import ColumnType, Reading


def shared_types(parts: Sequence[Table]) -> dict[str, ColumnType]:
    """The first part names the columns. A column has the type of the first part in which it holds anything."""
    names = {fold_name(name) for name in parts[0].names}
    types: dict[str, ColumnType] = {}
    for number, part in enumerate(parts, start=1):
        if different := names ^ {fold_name(name) for name in part.names}:
            detail = (
                f"Datasets to join need the same columns. Parts 1 and {number} differ in {listed(sorted(different))}."
            )
            raise Invalid("different_columns", detail)
        for column in part.columns:
            if fold_name(column.name) not in types and not column.missing.all():
                types[fold_name(column.name)] = column.type
    return {column.name: types.get(fold_name(column.name), column.type) for column in parts[0].columns}


def joined_columns(parts: Sequence[Table], types: dict[str, ColumnType], reading: Reading) -> Iterator[Column]:
    """One at a time, so that a caller need not hold them all."""
    alike = [conform(part, Expected(types, list(types), reading)) for part in parts]
    rows = sum(part.rows for part in parts)
    for pieces in zip(*(part.columns for part in alike), strict=True):
        out = large_array((rows,), pieces[0].values.dtype, of=len(types))
        if pieces[0].type != "category":
            yield replace(pieces[0], values=np.concatenate([piece.values for piece in pieces], out=out))
            continue
        levels = _all_levels(pieces)
        places = places_of(levels)
        codes = [recoded(piece.values, [find_level(level, places, 0) for level in piece.levels]) for piece in pieces]
        yield replace(pieces[0], values=np.concatenate(codes, out=out), levels=levels)


def _all_levels(pieces: Sequence[Column]) -> tuple[str, ...]:
    places: dict[str, int] = {}
    levels: list[str] = []
    for piece in pieces:
        new = [level for level in piece.levels if find_level(level, places, -1) < 0]
        places |= places_of(new)
        levels += new
    return tuple(sorted(levels))
