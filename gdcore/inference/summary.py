"""Standard errors and the statistics of a fit, as R's `lm`, `glm`, `multinom` and the package sandwich define them."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from gdcore import limits
from gdcore.inference.covariance import Covariance, sandwich_root
from gdcore.inference.held_out import constant_scores
from gdcore.kernels.types import Floats
from gdcore.matrix.design import are_counts
from gdcore.matrix.layout import Indices
from gdcore.matrix.scaling import as_trained, in_own_units, standardized
from gdcore.objective.family import Likelihood
from gdcore.objective.objective import Objective
from gdcore.solvers.ridge import weight_count
from gdcore.solvers.state import State

Kind = Literal["classical", "quasi_poisson", "robust", "clustered"]


@dataclass(frozen=True)
class Inference:
    """Arrays are shaped as a model's table, and NaN where no valid figure exists; `reason` then says why."""

    standard_errors: Floats
    p_values: Floats
    margins: Floats  # half the width of the 95% interval
    statistics: dict[str, float | None]
    reason: str | None
    kind: Kind | None = None


def _row_count(objective: Objective, state: State) -> float:
    return objective.design.total_weight if state.options.weight_kind == "frequency" else objective.design.rows


def reason_against(objective: Objective, state: State) -> str | None:
    """Why the usual theory does not hold for this fit."""
    options, notices, weights = state.options, {notice.code for notice in state.notices}, weight_count(objective)
    if not isinstance(objective.family, Likelihood):
        return f"The loss of the family {options.family} is not a likelihood."
    if state.limit is None and notices & {"separable", "one_sided_level"}:
        return "The features separate the target, so the likelihood has no maximum."
    if state.warm:
        return "A warm start does not go to the optimum of its rows."
    if objective.design.layout.priors:
        return "Curves and shrunk levels are penalised, which biases the weights towards zero."
    if objective.penalty:
        return "The penalty biases the weights towards zero."
    if options.class_weight:
        return "Class weights are not frequencies."
    if weights >= _row_count(objective, state) and objective.family.has_dispersion:
        return "There are no more rows than weights."
    if weights * objective.design.outputs > limits.DECOMPOSED_WEIGHTS or objective.design.outputs > 20:
        return f"Standard errors are computed for up to {limits.DECOMPOSED_WEIGHTS:,} weights and 20 classes."
    return None


def summarize(objective: Objective, state: State, table: Floats, groups: Indices | None = None) -> Inference:
    """`table` holds the weights in the units of the columns, and `groups` the cluster of each row."""
    from scipy import special  # slow to import

    blank, family, rows = np.full(table.shape, np.nan), objective.family, _row_count(objective, state)
    statistics = _deviances(objective, state) | {"rows": rows} if isinstance(family, Likelihood) else {}
    if reason := reason_against(objective, state):
        return Inference(blank, blank, blank, statistics, reason)
    assert isinstance(family, Likelihood)
    objective, weights = _in_standard_units(objective, state)
    covariance = Covariance.of(objective, family, weights, is_limit=state.limit is not None)
    freedom = rows - covariance.rank
    pearson = _pearson(objective, weights) / freedom if freedom > 0 else 1.0
    kind = _kind(objective, state, groups, pearson, freedom)
    dispersion = pearson if family.has_dispersion or kind == "quasi_poisson" else 1.0
    if not _is_at_optimum(objective, weights, covariance.root, dispersion):
        return Inference(blank, blank, blank, statistics, "Training stopped before the optimum. Use method=auto.")
    statistics |= _likelihood_statistics(objective, state, statistics, covariance.rank, dispersion)
    statistics |= {"dispersion": dispersion, "aic": None} if kind == "quasi_poisson" else {}
    root = covariance.root * math.sqrt(dispersion)
    if kind in ("robust", "clustered"):
        root = sandwich_root(objective, weights, covariance, groups, state.options.weight_kind == "frequency")
    errors, reason = covariance.standard_errors(objective, root)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = -abs(table / errors)
    if kind == "clustered" and groups is not None:
        freedom = len(np.unique(groups)) - 1
    if family.has_dispersion or kind in ("quasi_poisson", "clustered"):
        p_values, width = 2 * special.stdtr(freedom, ratios), special.stdtrit(freedom, 0.975)
    else:
        p_values, width = 2 * special.ndtr(ratios), special.ndtri(0.975)
    return Inference(errors, np.asarray(p_values, float), width * errors, statistics, reason, kind)


