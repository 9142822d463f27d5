"""Columns that go back to the caller as they were sent, beside the predictions."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, compress
from typing import Any

import numpy as np
import pyarrow as pa

from gdcore.tables.table import Column, Table, find_name
from gdcore.tables.text import LARGEST_EXACT, date_text
from gdserve.memory import BYTES_A_TEXT, reserve
from gdserve.reading.batches import RawTable
from gdserve.reading.cells import AS_SENT, Mask


class Kept:
    """Its pieces are Arrow arrays, Python lists, or one stored column."""

    def __init__(self, pieces: list[Any]) -> None:
        self._pieces, self._starts = pieces, [0, *accumulate(map(len, pieces[:-1]))]

    def __getitem__(self, rows: slice) -> list[Any]:
        cells, rows = list[Any](), slice(rows.start or 0, rows.stop)
        for at in range(bisect_right(self._starts, rows.start) - 1, bisect_right(self._starts, rows.stop)):
            cells += _cells(
                self._pieces[at], slice(max(0, rows.start - self._starts[at]), rows.stop - self._starts[at])
            )
        # A workbook and a stored table know only floats.
        return [
            int(cell) if type(cell) is float and cell % 1 == 0 and abs(cell) < LARGEST_EXACT else cell for cell in cells
        ]


def _cells(piece: Any, rows: slice) -> list[Any]:
    if not isinstance(piece, Column):
        if not isinstance(piece := piece[rows], pa.Array):
            return list(piece)
        # By way of its short spelling, or 0.1 would come back as 0.10000000149.
        return list((piece.cast(pa.string()).cast(pa.float64()) if piece.type == pa.float32() else piece).to_pylist())
    values = piece.values[rows].tolist()
    if piece.type == "category":
        return [piece.levels[code] if code >= 0 else None for code in values]
    return [None if np.isnan(one) else date_text(one, "T") if piece.type == "date" else one for one in values]


def kept_of_file(raw: RawTable, wanted: Sequence[str], keep: Mask | None) -> dict[str, Kept]:
    """`keep` marks the rows that hold data."""
    names = raw.naming.names
    pieces: dict[str, list[Any]] = {names[at]: [] for at in _places(wanted, names)}
    size = rows = 0
    for batch in raw.batches(dict.fromkeys(pieces, AS_SENT)):
        mask, rows = None if keep is None else keep[rows : rows + batch.rows], rows + batch.rows
        for name, own in pieces.items():
            if isinstance(sent := batch.columns[name].sent, pa.Array):
                own.append(sent if mask is None else sent.filter(mask))
            else:
                own.append(sent if mask is None else list(compress(sent, mask)))
            reserve(kept=(size := size + getattr(sent, "nbytes", BYTES_A_TEXT * batch.rows)))
    return {name: Kept(own) for name, own in pieces.items()}


def kept_of_table(table: Table, wanted: Sequence[str]) -> dict[str, Kept]:
    columns = [column for column in table.columns if column.values.ndim == 1]
    names = [column.name for column in columns]
    return {names[at]: Kept([columns[at].checked()]) for at in _places(wanted, names)}


def _places(wanted: Sequence[str], names: list[str]) -> Sequence[int]:
    return range(len(names)) if "*" in wanted and "*" not in names else [find_name(name, names) for name in wanted]
