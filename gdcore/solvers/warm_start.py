"""What a warm start takes over from its model: the options, the state, and the curvature of the earlier rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from gdcore.errors import TrainingError
from gdcore.formulas.syntax import parse
from gdcore.matrix.layout import Indices, Layout
from gdcore.objective.objective import Objective
from gdcore.objective.quadratic import Hessian, Quadratic
from gdcore.options import TEXTBOOK, Options
from gdcore.solvers.state import State

FEW_ROWS = 0.1  # of those that a model has learnt from
# What a warm start takes over: what the weights mean, which it cannot change, and how they were trained.
_FIXED = ("formula", "family", "proportions", "standardize", "fit_bias", "positive_class", "init")
_OBJECTIVE = ("l1", "l2", "huber_delta", "quantile", "theta", "tweedie_power", "class_weight", "seed", "threshold")


def continued_options(options: Options, parent: State, rows: int) -> Options:
    """The options of a warm start on so many rows."""
    given, used = options.given(), parent.options
    if options.formula and options.scale == used.scale and parse(options.formula).right is None:
        given["formula"] = "auto"
    for name in _FIXED:
        if str(given.get(name, "auto")) not in ("auto", str(getattr(used, name))):
            raise TrainingError("conflicting_options", f"A warm start keeps the model's {name}. Leave {name} out.")
    if options.search or options.l1 == "auto":
        raise TrainingError(
            "conflicting_options", "A warm start goes on from the model, so it takes no search, nor l1=auto."
        )
    inherited = {name: getattr(used, name) for name in _OBJECTIVE}
    if parent.chose_l2:
        inherited["l2"] = faded_l2(parent, rows)
    if parent.learnt and options.implied_method == "auto":
        inherited["method"] = "auto"
    elif given.get("method", "batch") in TEXTBOOK:
        inherited |= _descent_to_inherit(options, parent, rows)
    else:
        message = f"This warm start cannot use the method {options.method}, which would forget the earlier rows."
        raise TrainingError("conflicting_options", f"{message} Leave method out, or train on all the rows.")
    given = {name: value for name, value in given.items() if (name, value) != ("l2", "auto")}
    return Options(**inherited | given | {name: getattr(used, name) for name in _FIXED})


def faded_l2(parent: State, rows: int) -> float:
    """An automatic ridge makes up for too few rows, so it is worth the same however many more come."""
    return float(parent.options.l2) * parent.rows_seen / (parent.rows_seen + rows)


def _descent_to_inherit(options: Options, parent: State, rows: int) -> dict[str, object]:
    method, requested = parent.options.method, parent.requested
    if method not in TEXTBOOK:
        return {"method": options.implied_method if options.batch_size else "stochastic", "epochs": 1}
    if "method" in options.model_fields_set or options.batch_size or (options.order and method == "batch"):
        method = options.implied_method
    # Many epochs on a few rows, or a step meant for the mean of many, would replace what was learnt.
    few = rows < FEW_ROWS * parent.rows_seen
    a_step = {"batch": parent.rows_seen, "minibatch": parent.options.batch_size or 32}.get(method, 1)
    names = ["optimizer", "schedule", "tolerance"] + ["learning_rate"] * (not few or rows >= a_step)
    names += ["order"] * (method != "batch") + ["batch_size"] * (method == "minibatch")
    names += ["momentum"] * (options.optimizer in (None, "momentum", "nesterov"))
    names += ["validation_fraction", "patience"] * (not few and requested.validation_fraction is not None)
    epochs = 1 if few or requested.epochs == "auto" else requested.epochs
    return {name: getattr(requested, name) for name in names} | {"method": method, "epochs": epochs}


def remembered(objective: Objective, state: State, hessian: Hessian) -> Quadratic:
    """The rows of a finished run, with those before it, as its next warm start needs them."""
    assert state.last
    weights, penalty, odds = state.last.weights, objective.penalty, objective.penalty.odds
    loss = state.last.value - penalty.value(weights) + (odds * penalty.earlier.value(weights) if penalty.earlier else 0)
    if penalty.earlier:
        hessian = hessian.plus(penalty.earlier.hessian, odds)
    gradient = -penalty.times(weights)  # at the optimum, which a kink or a bound would only blur
    if (penalty.has_l1 or state.stop_reason != "converged") and not objective.family.kinked:
        gradient = penalty.added_to(objective.at(weights).gradient, weights) + gradient
    share = 1 / (1 + odds)
    return Quadratic(
        objective.design.total_weight / share, weights, loss * share, gradient * share, hessian.scaled(share)
    )


def with_new_slots(parent: State, layout: Layout, origins: Indices, is_new: Any) -> State:
    """`origins` holds the earlier slot of each. A new level starts from the weight of the unseen, and has no rows."""
    assert parent.last
    assert parent.learnt
    learnt, kept = parent.learnt, ~is_new
    weights = layout.with_unseen(
        parent.last.weights[:, origins] * kept, parent.means[origins] * kept, parent.scale[origins]
    )
    for slots in layout.levels.values():
        weights[:, slots] += weights[:, slots.stop, None] * is_new[slots]
    places = np.empty(len(parent.means), np.intp)
    places[origins[kept]] = np.flatnonzero(kept)
    hessian = Hessian(places[learnt.hessian.slots], learnt.hessian.matrices, learnt.hessian.diagonal[:, origins] * kept)
    return replace(
        parent,
        centre=parent.centre[origins],
        scale=parent.scale[origins] + is_new,
        means=parent.means[origins] * kept,
        bounds=None if parent.bounds is None else parent.bounds[origins],
        last=replace(parent.last, weights=weights),
        learnt=replace(learnt, centre=weights, gradient=learnt.gradient[:, origins] * kept, hessian=hessian),
    )
