"""The cells of one column, from Python or from Arrow, as numbers or as text that is yet to be typed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gdcore.errors import quoted
from gdcore.tables.arrow import to_numpy
from gdcore.tables.levels import BOOLEAN_LEVELS, code_table
from gdcore.tables.table import NO_LEVEL, Column, ColumnType
from gdcore.tables.text import LARGEST_EXACT, level_text, trimmed
from gdserve.errors import Invalid
from gdserve.reading.arrays import blocks, mapped, to_strings, to_texts
from gdserve.reading.numbers import NumberText

MOST_WORDS = 10_000  # of a Blemished column

_NUMBER_TYPES = frozenset({int, float, NoneType})
_FEW = 16  # cells, up to which a loop is quicker than a call to NumPy


@dataclass(frozen=True, slots=True)
class Blemished(Column):
    """Numbers or dates with a few words among them, such as the label of a total. Those are NaN in `values`."""

    words: dict[int, str] = field(default_factory=dict)  # by position


def words_of(column: Column) -> dict[int, str]:
    return column.words if isinstance(column, Blemished) else {}


def text_at(column: Column, place: int) -> str:
    value = column.values[place]
    if column.type == "category":
        return column.levels[value] if value >= 0 else ""
    return words_of(column).get(place, "") if np.isnan(value) else str(value)


def cell_text(cell: object) -> str:
    if isinstance(cell, str):
        return trimmed(cell)
    if isinstance(cell, bool):
        return BOOLEAN_LEVELS[cell]
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, int | float):
        return NumberText(level_text(cell))
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, date) else str(cell)


def text_column(name: str, texts: Sequence[str], codes: NDArray[np.int32] | None = None) -> Column:
    """The cells `texts[codes]`, written over `codes`, or `texts` itself. Equal texts merge, and blanks are missing."""
    places = {"": NO_LEVEL}
    merged = [places.setdefault(text, len(places) - 1) for text in texts]
    values = np.array(merged, np.int32) if codes is None else mapped(code_table(merged).take, codes)
    return Column(name, "category", values, tuple(places)[1:])


def relabelled(column: Column, texts: Sequence[str]) -> Column:
    """A text column with another text for each of its levels. It takes over the codes of the old one."""
    return replace(text_column(column.name, texts, column.values), unnamed=column.unnamed)


def level_counts(column: Column) -> NDArray[np.intp]:
    counts = np.zeros(len(column.levels) + 1, np.intp)
    for block in blocks(len(column.values)):
        np.add.at(counts, column.values[block], 1)
    return counts[:-1]


def without_unused_levels(column: Column) -> Column:
    in_use = zip(column.levels, level_counts(column).tolist(), strict=True)
    return relabelled(column, [text if count else "" for text, count in in_use])


def from_python(name: str, cells: Sequence[Any], wanted: ColumnType | None = None) -> Column:
    kinds = set(map(type, cells))
    if kinds <= _NUMBER_TYPES and (numbers := _exact_numbers(cells, int in kinds)) is not None:
        return Column(name, "number", numbers)
    if list in kinds or dict in kinds:
        row = next(row for row, cell in enumerate(cells, 1) if isinstance(cell, list | dict))
        raise nested_value(name, row)
    if len(cells) > _FEW and kinds <= {str, NoneType}:
        return from_strings(name, as_strings(cells))
    return text_column(name, list(map(_apart_from_text if wanted == "number" else cell_text, cells)))


def _apart_from_text(cell: object) -> str:
    """The number 1.234 must not merge with the text 1.234, whose point may group thousands."""
    text = cell_text(cell)
    return NumberText(text + "0") if isinstance(text, NumberText) and text[-4:-3] == "." and "e" not in text else text


def as_strings(cells: Sequence[str | None]) -> Any:
    return to_strings([cell or "" for cell in cells])


def _exact_numbers(cells: Sequence[Any], has_integers: bool) -> NDArray[np.float64] | None:
    """None where a whole number may be too long to survive."""
    try:
        numbers = np.fromiter(cells, np.float64, len(cells))
    except OverflowError:
        return None
    return None if has_integers and any_beyond(numbers, LARGEST_EXACT) else numbers


def any_beyond(numbers: NDArray[np.float64], bound: float) -> bool:
    """Whether any number reaches the bound, on either side of zero."""
    if len(numbers) <= _FEW:
        return any(abs(number) >= bound for number in numbers.tolist())
    return bool(np.fmax.reduce(numbers) >= bound or np.fmin.reduce(numbers) <= -bound)


def from_strings(name: str, strings: Any) -> Column:
    """An Arrow array of strings, or a dictionary of them, of which only those in use count."""
    if pa.types.is_dictionary(strings.type):
        encoded = strings.indices.dictionary_encode()
        distinct = strings.dictionary.take(encoded.dictionary).cast(pa.large_string())
    else:
        distinct = (encoded := strings.dictionary_encode()).dictionary
    texts = [trimmed(text or "") for text in to_texts(distinct)]
    return text_column(name, texts, to_numpy(encoded.indices, np.int32, NO_LEVEL))


def nested_value(name: str, row: int) -> Invalid:
    detail = (
        f"Row {row} of column {quoted(name)} holds a list or an object. "
        "A cell is a number, a text, a boolean or null: give each value a column of its own."
    )
    return Invalid("nested_value", detail, row=row, column=name)
