"""A model's terms: the one encoder, for training, prediction, explanations, plots and exports."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import Notice, TrainingError, quoted
from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import new_block
from gdcore.matrix.layout import Indices, Layout
from gdcore.matrix.threads import in_order
from gdcore.tables.table import Column
from gdcore.terms.term import Entries, Input, Term

# Makes an array of a shape and type. The service's keeps large ones on disk.
Allocate = Callable[[tuple[int, ...], Any], NDArray[Any]]

_STRETCH_CELLS = 2**17


class Encoder:
    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = list(terms)
        self.layout = layout = Layout([term.span for term in terms])
        self._dense = [term for term, span in zip(terms, layout.spans, strict=True) if span.kind == "dense"]
        self._sparse = [terms[number] for number in layout.sparse_spans]
        self._first_slots = [layout.slots[number].start - layout.bias - 1 for number in layout.sparse_spans]

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """By the name of the column."""
        return {one.name: one for term in self.terms for one in term.inputs}

    @cached_property
    def weight_names(self) -> list[str]:
        """In the order of the terms."""
        return [name for term in self.terms for name in term.weight_names if name is not None]

    @cached_property
    def weight_slots(self) -> Indices:
        """The slot of each of those names."""
        spans = zip(self.terms, self.layout.slots, strict=True)
        return np.concatenate([np.array(term.named_slots, np.intp) + slots.start for term, slots in spans])

    @cached_property
    def without_baselines(self) -> "Encoder":
        return Encoder([term.without_baseline() for term in self.terms])

    def extended(self, columns: Iterable[Column]) -> tuple["Encoder", Indices, NDArray[np.bool_]]:
        """With the new levels of further rows; the earlier slot of each, the unseen for the new; and which are new."""
        by_name = {column.name: column for column in columns}
        terms, insertions = zip(*(term.extended(by_name) for term in self.terms), strict=True)
        encoder = Encoder(terms)
        origins, is_new = np.empty(encoder.layout.width, np.intp), np.zeros(encoder.layout.width, bool)
        for before, now, put_in in zip(self.layout.slots, encoder.layout.slots, insertions, strict=True):
            is_new[now][put_in], origins[now][put_in] = True, before.stop - 1
        origins[~is_new] = np.arange(self.layout.width)
        return encoder, origins, is_new

    def check_names(self) -> None:
        if len(set(self.weight_names)) < len(self.weight_names):
            ((name, _),) = Counter(self.weight_names).most_common(1)
            raise TrainingError(
                "duplicate_weight_name", f"Two weights would be called {quoted(name)}. Rename a column."
            )

    def notices(self, columns: Iterable[Column]) -> list[Notice]:
        """About cells that the terms have to stand in for."""
        return [notice for column in columns for notice in self.inputs[column.name].notices(column)]

    def encode(
        self, columns: Iterable[Column], count: int, rows: Indices | None = None, allocate: Allocate = np.empty
    ) -> Block:
        """Takes `rows` of the columns, or all `count`."""
        by_name, count = {column.name: column for column in columns}, count if rows is None else len(rows)
        numbers = self._dense_block([term.encode(by_name) for term in self._dense], count, rows, allocate)
        if not self._sparse:
            return new_block(numbers)
        parts = [_taken(term.encode(by_name), rows) for term in self._sparse]
        if all(isinstance(part, Entries) for part in parts):
            return new_block(numbers, *self._side_by_side(parts, count, allocate))
        return new_block(numbers, *self._compressed(parts, count))

    @cached_property
    def _fills(self) -> Floats:
        return np.array([fill for term in self._dense for fill in term.fills])[:, None]

    def _dense_block(self, parts: list[Floats], count: int, rows: Indices | None, allocate: Allocate) -> Floats:
        if len(parts) == 1 and parts[0].ndim == 2 and np.isnan(self._fills).all():  # the caller's array, uncopied
            return parts[0] if rows is None else parts[0][rows]
        lines = [line for part in parts for line in (part.T if part.ndim == 2 else [part])]
        numbers, size = allocate((count, len(lines)), np.float64), max(256, _STRETCH_CELLS // (len(lines) + 1))

        def fill_stretch(start: int) -> None:
            taken: Any = slice(start, start + size) if rows is None else rows[start : start + size]
            by_column = np.array([line[taken] for line in lines])
            np.copyto(by_column, self._fills, where=np.isnan(by_column))
            numbers[start : start + size] = by_column.T

        if lines:
            list(in_order(fill_stretch, range(0, count, size)))
        return numbers

    def _side_by_side(self, parts: list[Entries], count: int, allocate: Allocate) -> tuple[Any, Any, Any]:
        width, at = sum(part.slots.shape[1] for part in parts), 0
        slots = allocate((count, width), np.int32)
        values = allocate((count, width), np.float64) if any(part.values is not None for part in parts) else None
        for part, first in zip(parts, self._first_slots, strict=True):
            own = slice(at, at := at + part.slots.shape[1])
            np.add(part.slots, first, out=slots[:, own])
            if values is not None:
                values[:, own] = 1 if part.values is None else part.values
        starts = np.arange(0, (count + 1) * width, width, dtype=np.uint64)
        return starts, slots.view(np.uint32).ravel(), None if values is None else values.ravel()

    def _compressed(self, parts: list[Any], count: int) -> tuple[Any, Any, Any]:
        from scipy import sparse

        def as_csr(part: Any, size: int) -> Any:
            if not isinstance(part, Entries):
                return part
            values = np.ones(part.slots.shape) if part.values is None else part.values
            starts = np.arange(count + 1) * part.slots.shape[1]
            return sparse.csr_array((values.ravel(), part.slots.ravel(), starts), (count, size))

        matrices = [as_csr(part, term.span.size) for part, term in zip(parts, self._sparse, strict=True)]
        joined = matrices[0] if len(matrices) == 1 else sparse.hstack(matrices, format="csr")
        slots = joined.indices[: joined.nnz].astype(np.int32, copy=False).view(np.uint32)
        return joined.indptr, slots, joined.data[: joined.nnz]


def _taken(part: Any, rows: Indices | None) -> Any:
    if rows is None:
        return part
    if not isinstance(part, Entries):
        return part[rows]
    return Entries(part.slots[rows], None if part.values is None else part.values[rows])
