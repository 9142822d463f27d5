"""What every method minimises: the mean loss of a design's rows, plus the penalty."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gdcore.design import Design
from gdcore.families import Family
from gdcore.kernels.passes import fill_scores, sum_losses
from gdcore.kernels.types import Block, Floats, Loss, Scaling, tile_space
from gdcore.moments import Moments, mean_squares
from gdcore.state import Point

_NOT_WANTED = np.empty((0, 0))


def tile_for(block: Block, outputs: int, at_least: int = 4) -> Floats:
    """Space for as many rows as half fill the first cache."""
    return tile_space(outputs, max(at_least, min(256, 2048 // (block.numbers.shape[1] + 1) // 4 * 4)))


def _block_sums(block: Block, scaling: Scaling, loss: Loss, weights: Floats, with_gradient: bool) -> Floats:
    sums = np.zeros(3 + weights.size * with_gradient)
    sum_losses(block, scaling, loss, weights, tile_for(block, len(weights)), sums, _NOT_WANTED)
    return sums


def sum_loss(design: Design, scaling: Scaling, loss: Loss, weights: Floats, with_gradient: bool = False) -> Floats:
    """The sums of the loss, the smoothed loss and the errors, and then the gradient's if wanted."""
    return design.sum(_block_sums, scaling, loss, weights, with_gradient)


def row_curvatures(block: Block, scaling: Scaling, loss: Loss, weights: Floats) -> Floats:
    curvatures = np.empty((len(weights), len(block.targets)))
    sum_losses(block, scaling, loss, weights, tile_for(block, len(weights)), np.zeros(3), curvatures)
    return curvatures


def block_scores(block: Block, scaling: Scaling, weights: Floats, out: Floats | None = None) -> Floats:
    scores = np.empty((len(block.numbers), len(weights))) if out is None else out
    fill_scores(block, scaling, weights, scores)
    return scores


@dataclass(frozen=True)
class Objective:
    """Weights have a line for each output and a column for each slot of the layout."""

    design: Design
    moments: Moments
    scaling: Scaling
    family: Family
    loss: Loss
    l1: float = 0.0
    l2: float = 0.0
    penalize_unscaled: bool = False
    steepest_row: float = 0.0  # the largest curvature of a row's loss at a warm start

    @cached_property
    def live(self) -> np.typing.NDArray[np.bool_]:
        return self.scaling.scale.astype(bool)

    @cached_property
    def mean_squares(self) -> Floats:
        return mean_squares(self.design.layout, self.moments, self.scaling)

    @cached_property
    def reach(self) -> Floats:
        """A bound on each slot's column as trained."""
        reach, moments = self.scaling.scale.copy(), self.moments
        reach[: self.design.layout.bias] *= moments.reach + abs(moments.mean - self.scaling.centre)
        return reach

    @cached_property
    def class_shares(self) -> Floats:
        design, mean = self.design, self.moments.target_mean
        if design.classes == 2:
            return np.array([1 - mean, mean])
        return (
            np.bincount(design.whole.targets.astype(np.intp), design.row_weights, design.classes) / design.total_weight
        )

    @cached_property
    def _penalty_units(self) -> Floats:
        units = self.scaling.scale.copy() if self.penalize_unscaled else self.live.astype(float)
        units[self.design.layout.bias] = 0
        return units

    @cached_property
    def l1_by_slot(self) -> Floats:
        return self.l1 * self._penalty_units

    @cached_property
    def l2_by_slot(self) -> Floats:
        return self.l2 * self._penalty_units**2

    @property
    def penalized(self) -> bool:
        return self.l1 > 0 or self.l2 > 0

    def smoothed(self, smoothing: float) -> "Objective":
        return replace(self, loss=self.loss._replace(smoothing=smoothing))

    def at(self, weights: Floats, with_gradient: bool = True) -> Point:
        sums = sum_loss(self.design, self.scaling, self.loss, weights, with_gradient)
        errors = float(sums[2])
        sums /= self.design.total_weight
        loss, value = sums[:2].tolist()
        if self.l1:
            value += float((abs(weights) @ self.l1_by_slot).sum())
        if self.l2:
            value += float((weights**2 @ self.l2_by_slot).sum()) / 2
        return Point(weights, loss, errors, value, sums[3:].reshape(len(weights), -1))

    def median_residual(self, weights: Floats) -> float:
        """Of a sample, and without as many of the smallest as there are weights, which can fit those exactly."""
        rows = self.design.sample(20_000)
        sizes = abs(rows.whole.targets - block_scores(rows.whole, self.scaling, weights)[:, 0])
        count = rows.rows if rows.row_weights is None else rows.total_weight / rows.row_weights.min()
        level = min(0.9, (1 + self.live.sum() / count) / 2)
        return float(np.quantile(sizes, level, weights=rows.row_weights, method="inverted_cdf"))

    def zeros(self) -> Floats:
        return np.zeros((self.design.outputs, self.design.layout.width))

    def constant_model(self) -> Floats:
        """No weights, and the bias that predicts the target's mean."""
        weights, mean, design = self.zeros(), self.moments.target_mean, self.design
        if design.outputs > 1:
            logs = np.log(np.maximum(self.class_shares, 1e-9))
            weights[:, design.layout.bias] = logs - logs.mean()
        elif self.family.link == "logit":
            weights[0, design.layout.bias] = math.log(max(mean, 1e-9) / max(1 - mean, 1e-9))
        elif self.family.link == "log":
            weights[0, design.layout.bias] = math.log(mean or 1e-9)
        elif self.family.link == "identity":
            weights[0, design.layout.bias] = mean
        return weights * self.live
