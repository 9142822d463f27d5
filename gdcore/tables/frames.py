"""A pandas or Polars frame or an Arrow table, typed as its upload would be."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta
from itertools import filterfalse, islice
from typing import Any

import numpy as np
import pyarrow as pa

from gdcore.errors import TrainingError, quoted
from gdcore.kernels.types import Floats
from gdcore.tables.arrow import MICROSECONDS_A_DAY, floats, numbers_or_dates, to_numpy
from gdcore.tables.levels import from_texts, one_spelling
from gdcore.tables.markers import is_gap
from gdcore.tables.table import NO_LEVEL, Column, ColumnType
from gdcore.tables.text import EPOCH, all_trimmed, are_codes, date_text, level_text, trimmed

_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ].*)?)?")


def named_cells(frame: Any) -> dict[str, Any]:
    """Each column as it is. Only those that are used are converted, so no other can be in the way."""
    if hasattr(frame, "iloc"):
        pairs = list(frame.items())
    elif hasattr(frame, "get_columns"):
        pairs = [(series.name, series) for series in frame.get_columns()]
    else:
        table = _as_table(frame)
        pairs = list(zip(table.column_names, table.columns, strict=True))
    pairs = [(trimmed(str(name)), cells) for name, cells in pairs]
    for name, count in Counter(name for name, _ in pairs).most_common(1):
        if count > 1:
            raise TrainingError("duplicate_column", f"X has {count} columns called {quoted(name)}.", name)
    return dict(pairs)


def _as_table(frame: Any) -> Any:
    try:
        return pa.table(frame)
    except pa.ArrowException, TypeError:
        message = f"X is a {type(frame).__name__}, which holds no rows and columns. If it is lazy, collect it first."
        raise TrainingError("invalid_shape", message) from None


def typed_column(name: str, cells: Any, wanted: ColumnType | None = None) -> Column:
    """Of the type that a model wants, or else of its own. Text may hold plain numbers or ISO dates."""
    column = _typed(name, cells, wanted)
    if (infinite := np.isinf(column.values)).any():
        row = int(infinite.argmax()) + 1
        message = f"Row {row} of column {quoted(name)} holds {column.values[row - 1]}. Make it a number, or empty."
        raise TrainingError("not_finite", message, name, row)
    return column


def _typed(name: str, cells: Any, wanted: ColumnType | None) -> Column:
    array = _as_arrow(name, cells)
    column = numbers_or_dates(name, array)
    if column and wanted in (None, column.type):
        return replace(column, unnamed=not name)
    column = _as_text(column) if column else _text_column(name, array)
    if wanted == "category":
        return column
    first = list(islice(filterfalse(is_gap, column.levels), 1))  # which rules most texts out
    for kind in [kind for kind in ([wanted] if wanted else _PARSERS) if _parsed(first, kind) is not None]:
        present = list(filterfalse(is_gap, column.levels))
        if (wanted or not are_codes(present)) and (values := _parsed(present, kind)) is not None:
            by_level = np.full(len(column.levels) + 1, np.nan)
            by_level[:-1][[not is_gap(level) for level in column.levels]] = values
            return Column(name, kind, by_level[column.values], unnamed=not name)
    if wanted:
        raise _misfit(column, wanted)
    spelt = one_spelling(column.levels, lambda: np.bincount(column.values + 1)[1:].tolist())
    return from_texts(name, spelt, column.values) if spelt else column


def _as_arrow(name: str, cells: Any) -> Any:
    try:
        array = cells.to_arrow() if hasattr(cells, "to_arrow") else cells
        array = array if isinstance(array, pa.ChunkedArray | pa.Array) else pa.array(array, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:  # Python objects of several types
        array = _written(cells)
    if hasattr(cells, "iloc") and isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
        array = _written(cells)  # intervals and periods
    if pa.types.is_nested(array.type):
        message = f"Column {quoted(name)} holds lists or objects. Give each value a column, or exclude it."
        raise TrainingError("nested_value", message, name)
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return array.dictionary.cast(_readable(array.type.value_type)).take(array.indices) if _is_coded(array) else array


def _written(cells: Any) -> Any:
    import pandas as pd

    texts = pd.Series(cells, dtype=object).map(_cell_text, na_action="ignore")
    return pa.array([text if isinstance(text, str) else None for text in texts], pa.large_string())


def _cell_text(cell: Any) -> str:
    """As in a column of the cell's own type."""
    if isinstance(cell, float | np.floating):
        return level_text(float(cell))
    own = numbers_or_dates("", pa.array([cell])) if isinstance(cell, date) else None
    return date_text(own.values[0]) if own else str(cell)


def _is_coded(array: Any) -> bool:
    return bool(pa.types.is_dictionary(array.type))


def _readable(kind: Any) -> Any:
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _text_column(name: str, array: Any) -> Column:
    try:
        coded = array.cast(pa.large_string()).dictionary_encode()
    except pa.ArrowException:
        message = f"Column {quoted(name)} is of the type {array.type}, which is no number, date or text. Exclude it."
        raise TrainingError("unsupported_type", message, name) from None
    texts = all_trimmed(coded.dictionary.to_pylist())
    return from_texts(name, texts, to_numpy(coded.indices, np.int32, NO_LEVEL))


def _as_text(column: Column) -> Column:
    values, codes = np.unique(column.values, return_inverse=True)
    write = date_text if column.type == "date" else level_text
    return from_texts(column.name, [write(value) if value == value else "" for value in values.tolist()], codes)


def _numbers(texts: list[str]) -> Floats:
    return floats(pa.array(texts, pa.large_string()).cast(pa.float64()))


def _dates(texts: list[str]) -> Floats:
    """A month stands for its first day, and a time without a zone is in UTC."""
    if not all(map(_ISO_DATE.fullmatch, texts)):
        raise ValueError("not all are ISO dates")
    moments = (datetime.fromisoformat(f"{text}-01" if len(text) == len("2024-01") else text) for text in texts)
    spans = (moment.replace(tzinfo=None) - EPOCH - (moment.utcoffset() or timedelta()) for moment in moments)
    return np.array([span // timedelta(microseconds=1) / MICROSECONDS_A_DAY for span in spans])


_PARSERS: dict[ColumnType, Callable[[list[str]], Floats]] = {"number": _numbers, "date": _dates}


def _parsed(texts: list[str], kind: ColumnType) -> Floats | None:
    try:
        return _PARSERS[kind](texts)
    except ValueError:
        return None


def _misfit(column: Column, wanted: ColumnType) -> TrainingError:
    code = next(code for code, text in enumerate(column.levels) if not is_gap(text) and _parsed([text], wanted) is None)
    row, form = int(np.argmax(column.values == code)) + 1, "a plain number" if wanted == "number" else "an ISO date"
    message = f"Row {row} of column {quoted(column.name)} holds {quoted(column.levels[code])}, which is not {form}."
    return TrainingError(f"not_a_{wanted}", message, column.name, row)
