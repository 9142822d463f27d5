"""The levels of a category, and how they match those of another table."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdcore.kernels.types import Codes, Floats
from gdcore.memory import will_need
from gdcore.tables.markers import is_gap
from gdcore.tables.table import NO_LEVEL, Column
from gdcore.tables.text import level_text

BOOLEAN_LEVELS = ("false", "true")
ANY_CASE = ("yes", "no", *BOOLEAN_LEVELS)
LETTERS = ("y", "n")
BYTES_A_LEVEL = 200


def any_case_words(levels: Collection[str]) -> tuple[str, ...]:
    """What matches one of these levels in any case. Among other letters, Y and y may well differ."""
    return ANY_CASE + LETTERS * all(level.lower() in LETTERS or is_gap(level) for level in levels)


def places_of(levels: Sequence[str], words: Collection[str]) -> dict[str, int]:
    """Each level's place. Those among `words` are also found in lower case."""
    places = {level: place for place, level in enumerate(levels)}
    lowered = {level.lower(): place for level, place in places.items() if len(level) < 6 and level.lower() in words}
    places.update(lowered | {word: places[word] for word in lowered if word in places})
    return places


def find_level(level: str, places: dict[str, int], words: Collection[str], default: int) -> int:
    if (place := places.get(level)) is not None:
        return place
    return places.get(level.lower(), default) if level.lower() in words else default


def code_table(new_codes: Sequence[int] | NDArray[Any], for_missing: int = NO_LEVEL) -> Codes:
    """Indexed by a column's codes, it gives the new ones. NO_LEVEL picks the last."""
    table = np.empty(len(new_codes) + 1, np.int32)
    table[:-1], table[-1] = new_codes, for_missing
    return table


def from_texts(name: str, texts: Sequence[str], codes: NDArray[Any]) -> Column:
    """The cells `texts[codes]`. Equal texts merge, and blanks are missing."""
    levels = sorted(filter(None, dict.fromkeys(texts)))  # ids often come in order, which a set would undo
    places = dict(zip(levels, count())) | {"": NO_LEVEL}
    return Column(name, "category", code_table(list(map(places.__getitem__, texts)))[codes], tuple(levels))


def as_category(column: Column) -> Column:
    """Numbers as levels."""
    if column.type == "category":
        return column
    values, codes = _distinct(column.values)
    will_need(f"levels of {column.name}", BYTES_A_LEVEL * len(values := values[~np.isnan(values)]))
    levels = tuple(map(level_text, values.tolist()))
    codes[codes >= len(levels)] = NO_LEVEL
    if (values % 1).any() and len(places := dict.fromkeys(levels)) < len(levels):  # a number, and the same as a float32
        numbered = {level: place for place, level in enumerate(places)}
        codes, levels = code_table([numbered[level] for level in levels])[codes], tuple(places)
    return Column(column.name, "category", codes, levels, column.unnamed, from_numbers=True, fault=column.fault)


def _distinct(numbers: Floats) -> tuple[Floats, Codes]:
    """As `np.unique` with its inverse. Whole numbers in a short range, as most codes are, need no sort."""
    least = numbers.min()
    if (
        numbers.max() - least < len(numbers)
        and ((offsets := (numbers - least).astype(np.intp)) + least == numbers).all()
    ):
        in_use = np.bincount(offsets) > 0
        return np.flatnonzero(in_use) + least, (in_use.cumsum(dtype=np.int32) - 1)[offsets]
    values, codes = np.unique(numbers, return_inverse=True)
    return values, codes.astype(np.int32)


def in_natural_order(levels: Sequence[str]) -> list[str]:
    """Sorted levels by value where all are numbers, so that 2 comes before 10."""
    with suppress(ValueError):
        if np.isfinite(values := np.fromiter((float(level) for level in levels), float)).all():
            return [levels[place] for place in values.argsort(kind="stable")]
    return list(levels)


def one_spelling(levels: Sequence[str], counts: Callable[[], list[int]] | None) -> list[str] | None:
    """The levels with one spelling for each of true, false, yes and no. None where they have none of these.

    Yes and no take their commonest spelling, and without `counts` stay as they are.
    """
    short = {text.lower() for text in levels if len(text) <= len("false")}
    spellings = {word: word for word in BOOLEAN_LEVELS if word in short}
    if counts and len(levels) > 1 and (answers := short & set(any_case_words(levels)) - set(BOOLEAN_LEVELS)):
        rarest_first = sorted(zip(counts(), levels, strict=True))
        spellings |= {text.lower(): text for _, text in rarest_first if text.lower() in answers}
    return [spellings.get(text.lower(), text) for text in levels] if spellings else None
