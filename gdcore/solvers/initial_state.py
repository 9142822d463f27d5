"""The state before the first epoch: scaling, first weights, and every `auto` that depends on the data."""

import math
from dataclasses import replace

import numpy as np

from gdcore.errors import TrainingError
from gdcore.kernels.types import Floats
from gdcore.matrix.design import Design
from gdcore.matrix.moments import Moments
from gdcore.matrix.scaling import as_trained, standardized, unscaled
from gdcore.objective.objective import Objective
from gdcore.objective.quadratic import Quadratic
from gdcore.option_checks import with_defaults
from gdcore.options import TEXTBOOK, Options, StartingWeights
from gdcore.solvers import ridge
from gdcore.solvers.constants import fitted_constant
from gdcore.solvers.rates import MOST_INHERITED_CUTS, auto_rate, distance_to_go, incremental_share, steepest_row
from gdcore.solvers.state import State
from gdcore.solvers.textbook import new_textbook_state
from gdcore.solvers.warm_start import faded_l2


def first_state(
    design: Design, moments: Moments, requested: Options, start: Floats | None = None, chosen_l2: float | None = None
) -> tuple[State, Objective]:
    """`start` are given weights, in the columns' units. `chosen_l2` is what held-out rows chose for `l2=auto`."""
    options, layout = with_defaults(requested), design.layout
    # Only textbook descent depends on the columns' units. The others always work in standard ones.
    if options.method in TEXTBOOK and not options.standardize:
        scaling = unscaled(layout, options.fit_bias)
    else:
        scaling = standardized(layout, moments, options.fit_bias, robust=options.method not in TEXTBOOK)
    if not scaling.scale.any():
        raise TrainingError(
            "no_features", "There is no bias, and every column is 0 throughout, so nothing can be learnt."
        )
    rows_seen = design.rows, design.total_weight / design.rows
    state = State(requested, options, *scaling, moments.mean, np.empty(0), *rows_seen)
    if options.l1 or options.l2 not in (0, "auto"):
        state.train_all_levels(layout)
    objective = state.objective(design, moments)
    state.start = _first_weights(objective, options) if start is None else as_trained(start, state.scaling, layout.bias)
    if isinstance(options.init, StartingWeights) and not math.isfinite(objective.at(state.start, False).value):
        raise TrainingError("invalid_option", "The loss at the weights of init is too large to compute.")
    family = objective.family
    if family.option and family.fits_constant and not objective.loss.constant:
        state.options = options = options.but(**{family.option: fitted_constant(objective)})
        objective = state.objective(design, moments)
    if options.l2 == "auto":
        _add_ridge_if_needed(state, objective, chosen_l2)
    if state.options is not options:
        objective = state.objective(design, moments)
    if options.method in TEXTBOOK:
        state.textbook = new_textbook_state(state.start)
        state.textbook.distance = distance_to_go(objective, state.start)
        _begin_descent(state, objective)
    return state, objective


