"""Any column as a category: sorted levels, with one spelling for each of true, false, yes and no."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from gdcore.errors import quoted
from gdcore.tables.arrow import to_numpy
from gdcore.tables.levels import LETTERS, code_table, one_spelling
from gdcore.tables.table import Column
from gdcore.tables.text import date_text
from gdserve.reading.arrays import blocks, mapped, room_for_column, to_strings
from gdserve.reading.cells import cell_text, level_counts, relabelled, text_column
from gdserve.reading.request import Request, TextBudget

_MANY_LEVELS = 10_000


def as_text(column: Column) -> Column:
    if column.type == "category":
        return column
    write = date_text if column.type == "date" else cell_text
    texts, budget = dict[float, str](), TextBudget()
    for block in blocks(len(column.values)):
        new = [
            number for number in np.unique(column.values[block]).tolist() if number == number and number not in texts
        ]
        budget.spend(column.name, written := list(map(write, new)))
        texts.update(zip(new, written, strict=True))
    distinct = sorted(texts)  # NaN comes after them all
    codes = mapped(np.array(distinct).searchsorted, column.values, room_for_column(len(column.values), np.int32))
    return replace(text_column(column.name, [*map(texts.__getitem__, distinct), ""], codes), unnamed=column.unnamed)


def with_final_levels(column: Column, for_model: bool) -> Column:
    """A model matches each spelling by itself, so that the other rows have no say in it."""
    column = as_text(column)
    spelt = one_spelling(column.levels, None if for_model else lambda: level_counts(column).tolist())
    if not spelt:
        return _with_sorted_levels(column)
    respelt = any(old != new and old.lower() in LETTERS for old, new in zip(column.levels, spelt, strict=True))
    return replace(_with_sorted_levels(relabelled(column, spelt)), respelt=respelt)


def _with_sorted_levels(column: Column) -> Column:
    if len(column.levels) < 2:
        return Column(column.name, "category", column.values, tuple(map(str, column.levels)), column.unnamed)
    order = _sorted_order(column.levels)
    levels = tuple(str(column.levels[place]) for place in order)
    return Column(
        column.name, "category", mapped(code_table(order.argsort()).take, column.values), levels, column.unnamed
    )


def tell_of_similar_levels(column: Column, request: Request) -> None:
    """Oslo and OSLO may be a slip, or may differ as mW and MW do, so they stay apart."""
    first: dict[str, str] = {}
    for level in column.levels[:_MANY_LEVELS]:
        other = first.setdefault(unicodedata.normalize("NFKC", level).casefold().removesuffix("."), level)
        if other != level:
            message = (
                f"Column {quoted(column.name)} has both {quoted(other)} and {quoted(level)}, "
                "which count as different levels. If they mean the same, spell them alike."
            )
            request.notify("similar_levels", message, column.name)
            return


def _sorted_order(levels: Sequence[str]) -> NDArray[np.intp]:
    if len(levels) < _MANY_LEVELS:
        return np.array(sorted(range(len(levels)), key=levels.__getitem__))
    # The same order, since UTF-8 sorts by code point, but other threads run meanwhile.
    return to_numpy(pc.sort_indices(to_strings(levels)), np.int64, 0)
