"""Fitted weights in the units of the caller's columns, and what they say of new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gdcore.errors import TrainingError
from gdcore.kernels.types import Block, Floats, Scaling
from gdcore.matrix.blocks import entries
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Indices
from gdcore.matrix.scaling import in_own_units, unscaled
from gdcore.objective import metrics
from gdcore.objective.curves import curves
from gdcore.objective.family import Loss
from gdcore.objective.intervals import Errors
from gdcore.objective.links import Link
from gdcore.objective.objective import block_scores
from gdcore.option_checks import check_threshold
from gdcore.solvers.state import State
from gdcore.tables.table import Column
from gdcore.terms.encoder import Encoder
from gdcore.terms.expressions import Expression


def by_slot(table: Floats) -> list[Any]:
    """For each slot a number, or with more than two classes a list by class."""
    values: list[Any] = (table.T if len(table) > 1 else table[0]).tolist()
    return values


@dataclass(frozen=True)
class LinearModel:
    encoder: Encoder
    loss: Loss
    table: Floats  # a line for each output, a column for each slot
    means: Floats  # of each slot's column in training
    errors: Errors | None = None
    threshold: float | None = None

    @classmethod
    def of(cls, encoder: Encoder, state: State, weights: Floats | None = None) -> LinearModel:
        """From the weights as trained: those of the state's last epoch, unless others are given."""
        assert state.last
        options, layout = state.options, encoder.layout
        table = in_own_units(state.last.weights if weights is None else weights, state.scaling, layout.bias)
        if state.all_levels:
            encoder = encoder.without_baselines
            if options.method == "auto" and options.fit_bias and options.l2 in (0, "auto"):  # the lasso has ties
                table = layout.from_medians(table, state.means)
        elif layout.levels:
            table = layout.from_baselines(table)
        if len(table) > 1 and not options.l1 and options.l2 in (0, "auto"):
            table -= table[0]
        table = layout.with_unseen(table, state.means) + 0.0  # the addition turns −0 into 0
        threshold = None if options.threshold == "f1" else options.threshold  # until it is chosen
        return cls(encoder, options.loss, table, state.means, state.errors, threshold)

    @property
    def link(self) -> Link:
        return self.loss.link

    @cached_property
    def _scaling(self) -> Scaling:
        return unscaled(self.encoder.layout)

    @property
    def weights(self) -> Floats:
        """For each of the encoder's `weight_names`: a number, or a line of one for each class."""
        weights = self.table[:, self.encoder.weight_slots]
        return weights.T if len(weights) > 1 else weights[0]

    @property
    def bias(self) -> Any:
        bias = self.table[:, self.encoder.layout.bias]
        return bias if len(bias) > 1 else float(bias[0])

    def columns(self) -> list[dict[str, Any]]:
        """How each column is read. One that only feeds other terms has no weights of its own."""
        encoder, described = self.encoder, []
        own_slots = {id(term): slots for term, slots in zip(encoder.terms, encoder.layout.slots, strict=True)}
        for one in encoder.inputs.values():
            slots = own_slots.get(id(one))
            weights = self.table[:, slots] if slots else np.zeros((len(self.table), one.span.size))
            described.append(one.describe(by_slot(weights)))
        return described

    def expressions(self) -> list[Expression]:
        """With the bias, these add up to the score."""
        terms = zip(self.encoder.terms, self.encoder.layout.slots, strict=True)
        return [term.expression(self.table[:, slots].T) for term, slots in terms]

    def scores(self, block: Block, out: Floats | None = None) -> Floats:
        """A line for each row, a column for each output."""
        return block_scores(block, self._scaling, self.table, out)

    def chosen_threshold(self, asked: float | None) -> float | None:
        if asked is None:
            return self.threshold
        if not 0 <= asked <= 1:
            raise TrainingError("invalid_option", f"threshold is a probability, not {asked}.")
        check_threshold(self.link, len(self.table))
        return asked

    def probabilities(self, scores: Floats) -> Floats | None:
        return self.link.probabilities(scores)

    def predictions(self, scores: Floats, threshold: float | None = None) -> Floats | Indices:
        return self.link.predictions(scores, self.chosen_threshold(threshold))

    def error_bounds(self, share: float) -> Floats:
        """For `intervals` that hold this share of new targets."""
        if not 0 < share < 1:
            raise TrainingError("invalid_option", f"interval is a share between 0 and 1, such as 0.9, not {share}.")
        if self.link.classifies:
            raise TrainingError("conflicting_options", "interval is for a number target. Classes have probabilities.")
        if not self.errors:
            raise TrainingError("interval_unavailable", "This model has kept no errors for intervals. Train it again.")
        return self.errors.bounds(share)

    def contributions(self, block: Block, columns: Sequence[Column]) -> tuple[Floats, Floats]:
        """The score of an average row, and how far each term moves each row from it: by row, name and output."""
        layout, table, means = self.encoder.layout, self.table.T, self.means
        parts = np.zeros((len(layout.names), len(block.numbers), table.shape[1]))
        for slot, numbers in enumerate(block.numbers.T):
            parts[layout.owners[slot]] += (numbers - means[slot])[:, None] * table[slot]
        rows, slots, values = entries(block)
        np.add.at(parts, (layout.owners[slots], rows), values[:, None] * table[slots])
        averages, sparse = np.zeros((len(parts), table.shape[1])), layout.sparse_block
        np.add.at(averages, layout.owners[sparse], means[sparse, None] * table[sparse])
        parts -= averages[:, None]
        for offset in self.encoder.offsets:
            parts[layout.names.index(offset.title), :, 0] += offset.values({one.name: one for one in columns})
        return means @ table, parts.transpose(1, 0, 2)

    def evaluate(self, rows: Design, threshold: float | None = None, with_curves: bool = False) -> dict[str, Any]:
        """Weighted by the rows' weights."""
        threshold, scores, targets = self.chosen_threshold(threshold), self.scores(rows.whole), rows.whole.targets
        if with_curves and self.link.name == "sign":
            raise TrainingError("conflicting_options", "curves go by probabilities, which a hinge model lacks.")
        figures = metrics.in_full(self.loss, scores, targets, rows.row_weights, threshold)
        if with_curves and figures["loss"] is not None:
            figures["curves"] = curves(self.link, scores, self.loss.in_own_units(targets), rows.row_weights)
        return figures
