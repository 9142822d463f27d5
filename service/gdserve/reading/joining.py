"""Joins the pieces of a large table as they are read, so that only a few are in memory at once."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gdcore.tables.levels import code_table
from gdcore.tables.table import NO_LEVEL, Column
from gdserve.memory import large_array
from gdserve.reading.arrays import mapped
from gdserve.reading.cells import MOST_WORDS, Blemished, words_of
from gdserve.reading.request import TextBudget, check_rows

Piece = tuple[list[Column], float]  # some rows, and the share of the table that has been read with them
Pieces = Callable[[Collection[str]], Iterator[Piece]]  # given names, only those columns, and as text

_MANY_VALUES = 100


def joined(pieces: Pieces) -> list[Column]:
    """A column whose pieces disagree about its type is read once more, as text."""
    budget = TextBudget()
    columns = _joined(pieces(()), budget)
    if doubtful := [name for name, column in columns.items() if column is None or _may_be_text(column)]:
        columns |= _joined(pieces(doubtful), budget)
    return list(filter(None, columns.values()))


def _may_be_text(column: Column) -> bool:
    """Only a few words among many different values are sure to be slips, and no mixture."""
    if not (words := words_of(column)):
        return False
    present = (values := column.values[:100_000])[~np.isnan(values)]
    return len(words) * 9 > len(present) or len(np.unique(present)) < _MANY_VALUES


def _joined(pieces: Iterator[Piece], budget: TextBudget) -> dict[str, Column | None]:
    first, share = next(pieces, ([], 1))
    if share == 1:
        return {column.name: column for column in first}
    table = _Growing(first, budget)
    try:
        for columns, done in chain([(first, share)], pieces):
            table.add(columns, done)
        return table.columns()
    finally:
        pa.default_memory_pool().release_unused()


class _Growing:
    def __init__(self, first: list[Column], budget: TextBudget) -> None:
        self.budget, self.rows, self.capacity = budget, 0, 0
        self.templates = {column.name: Column(column.name, column.type, column.values[:0].copy()) for column in first}
        self.values = {name: column.values for name, column in self.templates.items()}
        self.places = {name: {"": NO_LEVEL} for name in self.templates}
        self.words: dict[str, dict[int, str]] = {name: {} for name in self.templates}

    def add(self, columns: list[Column], share: float) -> None:
        end = self.rows + len(columns[0].values)
        check_rows(end)
        if end > self.capacity:
            self._grow(max(end + int(1.05 * end * (1 / share - 1)), self.capacity * 3 // 2))
        for column in columns:
            name, words = column.name, self.words[column.name]
            if column.type != self.templates[name].type or len(words) > MOST_WORDS:
                self.values.pop(name, None)
            if name in self.values:
                self.values[name][self.rows : end] = self._codes(column) if column.type == "category" else column.values
                words |= {self.rows + row: word for row, word in words_of(column).items()}
        self.rows = end

    def _grow(self, capacity: int) -> None:
        """One array for all columns of a kind, since each scratch file takes a file descriptor."""
        self.capacity = capacity
        for dtype in (np.float64, np.int32):
            names = [name for name, values in self.values.items() if values.dtype == dtype]
            for name, room in zip(names, large_array((len(names), capacity), dtype), strict=True):
                mapped(np.asarray, self.values[name][: self.rows], room[: self.rows])
                self.values[name] = room

    def _codes(self, column: Column) -> NDArray[Any]:
        places = self.places[column.name]
        self.budget.spend(column.name, [text for text in column.levels if text not in places])
        codes = [places.setdefault(text, len(places) - 1) for text in column.levels]
        return np.asarray(code_table(codes).take(column.values))

    def columns(self) -> dict[str, Column | None]:
        return {name: self._column(name) if name in self.values else None for name in self.templates}

    def _column(self, name: str) -> Column:
        column = replace(self.templates[name], values=self.values[name][: self.rows])
        if self.words[name]:
            return Blemished(name, column.type, column.values, words=self.words[name])
        return replace(column, levels=tuple(self.places.pop(name))[1:])