def continued_state(design: Design, moments: Moments, requested: Options, parent: State) -> tuple[State, Objective]:
    """A warm start. A rate left to `auto` is small, unless the new rows are as many as all before."""
    assert parent.last
    options = with_defaults(requested)
    start = design.layout.with_unseen(parent.last.weights, parent.means, parent.scale)
    encoding = parent.centre, parent.scale, parent.means
    state = State(requested, options, *encoding, start, parent.rows_seen, parent.row_weight, parent.epoch, warm=True)
    state.all_levels, state.constant = parent.all_levels, parent.constant
    state.errors, state.outcomes = parent.errors, parent.outcomes
    state.chose_l2 = parent.chose_l2 and options.l2 == faded_l2(parent, design.rows)
    if options.method == "auto":
        state.earlier, state.rows_seen = _with_level_priors(parent, design, options), parent.rows_seen + design.rows
        state.row_weight = (parent.rows_seen * parent.row_weight + design.total_weight) / state.rows_seen
        state.means = _pooled_means(parent, design, moments)
        return state, state.objective(design, moments)
    state.textbook, before = new_textbook_state(state.start), parent.textbook
    if before and parent.options.optimizer == options.optimizer:
        state.textbook = replace(state.textbook, memory=before.memory.copy(), steps=before.steps)
    state.incremental = options.learning_rate == "auto" and (
        parent.incremental or not before or design.rows < parent.rows_seen
    )
    objective, share, met = state.objective(design, moments), 1.0, 0.0
    kept = before.distance if before and not state.incremental and _at_one_rate(parent.options, options) else 0.0
    state.textbook.distance = distance = kept or distance_to_go(objective, start, warm=True)
    if state.incremental:
        state.rows_seen += design.rows
        met, heaviness = steepest_row(objective, start), design.total_weight / design.rows / parent.row_weight
        influence = heaviness / (parent.rows_seen + heaviness * design.rows)
        share = incremental_share(objective, options, distance, influence, met)
        state.options = options.but(schedule="constant") if requested.schedule in (None, "auto") else options
    else:
        state.rows_seen = max(parent.rows_seen, design.rows)
        cuts = before.cuts if before and parent.options.schedule in ("plateau", "settle") else 0
        state.textbook.cuts = min(cuts, MOST_INHERITED_CUTS)
    _begin_descent(state, objective, share, met)
    return state, objective


def _pooled_means(parent: State, design: Design, moments: Moments) -> Floats:
    """An empty cell that counts as an unseen level has no share of its own."""
    before, layout = parent.rows_seen * parent.row_weight, design.layout
    means = (before * parent.means + design.total_weight * moments.mean) / (before + design.total_weight)
    for slots in layout.levels.values():
        means[slots], means[slots.stop] = means[slots] / means[slots].sum(), 0
    return means


def _with_level_priors(parent: State, design: Design, options: Options) -> Quadratic:
    """A new or one-sided level could run off, so it is held as firmly as by one row."""
    assert parent.learnt
    layout, hessian = design.layout, parent.learnt.hessian
    least = (1.0 if options.loss.family.separable else 1e-9 * hessian.heights[0, layout.bias]) / parent.rows_seen
    is_level = (parent.scale != 0) & ~layout.is_number & (np.arange(layout.width) != layout.bias)
    is_weak = (parent.means == 0) | (False if parent.bounds is None else parent.bounds > 0)
    return replace(parent.learnt, hessian=hessian.with_added(least * (is_level & is_weak) * (not parent.all_levels)))


def _at_one_rate(before: Options, now: Options) -> bool:
    """Whether two runs are parts of one, whose automatic rate must then stay as it was."""
    names = "method", "optimizer", "batch_size", "schedule"
    return now.schedule == "constant" and all(getattr(before, name) == getattr(now, name) for name in names)


def _first_weights(objective: Objective, options: Options) -> Floats:
    if options.init == "mean":
        return objective.constant_model()
    weights = objective.zeros()
    if options.init == "normal" and len(slots := objective.design.layout.weight_slots):
        size = len(slots), len(weights)
        weights[:, slots] = np.random.RandomState(options.seed).normal(scale=len(slots) ** -0.5, size=size).T
    return weights * objective.live


def _begin_descent(state: State, objective: Objective, share: float = 1.0, met: float = 0.0) -> None:
    assert state.textbook
    if state.options.learning_rate == "auto":
        rate = auto_rate(objective, state.options, state.textbook.distance, share, met)
        state.options = state.options.but(learning_rate=rate)
    state.start_value = objective.at(state.start, with_gradient=False).value


def _add_ridge_if_needed(state: State, objective: Objective, chosen_l2: float | None) -> None:
    """What can be seen before training. Separation shows only on the way."""
    layout = objective.design.layout
    if objective.penalty.has_l1 or (layout.priors and not chosen_l2):
        state.options = state.options.but(l2=0.0)
    elif not layout.priors and ridge.is_wide(objective):
        state.add_ridge(l2 := chosen_l2 or ridge.unit(objective) / ridge.different_rows(objective), layout)
        state.notices.append(ridge.wide_notice(objective, ridge.remedy(l2)))
    elif chosen_l2:
        state.add_ridge(chosen_l2, layout)
