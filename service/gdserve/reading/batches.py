"""What the module of each format hands over, and its batches joined as they come, so that few are in memory."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from xxhash import xxh3_128_digest

from gdcore.errors import quoted
from gdcore.tables.arrow import to_numpy, to_strings
from gdcore.tables.levels import code_table
from gdcore.tables.table import NO_LEVEL, ColumnType, Fault
from gdserve.memory import BYTES_A_ROW, BYTES_A_TEXT, large_array, looked_up, part_of_budget, reserve
from gdserve.reading.cells import AS_SENT, AsSent, Cells, cell_text, from_python
from gdserve.reading.header import HEAD_ROWS
from gdserve.reading.names import Naming
from gdserve.reading.plain import Plain
from gdserve.reading.request import Request, check_rows

TEXT_BYTES = 2**29  # of the different texts of a table, which are the part of it that stays in memory
BATCH_CELLS = 2**16  # of Python objects

Wanted = dict[str, ColumnType | AsSent | None]  # the columns to read. A category is read as text, whatever it holds.
Batches = Callable[[slice], Callable[[int], Sequence[Any]]]  # of some rows, the Python objects at a position


class Batch(NamedTuple):
    columns: dict[str, Cells]
    rows: int
    share: float = 1  # of the table, up to its end


class RawTable(NamedTuple):
    naming: Naming
    batches: Callable[[Wanted], Iterator[Batch]]
    has_layout: bool = False  # people lay it out, with titles, totals and notes


def in_memory(naming: Naming, rows: int, batch: Batches, request: Request) -> RawTable:
    def batches(wanted: Wanted) -> Iterator[Batch]:
        plain, step = None, max(BATCH_CELLS // (len(naming.names) + 1), 4 * HEAD_ROWS)
        for start in range(0, rows, step):
            column, end = batch(slice(start, start + step)), min(rows, start + step)
            cells = {name: column(position) for position, name in enumerate(naming.names) if name in wanted}
            if not start:
                texts = {name: own for name, own in cells.items() if wanted[name] != AS_SENT and _are_many_texts(own)}
                heads = {name: list(map(cell_text, own[:HEAD_ROWS])) for name, own in texts.items()}
                plain = Plain(heads, wanted, request) if heads else None
            columns = {name: _of_objects(name, own, wanted[name], plain) for name, own in cells.items()}
            yield Batch(columns, end - start, end / rows)

    return RawTable(naming, batches)


def _of_objects(name: str, cells: Sequence[Any], wanted: Any, plain: Plain | None) -> Cells:
    if not (plain and plain.parses(name)):
        return from_python(cells, wanted)
    if {*map(type, cells)} <= {str, type(None)}:
        return plain.cells(name, to_strings([cell or "" for cell in cells]))
    return from_python(cells, wanted if name in plain.numbers else "category")  # a number among dates is no date


def _are_many_texts(cells: Sequence[Any]) -> bool:
    return len(cells) > HEAD_ROWS and str in map(type, cells[:HEAD_ROWS]) and {*map(type, cells)} <= {str, type(None)}


def joined(batches: Callable[[Wanted], Iterator[Batch]], wanted: Wanted) -> tuple[dict[str, Cells], int]:
    """The columns, and their rows."""
    first = next(rest := batches(wanted), Batch({}, 0))
    if first.share == 1 and not next(rest, None):
        return first.columns, first.rows
    table = _Growing(wanted)
    try:
        for batch in chain([first], rest):
            table.add(batch)
        table.merge_texts(at_end=True)
        return {name: table.column(name) for name in list(table.cells)}, table.rows
    finally:
        pa.default_memory_pool().release_unused()


class _Texts:
    """Those of a column's batches. Arrow finds equal ones by their digests: a dict of millions would hold the GIL."""

    def __init__(self) -> None:
        self.distinct, self.unmerged, self._digests = list[str](), list[str](), bytearray()
        self.size = self.unmerged_size = self._merged_rows = 0

    def add(self, cells: Cells) -> Cells:
        """With codes into the distinct texts, followed by the unmerged."""
        codes = code_table(len(self.distinct) + len(self.unmerged) + np.arange(len(cells.texts)))
        self._digests += b"".join([xxh3_128_digest(text.encode()) for text in cells.texts])
        self.unmerged += cells.texts
        self.unmerged_size += _size(cells.texts)
        return cells._replace(codes=codes.take(cells.codes))

    def merge(self, codes: Any) -> None:
        """Equal texts get one code. Those that were merged before keep theirs."""
        digests = pa.Array.from_buffers(pa.binary(16), len(self._digests) // 16, [None, pa.py_buffer(self._digests)])
        merged = to_numpy((encoded := digests.dictionary_encode()).indices, np.int32, 0)
        looked_up(code_table(merged), codes[self._merged_rows :])
        is_first = np.diff(np.maximum.accumulate(merged), prepend=-1)[len(self.distinct) :] > 0
        self.distinct += (new := [text for text, is_new in zip(self.unmerged, is_first, strict=True) if is_new])
        self._digests, self.size = bytearray(encoded.dictionary.buffers()[1]), self.size + _size(new)
        self.unmerged, self.unmerged_size, self._merged_rows = [], 0, len(codes)


def _size(texts: Sequence[str]) -> int:
    return sum(map(len, texts)) + BYTES_A_TEXT * len(texts)


class _Growing:
    def __init__(self, wanted: Wanted) -> None:
        self.wanted, self.cells, self.rows, self.capacity = wanted, dict.fromkeys(wanted, Cells()), 0, 0
        self.arrays: dict[str, dict[str, Any]] = {"values": {}, "codes": {}}
        self.texts: dict[str, _Texts] = defaultdict(_Texts)

    def add(self, batch: Batch) -> None:
        check_rows(end := self.rows + batch.rows)
        if end > self.capacity:
            self.capacity = max(end + int(1.05 * end * (1 / batch.share - 1)), self.capacity * 3 // 2)
        columns = {name: self._recoded(name, own) for name, own in batch.columns.items() if name in self.wanted}
        self._extend("values", np.float64(np.nan), columns, end)
        self._extend("codes", np.int32(NO_LEVEL), columns, end)
        self.rows = end
        self.merge_texts()

    def merge_texts(self, at_end: bool = False) -> None:
        """Before the end, only where they have doubled or take much room, so that all merges cost as much as a few."""
        most = part_of_budget(1 / 4, TEXT_BYTES)
        is_due = at_end or sum(own.unmerged_size for own in self.texts.values()) > most / 4
        for name, own in self.texts.items():
            if len(own.unmerged) > (0 if is_due else len(own.distinct)):
                own.merge(self.arrays["codes"][name][: self.rows])
        while (size := sum(own.size for own in self.texts.values())) > most:
            self._give_up(max(self.texts, key=lambda name: len(self.texts[name].distinct)), most)
        reserve(rows=BYTES_A_ROW * self.rows, texts=2 * size)  # sorting them makes a copy

    def _recoded(self, name: str, cells: Cells) -> Cells:
        if not self.cells[name].fault and (cells.fault or cells.values is not None):
            fault = cells.fault and cells.fault._replace(row=self.rows + (cells.fault.row or 1))
            self.cells[name] = Cells(type=cells.type, mark=cells.mark, fault=fault)
        return cells if cells.codes is None else self.texts[name].add(cells)

    def _extend(self, kind: str, empty: Any, columns: dict[str, Cells], end: int) -> None:
        """Columns that need room get it in one array, since each scratch file takes a file descriptor."""
        arrays = self.arrays[kind]
        new = {name: own for name, cells in columns.items() if (own := getattr(cells, kind)) is not None}
        short = [name for name in arrays | new if len(arrays.get(name, ())) < end]
        rooms = large_array((len(short), self.capacity), empty.dtype, of=len(self.cells) // (len(short) or 1))
        for name, room in zip(short, rooms, strict=True):
            room[: self.rows] = arrays[name][: self.rows] if name in arrays else empty
            arrays[name] = room
        for name, array in arrays.items():
            array[self.rows : end] = new.get(name, empty)

    def _give_up(self, name: str, most: int) -> None:
        """Most likely it is an id, which no job will ask for."""
        cause = (
            f"more different texts, such as {quoted(self.texts.pop(name).distinct[-1])}, than fit in "
            f"{most:,} bytes. If they are values, write numbers plainly and dates as 2024-01-31 09:30."
        )
        self.cells[name] = Cells(fault=Fault("too_much_text", cause))
        del self.wanted[name]
        for arrays in self.arrays.values():
            arrays.pop(name, None)

    def column(self, name: str) -> Cells:
        arrays = {kind: own[name][: self.rows] for kind, own in self.arrays.items() if name in own}
        texts = tuple(own.distinct) if (own := self.texts.pop(name, None)) else ()
        return self.cells[name]._replace(texts=texts, **arrays)
