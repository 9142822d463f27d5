"""Standard errors and the statistics of a fit, as R's `lm`, `glm` and `multinom` define them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gdcore import limits
from gdcore.kernels.types import Floats
from gdcore.matrix.scaling import as_trained, standardized
from gdcore.objective.family import Likelihood
from gdcore.objective.objective import Objective
from gdcore.solvers.curvature import IN_BASIS, Curvature
from gdcore.solvers.gram import Dense
from gdcore.solvers.state import State


@dataclass(frozen=True)
class Inference:
    """Arrays are shaped as a model's table, and NaN where no valid figure exists; `reason` then says why."""

    standard_errors: Floats
    p_values: Floats
    margins: Floats  # half the width of the 95% interval
    statistics: dict[str, float | None]
    reason: str | None


def reason_against(objective: Objective, state: State) -> str | None:
    """Why the usual theory does not hold for this fit."""
    options, notices = state.options, {notice.code for notice in state.notices}
    if not isinstance(objective.family, Likelihood):
        return f"The loss of the family {options.family} is not a likelihood."
    if notices & {"separable", "one_sided_level"}:
        return "The features separate the target, so the likelihood has no maximum."
    if objective.penalty:
        return "The penalty biases the weights towards zero."
    if state.warm:
        return "A warm start does not go to the optimum of its rows."
    if options.class_weight:
        return "Class weights are not frequencies."
    if objective.live.sum() >= objective.design.total_weight:
        return "There are no more rows than weights."
    if objective.live.sum() * objective.design.outputs > limits.DECOMPOSED_WEIGHTS or objective.design.outputs > 20:
        return f"Standard errors are computed for up to {limits.DECOMPOSED_WEIGHTS:,} weights and 20 classes."
    return None


def summarize(objective: Objective, state: State, table: Floats) -> Inference:
    """`table` holds the weights in the units of the columns. Row weights count as frequencies."""
    from scipy import special  # slow to import

    assert state.last
    blank, family = np.full(table.shape, np.nan), objective.family
    statistics = _deviances(objective, state) if isinstance(family, Likelihood) else {}
    if reason := reason_against(objective, state):
        return Inference(blank, blank, blank, statistics, reason)
    assert isinstance(family, Likelihood)
    objective, weights = _in_standard_units(objective, table)
    root, redundancy = _covariance_root(objective, family, weights)
    rank, rows = root.shape[-1], objective.design.total_weight
    dispersion = _dispersion(objective, family, weights, rows - rank)
    # The squared distance to the optimum, in standard errors.
    distance = rows * float(np.square(np.tensordot(objective.at(weights).gradient, root, 2)).sum())
    if distance > 1e-3 * dispersion + 1e-20 * rows * objective.moments.target_variance:
        return Inference(blank, blank, blank, statistics, "Training stopped before the optimum. Use method=auto.")
    errors, reason = _standard_errors(objective, root * math.sqrt(dispersion / rows), redundancy)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = -abs(table / errors)
    if family.has_dispersion:
        p_values, width = 2 * special.stdtr(rows - rank, ratios), special.stdtrit(rows - rank, 0.975)
    else:
        p_values, width = 2 * special.ndtr(ratios), special.ndtri(0.975)
    statistics |= _likelihood_statistics(objective, family, statistics, rank, dispersion)
    return Inference(errors, p_values, width * errors, statistics, reason)


def _in_standard_units(objective: Objective, table: Floats) -> tuple[Objective, Floats]:
    layout = objective.design.layout
    scaling = standardized(layout, objective.moments, bool(objective.live[layout.bias]))
    return replace(objective, scaling=scaling), as_trained(table, scaling, layout.bias)


def _deviances(objective: Objective, state: State) -> dict[str, float | None]:
    assert state.last
    twice_rows = 2 * objective.design.total_weight
    null, fitted = (objective.at(weights, False).loss for weights in (objective.constant_model(), state.last.weights))
    return {
        "rows": twice_rows / 2,
        "deviance": twice_rows * fitted,
        "null_deviance": twice_rows * null,
        "aic": None,
    }


def _covariance_root(objective: Objective, family: Likelihood, weights: Floats) -> tuple[Floats, Floats]:
    """R with R·Rᵀ the inverse of a row's mean information, by output, slot and direction. The first class is fixed."""
    dense = Dense(objective, objective.design.layout.sparse_spans)
    curvature = Curvature(objective, dense, constant=family.even_information)
    vectors, outputs = curvature.basis.vectors, len(weights)
    fixed = vectors.shape[1] * (outputs > 1)
    information = curvature.at(weights, 0.0, IN_BASIS)[0].matrices[0][fixed:, fixed:]
    sizes, directions = np.linalg.eigh(information)
    inverse_root = directions / np.sqrt(np.maximum(sizes, 1e-300))
    root = np.zeros((*weights.shape, len(sizes)))
    root[outputs > 1 :, dense.slots] = vectors @ inverse_root.reshape(max(1, outputs - 1), vectors.shape[1], len(sizes))
    redundancy = np.zeros(weights.shape[1])
    redundancy[dense.slots] = curvature.basis.redundancy
    return root, redundancy


def _standard_errors(objective: Objective, root: Floats, redundancy: Floats) -> tuple[Floats, str | None]:
    bias, scaling = objective.design.layout.bias, objective.scaling
    root = root * scaling.scale[:, None]
    root[:, bias] -= scaling.centre @ root
    errors = np.linalg.norm(root, axis=2)
    collinear = redundancy > 1e-6
    collinear[bias] = collinear.any()
    errors[:, collinear | ~objective.live] = np.nan
    errors[: len(errors) > 1] = np.nan
    return errors, "Collinear columns have no weights of their own." if collinear.any() else None


def _dispersion(objective: Objective, family: Likelihood, weights: Floats, freedom: float) -> float:
    if not family.has_dispersion:
        return 1.0
    design = objective.design
    terms = family.dispersion_terms(design.whole.targets, objective.scores(weights)[:, 0])
    return float(np.average(terms, weights=design.row_weights)) * design.total_weight / freedom


def _likelihood_statistics(
    objective: Objective, family: Likelihood, deviances: dict[str, float | None], rank: int, dispersion: float
) -> dict[str, float | None]:
    design, deviance, null = objective.design, deviances["deviance"] or 0.0, deviances["null_deviance"] or 0.0
    row_weights = np.ones(design.rows) if design.row_weights is None else design.row_weights
    fit = family.minus_twice_log_likelihood(deviance, design.whole.targets, row_weights)
    return family.statistics(deviance, null, dispersion) | {
        "residual_degrees_of_freedom": design.total_weight - rank,
        "aic": fit + 2 * (rank + family.has_dispersion) if math.isfinite(fit) else None,
    }
