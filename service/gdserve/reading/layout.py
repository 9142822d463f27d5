"""Rows that are part of a report's layout and not of its data: empty rows, repeated headers, totals and notes."""

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import counted, listed
from gdcore.tables.levels import code_table
from gdserve.reading.cells import Cells, Mask
from gdserve.reading.header import is_note
from gdserve.reading.request import Request
from gdserve.reading.spelling import NUMBER, Parsed

Places = NDArray[np.intp]

_TOTAL = r"(?:grand |sub[- ]?)?(?:total[se]?|sum)|(?:zwischen|gesamt)?summe|gesamt|totaal|итого|[合总總小][计計]"
TOTAL_LABEL = re.compile(rf"^\W{{0,3}}(?:{_TOTAL})\b|\b(?:{_TOTAL})\W{{0,3}}$", re.IGNORECASE)
_BARE_LABEL = re.compile(rf"\W{{0,3}}(?:{_TOTAL})\W{{0,3}}", re.IGNORECASE)
_HINT = re.compile("tota|sum|gesamt|итого|[计計]")
_FOOT_ROWS = 10
_LONGEST_LABEL = 200  # characters. Searching prose would take longer than reading it.


def data_rows(columns: dict[str, Cells], rows: int, labels: dict[str, str], request: Request) -> Mask | None:
    """Which rows hold data; None for all. Every other one is told of in a notice."""
    empty = np.ones(rows, bool)
    for cells in columns.values():
        empty &= ~cells.filled
        if not empty.any():
            break
    keep = ~_foot_notes(columns.values(), empty, request)
    if not request.expected:  # a caller who asks for predictions counts on one for each row
        keep &= ~empty
        request.empty_rows += int(empty.sum())
    elif (kept := empty & keep).any():
        request.notify("empty_rows_kept", f"Kept the empty {_rows_text(kept)}, so that rows stay in step.")
    if request.empty_rows:
        request.notify("empty_rows_skipped", f"Left out {counted(request.empty_rows, 'empty row')}.")
    if (headers := _headers(columns, rows, labels)).any():
        request.notify("header_repeated", f"Left out {_rows_text(headers)}, where the header comes again.")
        keep &= ~headers
    if keep.any() and (totals := _totals(columns, keep, request)).any():
        request.notify("total_skipped", f"Left out the total or subtotal in {_rows_text(totals)}.")
        keep &= ~totals
    return None if keep.all() else keep


def _rows_text(chosen: Mask) -> str:
    rows = (np.flatnonzero(chosen) + 1).tolist()
    return ("row " if len(rows) == 1 else "rows ") + listed(rows, most=10).replace("'", "")


def _foot_notes(columns: Collection[Cells], empty: Mask, request: Request) -> Mask:
    """Lone texts at the end, which an empty row sets apart from the table."""
    notes, texts = np.zeros(len(empty), bool), list[str]()
    if len(columns) < 2 or not empty[-_FOOT_ROWS:].any():
        return notes
    for place in range(len(empty) - 1, max(0, len(empty) - _FOOT_ROWS), -1):
        if empty[place]:
            notes[place:] = bool(texts)
        elif is_note(row := [cells.text_at(place) for cells in columns]):
            texts.append("".join(row))
        else:
            break
    request.left_out("footer_skipped", "below the table", texts[: (notes & ~empty).sum()][::-1])
    return notes


def _headers(columns: dict[str, Cells], rows: int, labels: dict[str, str]) -> Mask:
    named = {name: label for name, label in labels.items() if label and not columns[name].fault}
    found = np.full(rows, bool(named))
    for name, label in named.items():
        if label in (cells := columns[name]).texts:
            found &= cells.codes == cells.texts.index(label)
        elif label.isdecimal() and cells.values is not None:
            found &= cells.values == float(label)
        else:
            return np.zeros(rows, bool)
    is_word_among_values = any(columns[name].values is not None and not named[name].isdecimal() for name in named)
    return found if len(named) > 1 or is_word_among_values else np.zeros(rows, bool)


def _totals(columns: dict[str, Cells], keep: Mask, request: Request) -> Mask:
    """A label is not enough, for "Total" may be a level: the numbers beside it must add up too."""
    totals, last = np.zeros(len(keep), bool), len(keep) - 1 - int(keep[::-1].argmax())
    rows, labels = _labels(columns, keep, request.expected.levels if request.expected else {})
    foot = [cells.text_at(last) for cells in columns.values()]
    if not foot[0] and last > 2 and last not in rows and not request.expected:
        rows, labels = np.append(rows, last), np.append(labels, -1)
    if not len(rows):
        return totals
    share = _share_that_adds_up(columns.values(), rows)
    totals[rows] = ~np.isin(labels, labels[share < np.where(labels < 0, 1, 0.5)])
    is_lone_label = rows[-1] == last and any(map(_BARE_LABEL.fullmatch, foot)) and (labels == labels[-1]).sum() == 1
    if is_lone_label and ("" in foot or share[-1] > 0):
        totals[last] = True
    elif is_lone_label:
        message = f"Row {last + 1} is kept as data: it is labelled as a total, but does not add up."
        request.notify("possible_total", message)
    return totals


def _labels(columns: dict[str, Cells], keep: Mask, levels: dict[str, frozenset[str]]) -> tuple[Places, Places]:
    """The rows that are labelled as a total, and a number for the label of each. A model's level is no label."""
    labels = None
    for position, (name, cells) in enumerate(columns.items()):
        short = [text if len(text) <= _LONGEST_LABEL else "" for text in cells.texts]
        if any(_HINT.search("".join(short[at : at + 4096]).lower()) for at in range(0, len(short), 4096)):
            is_label = [bool(TOTAL_LABEL.search(text)) and text not in levels.get(name, ()) for text in short]
            own = np.where(code_table(is_label, 0)[cells.codes] & keep, cells.codes + np.intp(position << 32), -1)
            labels = own if labels is None else np.where(labels < 0, own, labels)
    labels = np.empty(0, np.intp) if labels is None else labels
    return (rows := np.flatnonzero(labels >= 0)), labels[rows]


def _share_that_adds_up(columns: Collection[Cells], rows: Places) -> NDArray[np.float64]:
    """For each of these rows, the share of its numbers that are the sum of its section, or of the table."""
    filled, adding_up = np.zeros((2, len(rows)))
    for cells in (cells for cells in columns if cells.type == "number" and cells.filled.ndim):
        parsed = Parsed(NUMBER, cells.texts)
        numbers = np.nan_to_num(parsed.all_values(cells, parsed.shown), copy=cells.codes is None)
        own, numbers[rows] = numbers[rows], 0
        with np.errstate(all="ignore"):
            above = np.cumsum(numbers, out=numbers)[rows]
            sums = (above, np.diff(above, prepend=0), numbers[-1], above + own.cumsum() - own)
            filled += own != 0
            adding_up += (own != 0) & np.any([np.isclose(own, total, rtol=1e-3, atol=0) for total in sums], axis=0)
    return np.asarray(adding_up / np.maximum(filled, 2))  # one number alone may add up by chance
