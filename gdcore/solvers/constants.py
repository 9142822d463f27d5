"""The constant of a family's loss, where the caller leaves it to the data."""

import math
from dataclasses import replace

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.objective.families import Huber, Quantile
from gdcore.objective.family import Loss
from gdcore.objective.objective import Objective
from gdcore.objective.penalty import Penalty
from gdcore.solvers import ridge
from gdcore.solvers.newton import QuasiNewton

LEAST_NOISE = 1e-7  # of the target's typical deviation


def fitted_constant(objective: Objective) -> float:
    """It does not depend on the caller's penalty, so that the losses of a search's trials can be compared."""
    if isinstance(objective.family, Huber):
        return float(f"{Huber.DEVIATIONS * _noise_deviation(objective) or 1.0:.4g}")
    return float(f"{_likeliest_constant(objective):.8g}")


def _likeliest_constant(objective: Objective) -> float:
    """The weights and the constant are fitted in turn."""
    design, family, weights = objective.design, objective.family, None
    l2 = 1 / design.observations if ridge.is_wide(objective) else 0.0
    penalty = Penalty(design.layout, objective.scaling, l2=l2, weight=design.total_weight)
    constant = family.first_constant(objective.moments.target_variance)
    for _ in range(25):
        fit = QuasiNewton(replace(objective, loss=Loss(family, constant), penalty=penalty)).run(weights, steps=50)
        weights, before = fit.point.weights, constant
        constant = family.fitted_constant(design.whole.targets, objective.scores(weights)[:, 0], design.row_weights)
        if abs(constant - before) < 1e-5 * constant:
            break
    return constant


def _noise_deviation(objective: Objective) -> float:
    """From the residuals of a median fit, which outliers do not sway."""
    rows = objective.design.sample(20_000)
    median = replace(
        objective.on(rows),
        loss=Loss(Quantile(), 0.5),
        penalty=Penalty(rows.layout, objective.scaling, weight=objective.design.total_weight),
    )
    fit, spread = QuasiNewton(median, 1e-4).run().point, _typical_deviation(rows.whole.targets)
    # A fit that passes through every row says nothing of the noise, and leaves no outlier to resist.
    if ridge.is_wide(median) or fit.loss <= LEAST_NOISE * spread:
        return math.sqrt(objective.moments.target_variance)
    return max(median.median_residual(fit.weights) / 0.6745, LEAST_NOISE * spread)


def _typical_deviation(targets: Floats) -> float:
    """The median distance from the median, of the values that differ from it."""
    distances = abs(targets - np.median(targets))
    return float(np.median(distances[distances > 0])) if distances.any() else 0.0
