"""The cells of one column, from Python or from Arrow, as numbers or as text that is yet to be typed."""

import math
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from service.datasets.reading.numbers import NumberText
from service.datasets.table import BOOLEAN_LEVELS, LARGEST_EXACT, NO_LEVEL, Column, level_text
from service.errors import Invalid, quoted

_NUMBER_TYPES = frozenset({int, float, NoneType})
_INVISIBLE = " \0\ufeff\u200b\u200e\u200f"
_FEW = 16  # cells, up to which a loop is quicker than a call to NumPy


def trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip(_INVISIBLE)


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


def text_column(name: str, texts: Sequence[str], codes: NDArray[Any] | None = None) -> Column:
    """The cells `texts[codes]`, or `texts` itself. Equal texts merge, and blanks are missing."""
    places = {"": NO_LEVEL}
    merged = [places.setdefault(text, len(places) - 1) for text in texts]
    # A last entry lets NO_LEVEL, as an index, stand for itself.
    values = np.array(merged, np.int32) if codes is None else np.array([*merged, NO_LEVEL], np.int32)[codes]
    return Column(name, "category", values, tuple(places)[1:])


def relabelled(column: Column, texts: Sequence[str]) -> Column:
    """A text column with another text for each of its levels."""
    return replace(text_column(column.name, texts, column.values), unnamed=column.unnamed)


def level_counts(column: Column) -> NDArray[np.intp]:
    return np.bincount(column.values + 1, minlength=len(column.levels) + 1)[1:]


def without_unused_levels(column: Column) -> Column:
    in_use = zip(column.levels, level_counts(column).tolist(), strict=True)
    return relabelled(column, [text if count else "" for text, count in in_use])


def from_python(name: str, cells: Sequence[Any]) -> Column:
    kinds = set(map(type, cells))
    if kinds <= _NUMBER_TYPES and (numbers := _exact_numbers(cells, int in kinds)) is not None:
        return Column(name, "number", numbers)
    if list in kinds or dict in kinds:
        row = next(row for row, cell in enumerate(cells, 1) if isinstance(cell, list | dict))
        raise nested_value(name, row)
    if len(cells) > _FEW and kinds <= {str, NoneType}:
        return from_strings(name, pa.array(cells, pa.large_string()))
    return text_column(name, [cell_text(cell) for cell in cells])


def _exact_numbers(cells: Sequence[Any], has_integers: bool) -> NDArray[np.float64] | None:
    """None where a whole number may be too long to survive."""
    try:
        numbers = np.array(cells, np.float64)
    except OverflowError:
        return None
    return None if has_integers and any_beyond(numbers, LARGEST_EXACT) else numbers


def any_beyond(numbers: NDArray[np.float64], bound: float) -> bool:
    """Whether any number reaches the bound, on either side of zero."""
    if len(numbers) <= _FEW:
        return any(abs(number) >= bound for number in numbers.tolist())
    return bool(np.fmax.reduce(numbers) >= bound or np.fmin.reduce(numbers) <= -bound)


def from_strings(name: str, strings: Any) -> Column:
    """An Arrow array of strings, chunked or not, encoded as a dictionary or not."""
    encoded = strings.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    texts = [trimmed(text or "") for text in encoded.dictionary.to_pylist()]
    return text_column(name, texts, encoded.indices.fill_null(NO_LEVEL).to_numpy())


def nested_value(name: str, row: int) -> Invalid:
    detail = (
        f"Row {row} of column {quoted(name)} holds a list or an object. "
        "A cell is a number, a text, a boolean or null: give each value a column of its own."
    )
    return Invalid("nested_value", detail, row=row, column=name)
