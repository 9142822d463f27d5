"""Rows that are part of a report's layout and not of its data: empty rows, totals and notes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import listed
from gdcore.tables.table import Column
from gdserve.reading.arrays import blocks, compacted
from gdserve.reading.cells import Blemished, text_at, without_unused_levels, words_of
from gdserve.reading.header import is_note, tell_of_notes
from gdserve.reading.request import RawTable, Request
from gdserve.reading.spelling import NUMBER, Parsed

Mask = NDArray[np.bool_]
Places = NDArray[np.intp]

_TOTAL = r"(?:grand |sub[- ]?)?(?:total[se]?|sum)|(?:zwischen|gesamt)?summe|gesamt|totaal|итого|[合总總小][计計]"
TOTAL_LABEL = re.compile(rf"^\W{{0,3}}(?:{_TOTAL})\b|\b(?:{_TOTAL})\W{{0,3}}$", re.IGNORECASE)
_BARE_LABEL = re.compile(rf"\W{{0,3}}(?:{_TOTAL})\W{{0,3}}", re.IGNORECASE)
_HINT = re.compile("tota|sum|gesamt|итого|[计計]")
_FOOT_ROWS = 10


def data_rows(raw: RawTable, request: Request) -> Mask:
    """Which rows hold data. Every other one is told of in a notice."""
    keep = np.ones(raw.rows, bool)
    if request.found["format"] in ("csv", "xlsx"):
        empty = _empty_rows(raw)
        keep &= ~_foot_notes(raw, empty, request)
        if not request.expected:  # a caller who asks for predictions counts on one for each row
            keep &= ~empty
            request.empty_rows += int(empty.sum())
        elif (kept := empty & keep).any():
            request.notify("empty_rows_kept", f"Kept the empty {_rows_text(kept)}, so that rows stay in step.")
    if count := request.empty_rows:
        request.notify("empty_rows_skipped", f"Left out {count:,} empty row{'s' * (count > 1)}.")
    if keep.any() and (totals := _totals(raw, keep, request)).any():
        request.notify("total_skipped", f"Left out the total or subtotal in {_rows_text(totals)}.")
        keep &= ~totals
    return keep


def only_rows(column: Column, keep: Mask) -> Column:
    column = replace(column, values=compacted(column.values, keep))
    if isinstance(column, Blemished) and column.words:
        left_out = np.flatnonzero(~keep)
        words = {place - int(left_out.searchsorted(place)): word for place, word in column.words.items() if keep[place]}
        return replace(column, words=words)
    return without_unused_levels(column) if column.type == "category" else column


def _rows_text(chosen: Mask) -> str:
    rows = (np.flatnonzero(chosen) + 1).tolist()
    return ("row " if len(rows) == 1 else "rows ") + listed(rows, most=10).replace("'", "")


def _empty_rows(raw: RawTable) -> Mask:
    empty = np.ones(raw.rows, bool)
    for column in raw.columns:
        empty &= column.missing
        empty[list(words_of(column))] = False
        if not empty.any():
            break
    return empty


def _foot_notes(raw: RawTable, empty: Mask, request: Request) -> Mask:
    """Lone texts at the end, which an empty row sets apart from the table."""
    notes, texts = np.zeros(raw.rows, bool), list[str]()
    if len(raw.columns) < 2 or not empty[-_FOOT_ROWS:].any():
        return notes
    for place in range(raw.rows - 1, max(0, raw.rows - _FOOT_ROWS), -1):
        cells = [text_at(column, place) for column in raw.columns]
        if empty[place]:
            notes[place:] = bool(texts)
        elif is_note(cells):
            texts.append("".join(cells))
        else:
            break
    if count := int((notes & ~empty).sum()):
        tell_of_notes("footer_skipped", "below", texts[:count][::-1], request)
    return notes


def _totals(raw: RawTable, keep: Mask, request: Request) -> Mask:
    """A label is not enough, for "Total" may be a level: the numbers beside it must add up too."""
    last = raw.rows - 1 - int(keep[::-1].argmax())
    rows, labels = _labels(raw, keep, request.expected.levels if request.expected else {})
    cells = [text_at(column, last) for column in raw.columns]
    unlabelled = not cells[0] and last > 2 and last not in rows and not request.expected
    if unlabelled:
        rows, labels = np.append(rows, last), np.append(labels, -1)
    totals = np.zeros(raw.rows, bool)
    if not len(rows):
        return totals
    share = _share_that_adds_up(raw.columns, rows)
    totals[rows] = ~np.isin(labels, labels[share < np.where(labels < 0, 1, 0.5)])
    if (
        not totals[last]
        and rows[-1] == last
        and any(map(_BARE_LABEL.fullmatch, cells))
        and (labels == labels[-1]).sum() == 1
    ):
        totals[last] = "" in cells or share[-1] > 0
        if not totals[last]:
            message = f"Row {last + 1} is kept as data: it is labelled as a total, but does not add up."
            request.notify("possible_total", message)
    return totals


def _labels(raw: RawTable, keep: Mask, levels: dict[str, frozenset[str]]) -> tuple[Places, Places]:
    """The rows that are labelled as a total, and for each a number that stands for its first label."""
    found, known = [np.empty((2, 0), np.intp)], 0
    for column in raw.columns:
        texts = column.levels or list(dict.fromkeys(words_of(column).values()))
        if any(_HINT.search("".join(texts[block]).lower()) for block in blocks(len(texts))):
            found.append(
                _labelled_cells(column, texts, levels.get(column.name, frozenset())) + np.array([[0], [known]])
            )
            known += len(texts)
    if not known:
        return found[0][0], found[0][1]
    rows, labels = np.hstack(found)
    rows, firsts = np.unique(rows, return_index=True)
    return rows[keep[rows]], labels[firsts][keep[rows]]


def _labelled_cells(column: Column, texts: Sequence[str], levels: frozenset[str]) -> Places:
    """Their rows, above their places in `texts`. A level that the model knows is no label."""
    labels = {text: place for place, text in enumerate(texts) if TOTAL_LABEL.search(text) and text not in levels}
    if words := words_of(column):
        return (
            np.array([(row, labels[word]) for row, word in words.items() if word in labels], np.intp).reshape(-1, 2).T
        )
    is_label = np.zeros(len(texts) + 1, bool)
    is_label[list(labels.values())] = True
    rows = np.flatnonzero(is_label[column.values])
    return np.array([rows, column.values[rows]])


def _share_that_adds_up(columns: list[Column], rows: Places) -> NDArray[np.float64]:
    """For each of these rows, the share of its numbers that are the sum of its section, or of the table."""
    filled, adding_up = np.zeros((2, len(rows)))
    for column in columns:
        with np.errstate(all="ignore"):
            own, above, whole = _running_sums(column, rows)
            sums = (above, np.diff(above, prepend=0), whole, above + np.nancumsum(own) - own)
            telling = np.abs(own) > 0
            filled += telling
            adding_up += telling & np.any([np.isclose(own, total, rtol=1e-3, atol=0) for total in sums], axis=0)
    # One number alone may add up by chance, so it counts as half.
    share: NDArray[np.float64] = adding_up / np.maximum(filled, 2)
    return share


def _running_sums(column: Column, rows: Places) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """The numbers in these rows, the sum of the other rows above each, and the sum of all other rows."""
    own, above, whole = np.full(len(rows), np.nan), np.zeros(len(rows)), 0.0
    for start, values in _lenient_numbers(column):
        within = slice(*rows.searchsorted([start, start + len(values)]))
        places, others = rows[within] - start, np.where(np.isnan(values), 0, values)
        own[within], others[places] = values[places], 0
        if len(places):
            above[within] = whole + others.cumsum()[places]
        whole += others.sum()
    return own, above, whole


def _lenient_numbers(column: Column) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Block by block, each with its first row."""
    if column.type == "date":
        return
    parsed = Parsed(NUMBER, column.levels)
    numbers = np.append(parsed.values(parsed.shown), np.nan)
    for block in blocks(len(column.values)):
        yield block.start, column.values[block] if column.type == "number" else numbers[column.values[block]]
