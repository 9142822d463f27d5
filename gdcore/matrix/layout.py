"""Where each term's weights lie in a line of weights."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore.kernels.types import Floats

Indices = NDArray[np.intp]


class Span(NamedTuple):
    """All that a solver knows of a term.

    `dense` and `sparse` slots are numbers, which are standardized. Among `levels`, each row shares out a total of 1.
    Their first slot is the baseline, which is trained only under a penalty. Their last is for unseen values.
    """

    name: str
    size: int = 1
    kind: Literal["dense", "sparse", "levels"] = "dense"
    l2: float | Floats = 0.0  # the term's own ridge, beside the caller's: one for all its slots, or one each
    first_column: int | None = None  # where each slot is a column of an array

    @property
    def names(self) -> list[str]:
        """Under which notices and explanations know its slots."""
        if self.first_column is None:
            return [self.name]
        return [f"c{column + 1}" for column in range(self.first_column, self.first_column + self.size)]


class Layout:
    """The dense spans come first, then the bias, then the spans of the sparse block."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = spans
        self.bias = sum(span.size for span in spans if span.kind == "dense")
        self.slots: list[slice] = []  # of each span
        ends = {True: 0, False: self.bias + 1}
        for span in spans:
            start = ends[is_dense := span.kind == "dense"]
            ends[is_dense] += span.size
            self.slots.append(slice(start, start + span.size))
        self.width = ends[False]
        self.sparse_block = slice(self.bias + 1, self.width)
        self.sparse_spans = [number for number, span in enumerate(spans) if span.kind != "dense"]
        self.levels = {
            number: slice(self.slots[number].start, self.slots[number].stop - 1)  # without the slot for the unseen
            for number in self.sparse_spans
            if spans[number].kind == "levels"
        }
        self.is_number = np.ones(self.width, bool)
        self.is_number[self.bias] = False
        self.has_weight = self.is_number.copy()
        for slots in self.levels.values():
            self.is_number[slots.start : slots.stop + 1] = False
            self.has_weight[slots.start] = self.has_weight[slots.stop] = False

    @cached_property
    def names(self) -> list[str]:
        return [name for span in self.spans for name in span.names]

    @cached_property
    def owners(self) -> Indices:
        """For each slot but the bias's: the position of its name."""
        owners, count = np.full(self.width, -1), 0
        for span, slots in zip(self.spans, self.slots, strict=True):
            names = 1 if span.first_column is None else span.size
            owners[slots] = np.arange(count, count + names)
            count += names
        return owners

    @cached_property
    def weight_slots(self) -> Indices:
        """The slots that have a weight, in the order of the terms."""
        slots = self.owners.argsort(kind="stable")
        return slots[self.has_weight[slots]]

    @cached_property
    def dense_order(self) -> Indices:
        """The slots as they would lie if all numbers were in the dense block."""
        numbers, others = self.weight_slots[self.is_number[self.weight_slots]], np.flatnonzero(~self.is_number)
        return np.concatenate([numbers, others])  # the first of the others is the bias

    def random_weights(self, random: np.random.RandomState) -> Floats:
        """One line, in which a column's weight does not depend on the block that holds it."""
        weights = np.empty((1, self.width))
        weights[0, self.dense_order] = random.normal(size=self.width)
        return weights

    def with_unseen(self, weights: Floats, means: Floats) -> Floats:
        """A level that training never saw gets its term's average effect."""
        filled = weights.copy()
        for slots in self.levels.values():
            filled[:, slots.stop] = weights[:, slots] @ means[slots]
        return filled

    def from_baselines(self, weights: Floats) -> Floats:
        """The same scores, with the first level of each term at 0."""
        return self._shifted(weights, [weights[:, slots.start] for slots in self.levels.values()])

    def from_averages(self, weights: Floats, shares: Floats) -> Floats:
        """The same scores, with the average level of each term at 0."""
        spans = self.levels.values()
        return self._shifted(
            weights, [weights[:, slots] @ shares[slots] / (shares[slots].sum() or 1) for slots in spans]
        )

    def from_medians(self, weights: Floats, shares: Floats) -> Floats:
        """The same scores at the least l1 penalty. Of two middle levels, the commoner is set to 0."""

        def median(line: Floats, slots: slice) -> float:
            order = line[slots].argsort()
            middle = order[(len(order) - 1) // 2 : len(order) // 2 + 1]
            return float(line[slots][middle[shares[slots][middle].round(12).argmax()]])

        return self._shifted(
            weights, [np.array([median(line, slots) for line in weights]) for slots in self.levels.values()]
        )

    def _shifted(self, weights: Floats, shifts: list[Floats]) -> Floats:
        shifted = weights.copy()
        for slots, shift in zip(self.levels.values(), shifts, strict=True):
            shifted[:, slots] -= shift[:, None]
            shifted[:, self.bias] += shift
        return shifted

    def names_by_size(self, sizes: Floats, share: float) -> list[str]:
        """The names that have a slot of at least `share` of the largest size, largest first."""
        slots = self.weight_slots[np.argsort(-sizes[self.weight_slots], kind="stable")]
        notable = slots[sizes[slots] >= share * sizes[slots].max(initial=1e-300)]
        return [self.names[owner] for owner in dict.fromkeys(self.owners[notable].tolist())]
