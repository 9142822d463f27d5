"""What tells the method `auto` that it is done: its tolerances, and steps towards infinity."""

import numpy as np

from gdcore.kernels.types import Block, Floats, Scaling
from gdcore.matrix.blocks import without_offsets
from gdcore.matrix.design import Design
from gdcore.objective.objective import Objective, Point, block_scores

SMALL_CELLS = 1_000_000
ROUNDING_LEVEL = 1e-30  # each tolerance is a share of the loss that a further step may still promise
LARGE_TOLERANCE = 2e-9
SINGLE_PRECISION = 1e-7
SMOOTH_TOLERANCE = 1e-5  # overlapping curves trade their last digits slowly, and no prediction feels it
COARSE_TOLERANCE = 1e-4
FAR = 30.0  # a score that is as good as infinite
FINEST_SMOOTHING, LARGE_GAP, COARSE_GAP = 1e-4, 5e-5, 1e-2  # of the loss


def is_small(design: Design) -> bool:
    return design.rows * design.columns <= SMALL_CELLS


def tolerance_for(design: Design, complete: bool, asked: float | None) -> float:
    """Curvature that is not `complete` can understate what remains, and takes long over the last digits."""
    if design.layout.priors and not complete:
        return max(asked or 0, SMOOTH_TOLERANCE)
    if asked is not None:
        return asked
    if is_small(design):
        return ROUNDING_LEVEL if complete else 1e-18
    return LARGE_TOLERANCE / (1 if complete else 50)


def _largest_move(block: Block, scaling: Scaling, weights: Floats, step: Floats) -> float:
    """Of the scores of rows that still count. An outlier far beyond the others moves much at the least step."""
    scores = block_scores(block, scaling, weights)
    margins = abs(scores[:, 0]) if len(weights) == 1 else np.ptp(np.sort(scores)[:, -2:], axis=1)
    return float(abs(block_scores(without_offsets(block), scaling, step))[margins < 10 * FAR].max(initial=0))


def runs_away(objective: Objective, weights: Floats, step: Floats) -> bool:
    """A step that promises next to nothing, yet moves some score far, is on its way to infinity."""
    if (abs(step) @ objective.reach).max() < 0.1:
        return False
    return max(objective.map(_largest_move, weights, objective.for_kernels(step)[1])) >= 0.1


def typical_loss(objective: Objective, point: Point) -> float:
    """Outliers can swell the mean loss of a quantile without bound, and must not coarsen its fit."""
    if objective.family.link.classifies:
        return point.value
    return min(point.value, max(objective.median_residual(point.weights), 1e-9 * point.value))
