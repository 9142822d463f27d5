"""A model's terms: the one encoder, for training, prediction, explanations, plots and exports."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import Notice, TrainingError, among_rows, quoted
from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import by_rows, new_block
from gdcore.matrix.layout import Indices, Layout
from gdcore.matrix.threads import in_order
from gdcore.tables.table import Column
from gdcore.terms.category import Category
from gdcore.terms.derived import Derived
from gdcore.terms.quantity import Offset, Quantity
from gdcore.terms.term import Columns, Entries, Input, Term

# Makes an array of a shape and type. The service's keeps large ones on disk.
Allocate = Callable[[tuple[int, ...], Any], NDArray[Any]]

_STRETCH_CELLS = 2**17


class Encoder:
    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = list(terms)
        self.layout = layout = Layout([term.span for term in terms])
        self._dense = [
            term for term, span in zip(terms, layout.spans, strict=True) if span.kind == "dense" and span.size
        ]
        self.offsets = [term for term in terms if isinstance(term, Offset)]
        self._sparse = [terms[number] for number in layout.sparse_spans]
        self._first_slots = [layout.slots[number].start - layout.bias - 1 for number in layout.sparse_spans]

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """By the name of the column."""
        inputs = {one.name: one for term in self.terms for one in term.inputs}
        return inputs | {one.name: one for term in self.terms for one in term.inputs if one is term}

    @cached_property
    def computes(self) -> bool:
        """Whether any term is more than a column as it is."""
        return any(term.inputs[0] is not term for term in self.terms)

    @cached_property
    def _further_categories(self) -> list[Category]:
        """Those that are no column's own."""
        found = {one.name: one for term in self.terms for one in term.variables if isinstance(one, Category)}
        return [one for name, one in found.items() if not isinstance(self.inputs.get(name), Category)]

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
    def without_baselines(self) -> Encoder:
        return Encoder([term.without_baseline() for term in self.terms])

    def extended(self, columns: Iterable[Column]) -> tuple[Encoder, Indices, NDArray[np.bool_]]:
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
        if len(self.terms) > 1 and len(set(self.weight_names)) < len(self.weight_names):
            ((name, _),) = Counter(self.weight_names).most_common(1)
            raise TrainingError(
                "duplicate_weight_name",
                f"Two weights would be called {quoted(name)}. Rename a column, or leave a term out.",
            )

    def check_values(self, columns: Iterable[Column]) -> None:
        by_name = {column.name: column for column in columns}
        variables = {one.title: one for term in self.terms for one in term.variables}
        for variable in (*variables.values(), *self.offsets):
            variable.values(by_name)

    def notices(self, columns: Iterable[Column]) -> list[Notice]:
        """About cells that the terms have to stand in for."""
        by_name = {column.name: column for column in columns}
        inputs = self.inputs
        notices = [notice for name, column in by_name.items() for notice in inputs[name].notices(column)]
        unseen = (one for one in self._further_categories if np.count_nonzero(one.values(by_name) == one.unseen_code))
        return notices + [notice for one in unseen for notice in one.unseen_notices(one.column(by_name))]

    def encode(
        self, columns: Iterable[Column], count: int, rows: Indices | None = None, allocate: Allocate = np.empty
    ) -> Block:
        """Takes `rows` of the columns, or all `count`."""
        by_name, count = {column.name: column for column in columns}, count if rows is None else len(rows)
        if rows is not None and self.computes:  # a row that is not taken must not be in the way
            with among_rows(rows):
                return self.encode([by_name[name].take(rows) for name in self.inputs], count, None, allocate)
        numbers = self._dense_block([term.encode(by_name) for term in self._dense], count, rows, allocate)
        offsets = sum(term.values(by_name) for term in self.offsets) if self.offsets else None
        if not self._sparse:
            return new_block(numbers, offsets=offsets)
        if self._entry_count:
            sparse = self._side_by_side(by_name, count, rows, allocate)
        else:
            sparse = self._compressed(by_name, rows)
        return new_block(numbers, *sparse, offsets=offsets)

    @cached_property
    def _entry_count(self) -> int | None:
        counts = [term.entry_count for term in self._sparse]
        return None if None in counts else sum(filter(None, counts))

    @cached_property
    def _variable_keys(self) -> list[list[tuple[object, Term]]]:
        """The variables of each sparse term, under a key that those with the same values share."""

        def key(one: Term) -> object:
            return (
                one.name
                if isinstance(one, Quantity)
                else one.model_dump_json()
                if isinstance(one, Derived)
                else id(one)
            )

        return [[(key(one), one) for one in term.variables] for term in self._sparse]

    @cached_property
    def _fills(self) -> Floats:
        return np.array([fill for term in self._dense for fill in term.fills])[:, None]

    def _dense_block(self, parts: list[Floats], count: int, rows: Indices | None, allocate: Allocate) -> Floats:
        if len(parts) == 1 and parts[0].ndim == 2 and np.isnan(self._fills).all():
            return by_rows(parts[0], rows)
        lines = [line for part in parts for line in (part.T if part.ndim == 2 else [part])]
        numbers = allocate((count, len(lines)), np.float64)

        def fill_stretch(stretch: tuple[slice, Any]) -> None:
            by_column = np.array([line[stretch[1]] for line in lines])
            if np.count_nonzero(is_empty := np.isnan(by_column)):
                np.copyto(by_column, self._fills, where=is_empty)
            numbers[stretch[0]] = by_column.T

        if lines:
            list(in_order(fill_stretch, _stretches(count, rows, len(lines))))
        return numbers

    def _side_by_side(
        self, columns: Columns, count: int, rows: Indices | None, allocate: Allocate
    ) -> tuple[Any, Any, Any]:
        """Where all rows have equally many entries. Only a stretch of them is ever held twice."""

        def parts(taken: Any) -> list[Entries]:
            return [
                term.encode_values([one[taken] for one in own]) for term, own in zip(self._sparse, by_term, strict=True)
            ]

        variables = dict(chain.from_iterable(self._variable_keys))
        found = {key: variable.values(columns) for key, variable in variables.items()}
        by_term, width = [[found[key] for key, _ in own] for own in self._variable_keys], self._entry_count or 0
        stretches = _stretches(count, rows, width // 4)
        first = parts(stretches[0][1])
        slots = allocate((count, width), np.int32)
        values = allocate((count, width), np.float64) if any(part.values is not None for part in first) else None

        def fill_stretch(stretch: tuple[slice, Any]) -> None:
            at, (own_rows, taken) = 0, stretch
            for part, first_slot in zip(parts(taken) if own_rows.start else first, self._first_slots, strict=True):
                own = own_rows, slice(at, at := at + part.slots.shape[1])
                np.add(part.slots, first_slot, out=slots[own])
                if values is not None:
                    values[own] = 1 if part.values is None else part.values

        list(in_order(fill_stretch, stretches))
        starts = np.arange(0, (count + 1) * width, width, dtype=np.uint64)
        return starts, slots.view(np.uint32).ravel(), None if values is None else values.ravel()

    def _compressed(self, columns: Columns, rows: Indices | None) -> tuple[Any, Any, Any]:
        from scipy import sparse

        matrices = [term.sparse_matrix(columns) for term in self._sparse]
        matrices = matrices if rows is None else [matrix[rows] for matrix in matrices]
        joined = matrices[0] if len(matrices) == 1 else sparse.hstack(matrices, format="csr")
        slots = joined.indices[: joined.nnz].astype(np.int32, copy=False).view(np.uint32)
        return joined.indptr, slots, joined.data[: joined.nnz]


def _stretches(count: int, rows: Indices | None, width: int) -> list[tuple[slice, Any]]:
    """Each has its place among the rows that are taken, and among all. It is short enough to stay in the cache."""
    size = max(64, _STRETCH_CELLS // (width + 1))
    places = [slice(start, start + size) for start in range(0, count or 1, size)]
    return [(place, place if rows is None else rows[place]) for place in places]
