"""An honest word on how training went."""

import math
import time
from typing import NoReturn

import numpy as np

from gdcore import ridge
from gdcore.errors import Diverged, Notice, listed
from gdcore.kernels.types import Floats
from gdcore.methods.auto import Solver
from gdcore.methods.rates import auto_rate
from gdcore.objective import Objective
from gdcore.state import Mark, State

FAR_ABOVE = 3  # times the loss at the start
WELL_SHORT = 0.01  # of the optimal loss
NOISE = 0.01  # a rise of the loss that the luck of an epoch's order explains
WITHOUT_RIDGE = "With l2 left unset, the method auto adds a ridge."


def watch(objective: Objective, state: State, mark: Mark) -> None:
    """Looks at an epoch of textbook descent before it is recorded."""
    if not (math.isfinite(mark.value) and math.isfinite(mark.metrics.get("rmse") or 0.0)):
        _diverge(objective, state, f"The loss became too large to compute in epoch {mark.epoch}.")
    if state.first_rise is not None:
        return
    options, previous = state.options, state.last.value if state.last else state.start_value
    if state.requested.learning_rate in (None, "auto"):  # its schedule deals with the noise
        ceiling = state.start_value * (1 + NOISE)
    elif options.method == "batch" and options.optimizer == "plain" and not objective.family.kinked:
        ceiling = previous * (1 + 1e-9) + 1e-20 * state.start_value
    else:
        ceiling = previous * (1 + NOISE) + 1e-9 * state.start_value
    if mark.value > ceiling:
        state.first_rise = mark.epoch


def check_end(objective: Objective, state: State) -> None:
    """Refuses weights that are far worse than those at the start, and than none at all."""
    assert state.last
    start, end = state.start_value, state.last.value
    if end > FAR_ABOVE * start and end > FAR_ABOVE * objective.at(objective.zeros(), with_gradient=False).value:
        _diverge(objective, state, f"The loss rose from {start:.3g} to {end:.3g}.")


def _diverge(objective: Objective, state: State, symptom: str) -> NoReturn:
    used, rate = state.options.learning_rate, _working_rate(objective, state)
    hint = "" if state.options.standardize else " With standardize=true, larger rates work."
    raise Diverged(f"Training diverged at learning_rate={used:g}. {symptom} Use learning_rate={rate:g}.{hint}", rate)


def _working_rate(objective: Objective, state: State) -> float:
    options, share = state.options, 1.0
    if options.family == "gamma" and options.init != "mean" and not state.warm:
        share = min(1.0, 1 / objective.moments.target_mean)
    rate = auto_rate(objective, options, share)
    used = options.learning_rate
    return rate if not isinstance(used, float) or rate < used else float(f"{used / 10:.2g}")


def judge_descent(objective: Objective, state: State) -> None:
    """Compares the result with the optimum, which the method `auto` finds from there in a few passes."""
    assert state.last
    check_end(objective, state)
    if state.first_rise is not None:
        message = f"The loss rose in epoch {state.first_rise}. A smaller learning_rate descends more steadily."
        state.notices.append(Notice("loss_increasing", message))
    if state.warm:  # it is meant to stay near the old weights
        return
    deadline = time.monotonic() + 0.3 if state.stop_reason == "time_limit" else math.inf
    solver = Solver(objective, tolerance=WELL_SHORT / 10)
    approach = solver.run(state.last.weights, steps=40, until=lambda: time.monotonic() > deadline)
    if approach.outcome == "separable":
        state.notices.append(ridge.separable_notice(objective, approach, WITHOUT_RIDGE))
    reached = objective.at(approach.point.weights, with_gradient=False) if approach.smoothing else approach.point
    optimum = (
        0.0 if approach.outcome == "separable" and not reached.errors else max(reached.value - approach.decrement, 0.0)
    )
    if state.stop_reason == "tolerance" and not state.options.tolerance and state.last.value <= optimum * (1 + 1e-6):
        state.stop_reason = "converged"
    _note_gap(objective, state, optimum)
    _note_features(objective, state, solver.redundancy)


def judge_solution(objective: Objective, state: State, redundancy: Floats) -> None:
    assert state.last
    approach = state.approach
    if approach and approach.outcome == "separable":
        columns = ridge.one_sided_columns(objective)
        state.notices.append(
            ridge.one_sided_notice(objective, columns, WITHOUT_RIDGE)
            if columns
            else ridge.separable_notice(objective, approach, WITHOUT_RIDGE)
        )
    elif approach and approach.outcome != "converged":
        optimum = max(approach.point.value - approach.decrement, 0.0)
        _note_gap(objective, state, optimum, 0.0 if approach.outcome else WELL_SHORT)
    _note_features(objective, state, redundancy)


def _note_gap(objective: Objective, state: State, optimum: float, margin: float = WELL_SHORT) -> None:
    assert state.last
    gap, options = state.last.value - optimum, state.options
    if gap <= margin * optimum or state.stop_reason == "early_stopping":
        return
    if margin and gap <= 1e-6 * objective.at(objective.constant_model(), with_gradient=False).value:
        return
    what = "loss with its penalty" if objective.penalized else "loss"
    share = f" ({gap / optimum:.1%})" if gap < 10 * optimum else ""
    advice = {
        "time_limit": "Allow more time",
        "epochs": "Run more epochs",
        "tolerance": "Set a smaller tolerance" if options.tolerance else "Try another learning_rate or schedule",
    }.get(str(state.stop_reason), "")
    if options.method == "auto":
        advice = "Adding l2 may help." if margin == 0 else f"{advice}."
    else:
        advice += ", or use method=auto."
    message = f"The {what} ended at {state.last.value:.4g}, about {gap:.2g}{share} above the optimum of {optimum:.4g}."
    state.notices.append(Notice("not_converged", f"{message} {advice}"))


def _note_features(objective: Objective, state: State, redundancy: Floats) -> None:
    assert state.last
    layout = objective.design.layout
    if not objective.penalized and ridge.is_wide(objective):
        state.notices.append(ridge.wide_notice(objective, WITHOUT_RIDGE))
        return
    if redundancy.any():
        columns = layout.names_by_size(redundancy, 1e-4)
        message = (
            f"{listed(columns)} are collinear: some follow from the others, so they share their effect. "
            "Predictions are not affected, but their weights mean nothing one by one."
        )
        state.notices.append(Notice("collinear", message))
    r2 = state.last.metrics.get("r2")
    if r2 is not None and r2 > 1 - 1e-12:
        columns = layout.names_by_size(abs(state.last.weights[0]) * np.sqrt(objective.mean_squares), 1e-6)
        message = (
            f"The target follows exactly from {listed(columns)}. If these will not be known at the time of "
            "prediction, exclude them."
        )
        state.notices.append(Notice("exact_fit", message, columns[0] if len(columns) == 1 else None))
