"""Any column as a category: sorted levels, with one spelling for each of true, false, yes and no."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from gdserve.datasets.table import BOOLEAN_LEVELS, Column
from gdserve.errors import quoted
from gdserve.reading.arrays import blocks, mapped, room_for_column, to_numpy, to_strings
from gdserve.reading.cells import cell_text, level_counts, recoded, relabelled, text_column
from gdserve.reading.dates import date_text
from gdserve.reading.markers import is_gap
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


def as_category(column: Column) -> Column:
    column = _with_one_spelling(as_text(column))
    if len(column.levels) < 2:
        return Column(column.name, "category", column.values, tuple(map(str, column.levels)), column.unnamed)
    order = _sorted_order(column.levels)
    levels = tuple(str(column.levels[place]) for place in order)
    return Column(column.name, "category", recoded(column.values, order.argsort()), levels, column.unnamed)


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


def _with_one_spelling(column: Column) -> Column:
    """Whatever else the column holds, so that a row alone is spelt as it is among others."""
    short = {text.lower() for text in column.levels if len(text) <= len("false")}
    spellings = {word: word for word in BOOLEAN_LEVELS if word in short}
    if len(column.levels) > 1 and (answers := _answers(short, column)):
        rarest_first = sorted(zip(level_counts(column).tolist(), column.levels, strict=True))
        spellings |= {text.lower(): text for _, text in rarest_first if text.lower() in answers}
    if not spellings:
        return column
    return relabelled(column, [spellings.get(text.lower(), text) for text in column.levels])


def _answers(short_levels: set[str], column: Column) -> set[str]:
    """The words for yes and no that are in use. Among other letters, Y and y may well differ."""
    letters = short_levels & {"y", "n"}
    if letters and all(text.lower() in letters or is_gap(text) for text in column.levels):
        return letters
    return short_levels & {"yes", "no"}
