"""Where each term's weights lie in a line of weights."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore.kernels.types import Floats

Indices = NDArray[np.intp]


class Span(NamedTuple):
    """All that a solver knows of a term.

    `dense` and `sparse` slots are numbers, which are standardized. Among `levels`, each row shares out a total of 1,
    and the last slot is for unseen values.
    """

    name: str
    size: int = 1
    kind: Literal["dense", "sparse", "levels"] = "dense"
    baselines: Sequence[int] = ()  # slots that are trained only under a penalty
    units: Sequence[float] = ()  # a scale for each equal part of the sparse slots, in place of standardizing them
    prior: Floats | None = None  # the term's own penalty on the sum of the losses, as bands, in place of the caller's
    shares: Sequence[Floats] = ()  # of the levels of each category in a product, whose slots form a grid
    first_column: int | None = None  # where each slot is a column of an array

    def grid(self, by_slot: NDArray[Any]) -> NDArray[Any]:
        """A view with an axis for each category, on which the last place is for unseen levels."""
        return by_slot.reshape(*by_slot.shape[:-1], -1, *(len(shares) + 1 for shares in self.shares))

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
            self.has_weight[slots.stop] = False
        for number in self.sparse_spans:
            span, has_weight = spans[number], self.has_weight[self.slots[number]]
            has_weight[list(span.baselines)] = False
            for axis in range(len(span.shares)):
                span.grid(has_weight).swapaxes(0, axis + 1)[-1] = False
        self.priors = {number: prior for number in self.sparse_spans if (prior := spans[number].prior) is not None}

    def sparse_parts(self) -> Iterator[tuple[Span, slice]]:
        return ((self.spans[number], self.slots[number]) for number in self.sparse_spans)

    @cached_property
    def has_prior(self) -> NDArray[np.bool_]:
        mask = np.zeros(self.width, bool)
        for number in self.priors:
            mask[self.slots[number]] = True
        return mask

    @cached_property
    def names(self) -> list[str]:
        """Adjacent spans of one name, such as a slope and its curve, are one term to the reader."""
        return list(dict.fromkeys(name for span in self.spans for name in span.names))

    @cached_property
    def owners(self) -> Indices:
        """For each slot but the bias's: the position of its name."""
        owners, places = np.full(self.width, -1), {name: place for place, name in enumerate(self.names)}
        for span, slots in zip(self.spans, self.slots, strict=True):
            owners[slots] = [places[name] for name in span.names]
        return owners

    @cached_property
    def weight_slots(self) -> Indices:
        """The slots that have a weight, in the order of the terms."""
        slots = self.owners.argsort(kind="stable")
        return slots[self.has_weight[slots]]

    @cached_property
    def dense_order(self) -> Indices:
        """The slots as they would lie if all numbers were in the dense block."""
        numbers, others = (
            self.weight_slots[self.is_number[self.weight_slots]],
            np.flatnonzero(~(self.is_number & self.has_weight)),
        )
        return np.concatenate([numbers, others])  # the first of the others is the bias

    def random_weights(self, random: np.random.RandomState) -> Floats:
        """One line, in which a column's weight does not depend on the block that holds it."""
        weights = np.empty((1, self.width))
        weights[0, self.dense_order] = random.normal(size=self.width)
        return weights

    def with_unseen(self, weights: Floats, means: Floats, scale: Floats | None = None) -> Floats:
        """A level that training never saw gets its term's average effect. Weights as trained need their `scale`."""
        filled = weights.copy()
        for slots in self.levels.values():
            filled[:, slots.stop] = weights[:, slots] @ means[slots]
        for span, slots in self.sparse_parts():
            if span.shares:
                own = weights[:, slots] * (1 if scale is None else scale[slots])  # a fixed slot is never scaled
                for axis, shares in enumerate(span.shares):
                    by_level = span.grid(own).swapaxes(-1, axis + 2)
                    by_level[..., -1] = by_level[..., :-1] @ shares
                filled[:, slots] = own if scale is None else np.where(scale[slots], weights[:, slots], own)
        return filled

    def from_baselines(self, weights: Floats) -> Floats:
        """The same scores, with the baseline of each term at 0."""
        firsts = [weights[:, slots.start] * len(self.spans[span].baselines) for span, slots in self.levels.items()]
        return self._shifted(weights, firsts)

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
