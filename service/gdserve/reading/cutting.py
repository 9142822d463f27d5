"""Cuts a CSV file between its rows, into pieces that can be parsed alone."""

import csv
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdserve.reading.dialect import LONGEST_LINE
from gdserve.reading.repair import Shape

PIECE_BYTES = 2**22
_WIDE = 2048  # columns, beyond which pieces grow, since each column of each piece has a cost
_QUOTE, _CR, _LF = b'"\r\n'


def cut(body: Any, shape: Shape) -> Iterator[slice]:
    text, start = np.frombuffer(body, np.uint8), 0
    size = PIECE_BYTES * (1 + shape.width // _WIDE)
    while start < len(text):
        rest = text[start:]
        length = _whole_rows(rest, size, shape) or _whole_rows(rest, size + LONGEST_LINE, shape)
        if not length:
            raise csv.Error("row too long")
        yield slice(start, start := start + length)


def _whole_rows(text: NDArray[np.uint8], most: int, shape: Shape) -> int:
    """How many bytes the rows have that end within `most`."""
    if len(text) <= most:
        return len(text)
    quotes = _odd_quotes(text[:most])
    quoted = _is_quoted_after(quotes, text, shape.delimiter)
    for start in (max(0, most - 2**14), 0):  # nearly always, a row ends close by
        ends = start + np.flatnonzero((text[start:most] == _LF) | (text[start:most] == _CR))
        if len(ends := ends[~quoted[np.searchsorted(quotes, ends)]]):
            last = int(ends[-1])
            return last + (2 if text[last] == _CR and text[last + 1] == _LF else 1)
    return 0


def _odd_quotes(text: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Where each run of an odd number of quotes starts. An even run changes nothing."""
    quotes = np.flatnonzero(text == _QUOTE)
    firsts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    odd: NDArray[np.intp] = quotes[firsts[np.diff(firsts, append=len(quotes)) & 1 == 1]]
    return odd


def _is_quoted_after(quotes: NDArray[np.intp], text: NDArray[np.uint8], delimiter: str) -> NDArray[np.bool_]:
    """After none of the quotes, and after each. One within a cell, as in 5" nail, can close but never open."""
    before = text[quotes - 1]
    may_open = (before == ord(delimiter)) | (before == _CR) | (before == _LF) | (quotes == 0)
    count = np.arange(1, len(quotes) + 1)
    since_closed = count - np.maximum.accumulate(np.where(may_open, 0, count))
    return np.append(False, since_closed & 1 == 1)
