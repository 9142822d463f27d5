"""Fitted weights in the units of the caller's columns, and what they say of new rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gdcore import metrics
from gdcore.design import Design, Indices, Layout
from gdcore.errors import TrainingError
from gdcore.families import FAMILIES
from gdcore.kernels.types import Block, Floats, Loss, Scaling
from gdcore.objective import block_scores, sum_loss
from gdcore.start import loss_of
from gdcore.state import State

_SIGNS = np.array([1.0, -1.0])


@dataclass(frozen=True)
class Model:
    family: str
    loss: Loss
    layout: Layout
    table: Floats  # a line for each output, a column for each slot
    means: Floats  # of the number columns in training

    @classmethod
    def of(cls, layout: Layout, state: State, weights: Floats | None = None) -> "Model":
        """From the weights as trained: those of the state's last epoch, unless others are given."""
        assert state.last
        options, table = state.options, (state.last.weights if weights is None else weights) * state.scale
        table[:, layout.bias] -= table[:, : layout.bias] @ state.centre
        if len(table) > 1 and not options.l1 and options.l2 in (0, "auto"):
            table -= table[0]
        table = layout.with_unseen(table, state.shares) + 0.0  # the addition turns −0 into 0
        return cls(options.family, loss_of(options), layout, table, state.means)

    @cached_property
    def _scaling(self) -> Scaling:
        return self.layout.unscaled()

    @property
    def weights(self) -> Floats:
        """In the order of the columns: one for each weight, or a line of one for each class."""
        weights = self.table[:, self.layout.weight_slots]
        return weights.T if len(weights) > 1 else weights[0]

    @property
    def bias(self) -> Any:
        return self.table[:, self.layout.bias] if len(self.table) > 1 else float(self.table[0, self.layout.bias])

    def scores(self, block: Block, out: Floats | None = None) -> Floats:
        """A line for each row, a column for each output."""
        return block_scores(block, self._scaling, self.table, out)

    def check_threshold(self, threshold: float | None) -> None:
        if threshold is not None and not 0 <= threshold <= 1:
            raise TrainingError("invalid_option", f"threshold is a probability, not {threshold}.")
        if threshold is not None and (FAMILIES[self.family].link != "logit" or len(self.table) > 1):
            message = "threshold is for models that give the probabilities of two classes."
            raise TrainingError("conflicting_options", message)

    def probabilities(self, scores: Floats) -> Floats | None:
        if FAMILIES[self.family].link != "logit":
            return None
        if scores.shape[1] == 1:
            return np.asarray(np.exp(-np.logaddexp(0, scores * _SIGNS)))
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
        return probabilities

    def predictions(self, scores: Floats, threshold: float | None = None) -> Floats | Indices:
        """Numbers, or the positions of classes. `threshold` is the probability from which the second class is given."""
        link = FAMILIES[self.family].link
        if threshold is not None:
            self.check_threshold(threshold)
            return (np.asarray(self.probabilities(scores))[:, 1] >= threshold).astype(np.intp)
        if link == "log":
            with np.errstate(over="ignore"):
                return np.exp(scores[:, 0])
        if link == "identity":
            return scores[:, 0]
        return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.intp)

    def contributions(self, block: Block) -> tuple[Floats, Floats]:
        """The score of an average row, and how far each column moves each row from it: by row, column and output."""
        layout, table = self.layout, self.table.T
        parts = np.empty((len(block.numbers), len(layout.names), table.shape[1]))
        parts[:, layout.number_columns] = (block.numbers - self.means)[:, :, None] * table[: layout.bias]
        base = table[layout.bias] + self.means @ table[: layout.bias]
        for column, slots, codes in zip(layout.category_columns, layout.categories, block.codes.T, strict=True):
            parts[:, column] = table[slots.start + codes] - table[slots.stop]
            base += table[slots.stop]
        return base, parts

    def evaluate(self, block: Block, threshold: float | None = None) -> dict[str, Any]:
        design, scores = Design(self.layout, block), self.scores(block)
        loss = float(sum_loss(design, self._scaling, self.loss, self.table)[0]) / design.rows
        predictions: Any = self.predictions(scores, threshold)
        if not FAMILIES[self.family].classifies:
            return metrics.for_numbers(loss, block.targets, predictions)
        rankings = scores if scores.shape[1] == 1 else np.asarray(self.probabilities(scores))
        return metrics.for_classes(loss, block.targets.astype(np.intp), predictions, rankings)
