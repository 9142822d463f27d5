"""Rows that are part of a report's layout and not of its data: empty rows, totals and notes."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from service.datasets.reading.cells import without_unused_levels
from service.datasets.reading.header import is_note, tell_of_notes
from service.datasets.reading.request import RawTable, Request
from service.datasets.reading.spelling import NUMBER, Parsed
from service.datasets.table import Column
from service.errors import listed

Mask = NDArray[np.bool_]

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
    column = replace(column, values=column.values[keep])
    return without_unused_levels(column) if column.type == "category" else column


def _rows_text(chosen: Mask) -> str:
    rows = (np.flatnonzero(chosen) + 1).tolist()
    return ("row " if len(rows) == 1 else "rows ") + listed(rows, most=10).replace("'", "")


def _empty_rows(raw: RawTable) -> Mask:
    empty = np.ones(raw.rows, bool)
    for column in raw.columns:
        empty &= column.missing
        if not empty.any():
            break
    return empty


def _foot_notes(raw: RawTable, empty: Mask, request: Request) -> Mask:
    """Lone texts at the end, which an empty row sets apart from the table."""
    notes, texts = np.zeros(raw.rows, bool), list[str]()
    if len(raw.columns) < 2 or not empty[-_FOOT_ROWS:].any():
        return notes
    for place in range(raw.rows - 1, max(0, raw.rows - _FOOT_ROWS), -1):
        cells = [_text_at(column, place) for column in raw.columns]
        if empty[place]:
            notes[place:] = bool(texts)
        elif is_note(cells):
            texts.append("".join(cells))
        else:
            break
    if count := int((notes & ~empty).sum()):
        tell_of_notes("footer_skipped", "below", texts[:count][::-1], request)
    return notes


def _text_at(column: Column, place: int) -> str:
    value = column.values[place]
    if column.type == "category":
        return column.levels[value] if value >= 0 else ""
    return "" if np.isnan(value) else str(value)


def _totals(raw: RawTable, keep: Mask, request: Request) -> Mask:
    """A label is not enough, for "Total" may be a level: the numbers beside it must add up too."""
    last = raw.rows - 1 - int(keep[::-1].argmax())
    labels = _labels(raw.columns, raw.rows)
    cells = [_text_at(column, last) for column in raw.columns]
    unlabelled = not cells[0] and last > 2 and labels[last] < 0 and not request.expected
    if unlabelled:
        labels[last] = labels.max() + 1
    candidates = (labels >= 0) & keep
    if not candidates.any():
        return candidates
    share = _share_that_adds_up(raw.columns, candidates)
    needed = np.where(unlabelled & (np.flatnonzero(candidates) == last), 1, 0.5)
    totals = candidates & ~np.isin(labels, labels[candidates][share < needed])
    if not totals[last] and any(map(_BARE_LABEL.fullmatch, cells)) and (labels == labels[last]).sum() == 1:
        totals[last] = "" in cells or share[-1] > 0
        if not totals[last]:
            message = f"Row {last + 1} is kept as data: it is labelled as a total, but does not add up."
            request.notify("possible_total", message)
    return totals


def _labels(columns: list[Column], rows: int) -> NDArray[np.intp]:
    """For each row a number that stands for its label of a total, or -1 without one."""
    labels, known = np.full(rows, -1), 0
    for column in columns:
        if _HINT.search("".join(column.levels).lower()):
            is_label = np.array([*(bool(TOTAL_LABEL.search(text)) for text in column.levels), False])
            labels = np.where(is_label[column.values] & (labels < 0), column.values + known, labels)
            known += len(column.levels)
    return labels


def _share_that_adds_up(columns: list[Column], candidates: Mask) -> NDArray[np.float64]:
    """For each candidate, the share of its numbers that are the sum of its section, or of the table."""
    filled, adding_up = np.zeros((2, int(candidates.sum())))
    for values in map(_lenient_numbers, columns):
        with np.errstate(all="ignore"):
            own, running = values[candidates], np.nancumsum(np.where(candidates, 0, values))
            above = running[candidates]
            sums = (above, np.diff(above, prepend=0), running[-1], np.nancumsum(values)[candidates] - own)
            telling = np.abs(own) > 0
            filled += telling
            adding_up += telling & np.any([np.isclose(own, total, rtol=1e-3, atol=0) for total in sums], axis=0)
    # One number alone may add up by chance, so it counts as half.
    share: NDArray[np.float64] = adding_up / np.maximum(filled, 2)
    return share


def _lenient_numbers(column: Column) -> NDArray[np.float64]:
    if column.type != "category":
        return column.values if column.type == "number" else np.full(len(column.values), np.nan)
    parsed = Parsed(NUMBER, column.levels)
    return parsed.cells(column, parsed.shown)