def resolved_kind(objective: Objective, asked: str, has_groups: bool) -> str:
    """Of the option `standard_errors`. For counts it stays `auto`, until the summary measures their dispersion."""
    row_weights = objective.design.row_weights
    if asked != "auto":
        return asked
    has_trials = objective.design.classes if row_weights is None else are_counts(row_weights)
    if has_groups or (objective.family.link.name in ("logit", "sign", "proportion") and not has_trials):
        return "robust"
    return "auto" if objective.family.counts else "classical"


def _kind(objective: Objective, state: State, groups: Indices | None, pearson: float, freedom: float) -> Kind:
    asked = resolved_kind(objective, state.options.standard_errors, groups is not None)
    if asked == "classical" or freedom <= 0:
        return "classical"
    if asked == "robust":
        return "clustered" if groups is not None and groups.min() < groups.max() else "robust"
    is_overdispersed = pearson > max(1.25, 1 + 3 * math.sqrt(2 / freedom))
    return "quasi_poisson" if is_overdispersed else "classical"


def _fitted(state: State) -> Floats:
    assert state.last
    return state.last.weights if state.limit is None else state.limit


def _in_standard_units(objective: Objective, state: State) -> tuple[Objective, Floats]:
    layout = objective.design.layout
    table = layout.from_baselines(in_own_units(_fitted(state), state.scaling, layout.bias))
    scaling = standardized(layout, objective.moments, bool(objective.live[layout.bias]), robust=True)
    return replace(objective, scaling=scaling), as_trained(table, scaling, layout.bias)


def _deviances(objective: Objective, state: State) -> dict[str, float | None]:
    (constant := objective.zeros())[:, objective.design.layout.bias] = constant_scores(objective)
    null, fitted = (objective.at(weights, False).loss for weights in (constant * objective.live, _fitted(state)))
    twice = 2 * objective.design.total_weight
    return {"deviance": twice * fitted, "null_deviance": twice * null, "aic": None, "theta": state.options.theta}


def _is_at_optimum(objective: Objective, weights: Floats, root: Floats, dispersion: float) -> bool:
    """Within a thirtieth of a standard error, or as near as the method `auto` goes on a large table."""
    point, total = objective.at(weights), objective.design.total_weight
    distance = float(np.square(np.tensordot(point.gradient * total, root, 2)).sum())
    return distance <= 1e-3 * dispersion + total * (1e-7 * point.loss + 1e-20 * objective.moments.target_variance)


def _pearson(objective: Objective, weights: Floats) -> float:
    design = objective.design
    if design.classes:
        return 0.0
    means, deviations = objective.loss.deviations(objective.scores(weights)[:, 0])
    terms = ((design.whole.targets - means) / deviations) ** 2
    return float(np.average(terms, weights=design.row_weights)) * design.total_weight


def _likelihood_statistics(
    objective: Objective, state: State, deviances: dict[str, float | None], rank: int, dispersion: float
) -> dict[str, float | None]:
    design, deviance, null = objective.design, deviances["deviance"] or 0.0, deviances["null_deviance"] or 0.0
    family, rows = objective.family, _row_count(objective, state)
    assert isinstance(family, Likelihood)
    row_weights = np.ones(design.rows) if design.row_weights is None else design.row_weights
    repeats = state.options.weight_kind == "frequency"
    fit = family.minus_twice_log_likelihood(
        deviance, design.whole.targets, row_weights, repeats, objective.loss.constant
    )
    return family.statistics(deviance, null, dispersion) | {
        "residual_degrees_of_freedom": rows - rank,
        "aic": fit + 2 * (rank + family.has_dispersion + family.fits_constant) if math.isfinite(fit) else None,
    }
