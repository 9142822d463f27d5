"""The levels of a category, and how they match those of another table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdserve.datasets.table import NO_LEVEL, Column, level_text

ANY_CASE = ("yes", "no", "true", "false")


def places_of(levels: Sequence[str], first: int = 0) -> dict[str, int]:
    """Each level's place. The words for yes and no are also found in lower case."""
    places = {level: place for place, level in enumerate(levels, first)}
    return {level.lower(): place for level, place in places.items() if level.lower() in ANY_CASE} | places


def find_level(level: str, places: dict[str, int], default: int) -> int:
    return places.get(level, places.get(level.lower(), default) if level.lower() in ANY_CASE else default)


def recoded(codes: NDArray[Any], new_codes: Sequence[int], for_missing: int = NO_LEVEL) -> NDArray[np.int32]:
    table = np.array([*new_codes, for_missing], np.int32)  # NO_LEVEL picks the last
    return np.asarray(table[codes])


def as_category(column: Column) -> Column:
    """Numbers as levels, in the order of their values."""
    if column.type == "category":
        return column
    values, codes = np.unique(column.values, return_inverse=True)
    levels = tuple(map(level_text, values[~np.isnan(values)].tolist()))
    return replace(column, type="category", values=np.where(codes < len(levels), codes, NO_LEVEL), levels=levels)
