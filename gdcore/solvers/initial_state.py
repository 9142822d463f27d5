"""The state before the first epoch: scaling, first weights, and every `auto` that depends on the data."""

import math
from dataclasses import replace

import numpy as np

from gdcore.errors import TrainingError
from gdcore.kernels.types import Floats
from gdcore.matrix.design import Design
from gdcore.matrix.moments import Moments
from gdcore.matrix.scaling import as_trained, standardized, unscaled
from gdcore.objective.families import Quantile
from gdcore.objective.family import Loss
from gdcore.objective.objective import Objective
from gdcore.objective.penalty import Penalty
from gdcore.option_checks import with_defaults
from gdcore.options import TEXTBOOK, Options, StartingWeights
from gdcore.solvers import ridge
from gdcore.solvers.newton import QuasiNewton
from gdcore.solvers.rates import auto_rate, incremental_share, steepest_row
from gdcore.solvers.state import State
from gdcore.solvers.textbook import new_textbook_state


def first_state(
    design: Design, moments: Moments, requested: Options, start: Floats | None = None, wide_l2: float | None = None
) -> tuple[State, Objective]:
    """`start` are given weights, in the columns' units. `wide_l2` is the ridge for more weights than rows."""
    options, layout = with_defaults(requested), design.layout
    # Only textbook descent depends on the columns' units. The others always work in standard ones.
    if options.method in TEXTBOOK and not options.standardize:
        scaling = unscaled(layout, options.fit_bias)
    else:
        scaling = standardized(layout, moments, options.fit_bias)
    rows_seen = design.rows, design.total_weight / design.rows
    state = State(requested, options, *scaling, moments.mean, np.empty(0), *rows_seen)
    objective = state.objective(design, moments)
    state.start = _first_weights(objective, options) if start is None else as_trained(start, scaling, layout.bias)
    if isinstance(options.init, StartingWeights) and not math.isfinite(objective.at(state.start, False).value):
        raise TrainingError("invalid_option", "The loss at the weights of init is too large to compute.")
    family = objective.family
    if family.option and family.constant_in_deviations and not objective.loss.constant:
        constant = float(f"{family.constant_in_deviations * _noise_deviation(objective) or 1.0:.4g}")
        state.options = options.but(**{family.option: constant})
    if options.l2 == "auto":
        _add_ridge_if_needed(state, objective, wide_l2)
    if state.options is not options:
        objective = state.objective(design, moments)
    if options.method in TEXTBOOK:
        state.textbook = new_textbook_state(state.start)
        _begin_descent(state, objective)
    return state, objective


def continued_state(design: Design, moments: Moments, requested: Options, parent: State) -> tuple[State, Objective]:
    """A warm start. A rate left to `auto` is small, unless the new rows are as many as all before."""
    assert parent.last
    options = with_defaults(requested)
    start = design.layout.with_unseen(parent.last.weights, parent.means)
    encoding = parent.centre, parent.scale, parent.means
    state = State(requested, options, *encoding, start, parent.rows_seen, parent.row_weight, parent.epoch, warm=True)
    state.textbook, before = new_textbook_state(state.start), parent.textbook
    if before and parent.options.optimizer == options.optimizer:
        state.textbook = replace(state.textbook, memory=before.memory.copy(), steps=before.steps)
    state.incremental = options.learning_rate == "auto" and (
        parent.incremental or not before or design.rows < parent.rows_seen
    )
    objective, share, met = state.objective(design, moments), 1.0, 0.0
    if state.incremental:
        state.rows_seen += design.rows
        met, heaviness = steepest_row(objective, start), design.total_weight / design.rows / parent.row_weight
        share = incremental_share(objective, options, heaviness / (parent.rows_seen + heaviness * design.rows), met)
        state.options = options.but(schedule="constant") if requested.schedule in (None, "auto") else options
    else:
        state.rows_seen = max(parent.rows_seen, design.rows)
        state.textbook.cuts = before.cuts if before and parent.options.schedule == "plateau" else 0
    _begin_descent(state, objective, share, met)
    return state, objective


def _first_weights(objective: Objective, options: Options) -> Floats:
    if options.init == "mean":
        return objective.constant_model()
    weights = objective.zeros()
    if options.init == "normal" and len(slots := objective.design.layout.weight_slots):
        size = len(slots), len(weights)
        weights[:, slots] = np.random.RandomState(options.seed).normal(scale=len(slots) ** -0.5, size=size).T
    return weights * objective.live


def _begin_descent(state: State, objective: Objective, share: float = 1.0, met: float = 0.0) -> None:
    if state.options.learning_rate == "auto":
        state.options = state.options.but(learning_rate=auto_rate(objective, state.options, share, met))
    state.start_value = objective.at(state.start, with_gradient=False).value


def _noise_deviation(objective: Objective) -> float:
    """From the residuals of a median fit, which outliers do not sway."""
    rows = objective.design.sample(20_000)
    median = replace(objective.on(rows), loss=Loss(Quantile(), 0.5), penalty=Penalty(rows.layout, objective.scaling))
    typical = median.median_residual(QuasiNewton(median, 1e-4).run().point.weights)
    spread = math.sqrt(objective.moments.target_variance)
    # Where the fit passes through most rows, their median says nothing of the noise.
    return typical / 0.6745 if typical > 1e-9 * spread and not ridge.is_wide(median) else spread


def _add_ridge_if_needed(state: State, objective: Objective, wide_l2: float | None) -> None:
    """What can be seen before training. Other kinds of separation show on the way, and training then starts over."""
    if objective.penalty.has_l1:
        state.options = state.options.but(l2=0.0)
    elif ridge.is_wide(objective):
        state.options = state.options.but(l2=(l2 := wide_l2 or 1 / ridge.different_rows(objective)))
        state.notices.append(ridge.wide_notice(objective, ridge.remedy(l2)))
    elif columns := ridge.one_sided_columns(objective):
        state.options = state.options.but(l2=(l2 := ridge.mild_ridge(objective)))
        state.notices.append(ridge.one_sided_notice(objective, columns, ridge.remedy(l2)))
