"""The state before the first epoch: scaling, first weights, and every `auto` that depends on the data."""

import math
from dataclasses import replace

import numpy as np

from gdcore import ridge
from gdcore.design import Design
from gdcore.families import FAMILIES
from gdcore.kernels import losses
from gdcore.kernels.types import Floats, Loss, Scaling
from gdcore.methods.auto import Solver
from gdcore.methods.rates import auto_rate, nudging_share, steepest_row
from gdcore.methods.textbook import new_descent
from gdcore.moments import Moments, measure, standardized
from gdcore.objective import Objective
from gdcore.options import TEXTBOOK, Options
from gdcore.rules import with_defaults
from gdcore.state import State


def loss_of(options: Options) -> Loss:
    return Loss(FAMILIES[options.family].code, options.huber_delta or options.quantile or 0.0)


def objective_of(design: Design, moments: Moments, state: State) -> Objective:
    options, scaling = state.options, Scaling(state.centre, state.scale, design.layout.first_slots)
    l2 = 0.0 if options.l2 == "auto" else options.l2
    family = FAMILIES[options.family]
    return Objective(design, moments, scaling, family, loss_of(options), options.l1, l2, not options.standardize)


def first_state(design: Design, moments: Moments, requested: Options) -> State:
    options, layout = with_defaults(requested), design.layout
    # Only textbook descent depends on the columns' units. The others always work in standard ones.
    if options.method in TEXTBOOK and not options.standardize:
        scaling = layout.unscaled(options.fit_bias)
    else:
        scaling = standardized(layout, moments, options.fit_bias)
    state = State(
        requested,
        options,
        scaling.centre,
        scaling.scale,
        moments.mean,
        moments.shares,
        np.empty(0),
        design.rows,
        design.total_weight / design.rows,
    )
    objective = objective_of(design, moments, state)
    state.start = _first_weights(objective, options)
    if options.family == "huber" and options.huber_delta is None:
        state.options = options.but(huber_delta=_huber_delta(objective))
        objective = objective_of(design, moments, state)
    if options.l2 == "auto":
        _add_ridge_if_needed(state, objective)
    if options.method in TEXTBOOK:
        state.descent = new_descent(state.start)
        _begin_descent(state, objective)
    return state


def continued_state(design: Design, moments: Moments, requested: Options, parent: State) -> State:
    """A warm start. A rate left to `auto` is small, unless the new rows are as many as all before."""
    assert parent.last
    options = with_defaults(requested)
    start = design.layout.with_unseen(parent.last.weights, parent.shares)
    encoding = parent.centre, parent.scale, parent.means, parent.shares
    state = State(requested, options, *encoding, start, parent.rows_seen, parent.row_weight, parent.epoch)
    state.warm, state.descent = True, new_descent(state.start)
    if parent.descent and parent.options.optimizer == options.optimizer:
        state.descent = replace(state.descent, memory=parent.descent.memory.copy(), steps=parent.descent.steps)
    state.nudging = options.learning_rate == "auto" and (
        parent.nudging or not parent.descent or design.rows < parent.rows_seen
    )
    objective, share = objective_of(design, moments, state), 1.0
    if state.nudging:
        state.rows_seen += design.rows
        objective = replace(objective, steepest_row=steepest_row(objective, start))
        heaviness = design.total_weight / design.rows / parent.row_weight
        share = nudging_share(objective, options, heaviness / (parent.rows_seen + heaviness * design.rows))
        state.options = options.but(schedule="constant") if requested.schedule in (None, "auto") else options
    else:
        state.rows_seen = max(parent.rows_seen, design.rows)
        state.descent.cuts = parent.descent.cuts if parent.descent and parent.options.schedule == "plateau" else 0
    _begin_descent(state, objective, share)
    return state


def _first_weights(objective: Objective, options: Options) -> Floats:
    if options.init == "mean":
        return objective.constant_model()
    weights, slots = objective.zeros(), objective.design.layout.weight_slots
    if options.init == "normal" and len(slots):
        size = len(slots), len(weights)
        weights[:, slots] = np.random.RandomState(options.seed).normal(scale=len(slots) ** -0.5, size=size).T
    return weights * objective.live


def _begin_descent(state: State, objective: Objective, share: float = 1.0) -> None:
    if state.options.learning_rate == "auto":
        state.options = state.options.but(learning_rate=auto_rate(objective, state.options, share))
    state.start_value = objective.at(state.start, with_gradient=False).value


def _huber_delta(objective: Objective) -> float:
    """1.345 deviations, which costs 5% of efficiency on normal errors. The deviation is that of a median fit."""
    rows = objective.design.sample(20_000)
    median = replace(objective, design=rows, moments=measure(rows), family=FAMILIES["quantile"], l1=0.0, l2=0.0)
    weights = Solver(replace(median, loss=Loss(losses.QUANTILE, 0.5)), 1e-4).run().point.weights
    typical, spread = median.median_residual(weights), math.sqrt(objective.moments.target_variance)
    # Where the fit passes through most rows, their median says nothing of the noise.
    deviation = typical / 0.6745 if typical > 1e-9 * spread and not ridge.is_wide(median) else spread
    return float(f"{1.345 * deviation or 1.0:.4g}")


def ridge_remedy(l2: float) -> str:
    return f"A ridge of l2={l2:.3g} was added. Set l2 to choose another."


def _add_ridge_if_needed(state: State, objective: Objective) -> None:
    """What can be seen before training. Other kinds of separation show on the way, and training then starts over."""
    if objective.l1:
        state.options = state.options.but(l2=0.0)
    elif ridge.is_wide(objective):
        state.options = state.options.but(l2=(l2 := ridge.best_ridge(objective)))
        state.notices.append(ridge.wide_notice(objective, ridge_remedy(l2)))
    elif columns := ridge.one_sided_columns(objective):
        state.options = state.options.but(l2=(l2 := ridge.mild_ridge(objective)))
        state.notices.append(ridge.one_sided_notice(objective, columns, ridge_remedy(l2)))
