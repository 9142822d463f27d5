"""What every method minimises: the mean loss of a design's rows, plus the penalty."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gdcore.kernels.passes import fill_scores, sum_losses
from gdcore.kernels.types import Block, Floats, Scaling, tile_space
from gdcore.matrix.blocks import new_block, without_offsets
from gdcore.matrix.design import Design
from gdcore.matrix.moments import Moments, measure
from gdcore.matrix.scaling import SparseUnits, mean_squares
from gdcore.objective.family import Family, Loss
from gdcore.objective.penalty import Penalty
from gdcore.storage import Array, storable

_NOT_WANTED = np.empty((0, 0))


@storable
@dataclass(slots=True)
class Point:
    """Weights, and what one pass says of them."""

    weights: Array
    loss: float
    errors: float  # the weight of the rows in a wrong class, or the sum of squared errors
    value: float  # what is minimised: the loss, smoothed if need be, plus the penalty
    gradient: Array  # of the loss alone


def tile_for(block: Block, outputs: int, at_least: int = 4) -> Floats:
    """Space for as many rows as half fill the first cache, and whose scores fit in the second."""
    rows = min(256, 2048 // (block.numbers.shape[1] + 1), 16_384 // outputs)
    return tile_space(outputs, max(at_least, rows // 4 * 4))


def block_sums(block: Block, scaling: Scaling, weights: Floats, loss: Loss, with_gradient: bool = False) -> Floats:
    """The sums of the loss, the smoothed loss and the errors, and then the gradient's if wanted."""
    sums = np.zeros(3 + weights.size * with_gradient)
    sum_losses(block, scaling, loss.compiled(), weights, tile_for(block, len(weights)), sums, _NOT_WANTED)
    return sums


def row_curvatures(
    block: Block, scaling: Scaling, weights: Floats, loss: Loss, with_slopes: bool = False, sums: Floats | None = None
) -> Floats:
    """A line for each output, and then as many for the slopes. For softmax, the curvatures are the probabilities."""
    lines = np.empty((len(weights) * (1 + with_slopes), len(block.targets)))
    sum_losses(
        block,
        scaling,
        loss.compiled(),
        weights,
        tile_for(block, len(weights)),
        np.zeros(3) if sums is None else sums,
        lines,
    )
    return lines


def own_curvatures(block: Block, scaling: Scaling, weights: Floats, loss: Loss) -> Floats:
    """Of each output's score alone, times the row's weight."""
    lines = row_curvatures(block, scaling, weights, loss)
    return row_weighted(block, lines if len(lines) == 1 else lines * (1 - lines))


def row_weighted(block: Block, by_row: Floats) -> Floats:
    return by_row * block.row_weights if len(block.row_weights) else by_row


def passing_on(scores: Floats, targets: Floats, row_weights: Floats | None) -> tuple[Block, Scaling, Floats]:
    """Scores as the columns of a model that passes them on, for any function of a block."""
    outputs = scores.shape[1]
    scaling = Scaling(np.zeros(outputs + 1), np.ones(outputs + 1))
    return new_block(scores, targets=targets, row_weights=row_weights), scaling, np.eye(outputs, outputs + 1)


def block_scores(block: Block, scaling: Scaling, weights: Floats, out: Floats | None = None) -> Floats:
    scores = np.empty((len(block.numbers), len(weights))) if out is None else out
    fill_scores(block, scaling, weights, scores)
    return scores


@dataclass(frozen=True)
class Objective:
    """Weights are as trained, with a line for each output and a column for each slot of the layout."""

    design: Design
    moments: Moments
    scaling: Scaling
    loss: Loss
    penalty: Penalty

    @property
    def family(self) -> Family:
        return self.loss.family

    @cached_property
    def live(self) -> np.typing.NDArray[np.bool_]:
        """Which slots are trained."""
        return self.scaling.scale.astype(bool)

    @cached_property
    def sparse(self) -> SparseUnits:
        return SparseUnits(self.design.layout, self.scaling)

    @cached_property
    def mean_squares(self) -> Floats:
        return mean_squares(self.moments, self.scaling)

    @cached_property
    def reach(self) -> Floats:
        """A bound on each slot's column as trained."""
        return self.scaling.scale * (self.moments.reach + abs(self.moments.mean - self.scaling.centre))

    @cached_property
    def class_shares(self) -> Floats:
        design, mean = self.design, self.moments.target_mean
        if design.classes == 2:
            return np.array([1 - mean, mean])
        return (
            np.bincount(design.whole.targets.astype(np.intp), design.row_weights, design.classes) / design.total_weight
        )

    def smoothed(self, smoothing: float) -> Objective:
        return replace(self, loss=self.loss._replace(smoothing=smoothing))

    def on(self, rows: Design) -> Objective:
        return replace(self, design=rows, moments=measure(rows))

    def for_kernels(self, weights: Floats) -> tuple[Scaling, Floats]:
        """What a function of a block takes after the block."""
        return self.scaling, self.sparse.weights(weights) if self.design.layout.sparse_spans else weights

    def map[Result](self, function: Callable[..., Result], weights: Floats, *args: Any) -> Iterator[Result]:
        return self.design.map(function, *self.for_kernels(weights), *args)

    def scores(self, weights: Floats, rows: Design | None = None) -> Floats:
        return block_scores((rows or self.design).whole, *self.for_kernels(weights))

    def moves(self, step: Floats, rows: Design | None = None) -> Floats:
        """How far a change of the weights moves each score."""
        return block_scores(without_offsets((rows or self.design).whole), *self.for_kernels(step))

    def at(self, weights: Floats, with_gradient: bool = True) -> Point:
        sums = self.design.sum(block_sums, *self.for_kernels(weights), self.loss, with_gradient)
        errors = float(sums[2])
        sums /= self.design.total_weight
        (loss, value), gradient = sums[:2].tolist(), sums[3:].reshape(len(weights), -1)
        if with_gradient and self.design.layout.sparse_spans:
            self.sparse.scale_gradient(gradient)
        return Point(weights, loss, errors, value + self.penalty.value(weights), gradient)

    def median_residual(self, weights: Floats) -> float:
        """Of a sample, and without as many of the smallest as there are weights, which can fit those exactly."""
        rows = self.design.sample(20_000)
        sizes = abs(rows.whole.targets - self.scores(weights, rows)[:, 0])
        count = rows.rows if rows.row_weights is None else rows.total_weight / rows.row_weights.min()
        level = min(0.9, (1 + self.live.sum() / count) / 2)
        return float(np.quantile(sizes, level, weights=rows.row_weights, method="inverted_cdf"))

    def zeros(self) -> Floats:
        return np.zeros((self.design.outputs, self.design.layout.width))

    @cached_property
    def _mean_offset(self) -> float:
        offsets, row_weights = self.design.whole.offsets, self.design.row_weights
        if not len(offsets):
            return 0.0
        if self.family.link.name != "log":
            return float(np.average(offsets, weights=row_weights))
        return float(offsets.max() + np.log(np.average(np.exp(offsets - offsets.max()), weights=row_weights)))

    def constant_bias(self) -> Floats:
        """Which predicts the target's mean. Beside offsets, about so."""
        if self.design.outputs == 1:
            return np.array([self.family.link.score_of_mean(self.moments.target_mean) - self._mean_offset])
        logs = np.log(np.maximum(self.class_shares, 1e-9))
        return np.asarray(logs - logs.mean())

    def constant_model(self) -> Floats:
        weights = self.zeros()
        weights[:, self.design.layout.bias] = self.constant_bias()
        return weights * self.live
