"""An honest word on how training went, as notices."""

import math
import time

import numpy as np

from gdcore.errors import Notice, listed
from gdcore.inference.leaks import exact_fit_notice
from gdcore.kernels.types import Floats
from gdcore.objective.objective import Objective
from gdcore.solvers import ridge, separation
from gdcore.solvers.newton import QuasiNewton
from gdcore.solvers.solver import Solver
from gdcore.solvers.state import NewtonState, State

WELL_SHORT = 0.01  # of the optimal loss
WIDE = 10_000  # weights
WITHOUT_RIDGE = "With l2 left unset, the method auto bounds them."


def diagnose(solver: Solver) -> None:
    """Adds to the notices of a finished run."""
    if solver.state.textbook:
        _diagnose_descent(solver.objective, solver.state)
    else:
        _diagnose_solution(solver.objective, solver.state)


def _diagnose_descent(objective: Objective, state: State) -> None:
    """Compares the result with the optimum, which the method `auto` finds from there in a few passes."""
    assert state.last
    _note_scaling(objective, state)
    if state.first_rise is not None:
        message = f"The loss rose in epoch {state.first_rise}. A smaller learning_rate descends more steadily."
        state.notices.append(Notice(code="loss_increasing", message=message))
    if state.warm:  # it is meant to stay near the old weights
        return
    deadline = time.monotonic() + 0.3 if state.stop_reason == "time_limit" else math.inf
    solver = QuasiNewton(objective, tolerance=WELL_SHORT / 10)
    end = state.last.value

    def has_seen_enough() -> bool:
        """With much of the curvature left out, the last digits would take longer than the run did."""
        is_clear = solver.state.steps >= 3 and solver.state.point.value < (1 - 5 * WELL_SHORT) * end
        return (is_clear and objective.design.layout.width > WIDE) or time.monotonic() > deadline

    newton = solver.run(state.last.weights, steps=40, until=has_seen_enough)
    if newton.outcome == "separable":
        state.notices += _runaway_notices(objective, newton)
    reached = objective.at(newton.point.weights, with_gradient=False) if newton.smoothing else newton.point
    optimum = (
        0.0 if newton.outcome == "separable" and not reached.errors else max(reached.value - newton.decrement, 0.0)
    )
    if state.stop_reason == "tolerance" and not state.options.tolerance and state.last.value <= optimum * (1 + 1e-6):
        state.stop_reason = "converged"
    _note_gap(objective, state, optimum, is_rough=newton.outcome is None)
    _note_features(objective, state, solver.mark_redundancy(objective.zeros()[0]))


def _diagnose_solution(objective: Objective, state: State) -> None:
    assert state.last
    newton = state.newton
    if newton and newton.outcome == "separable":
        state.notices += _runaway_notices(objective, newton)
    elif newton and newton.outcome != "converged":
        optimum = max(newton.point.value - newton.decrement, 0.0)
        _note_gap(objective, state, optimum, 0.0 if newton.outcome else WELL_SHORT)
    if not state.warm:
        _note_features(objective, state, state.redundancy)


def _runaway_notices(objective: Objective, newton: NewtonState) -> list[Notice]:
    return separation.runaway_notices(objective, newton.step, newton.point.weights, newton.point.errors, WITHOUT_RIDGE)


def _note_scaling(objective: Objective, state: State) -> None:
    """A student who gives a rate expects the steps of a textbook, which does not scale its columns."""
    requested, (centre, scale) = state.requested, objective.scaling
    if requested.learning_rate in (None, "auto") or "standardize" in requested.model_fields_set or state.warm:
        return
    # Columns that are about standard already take about the same steps.
    if (objective.live & ((abs(centre * scale) > 0.2) | (scale > 1.2) | (scale < 1 / 1.2))).any():
        message = (
            f"The steps of learning_rate={requested.learning_rate:g} were taken on columns scaled to mean 0 and "
            "variance 1. To follow a textbook's or your own calculation step by step, set standardize=false."
        )
        state.notices.append(Notice(code="standardized", message=message))


def _note_gap(
    objective: Objective, state: State, optimum: float, margin: float = WELL_SHORT, is_rough: bool = False
) -> None:
    assert state.last
    gap, options = state.last.value - optimum, state.options
    if gap <= margin * optimum or state.stop_reason == "early_stopping":
        return
    if margin and gap <= 1e-6 * objective.at(objective.constant_model(), with_gradient=False).value:
        return
    what = "loss with its penalty" if objective.penalty else "loss"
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
    message += " That is estimated from a few steps, and the gap may be larger." * is_rough
    state.notices.append(Notice(code="not_converged", message=f"{message} {advice}"))


def _note_features(objective: Objective, state: State, redundancy: Floats | None) -> None:
    assert state.last
    layout = objective.design.layout
    if not objective.penalty and ridge.is_wide(objective):
        state.notices.append(ridge.wide_notice(objective, WITHOUT_RIDGE))
        return
    if redundancy is not None and redundancy.any():
        columns = layout.names_by_size(redundancy, 1e-4)
        message = (
            f"{listed(columns)} are collinear: some follow from the others, so they share their effect. "
            "Predictions are not affected, but their weights mean nothing one by one."
        )
        state.notices.append(Notice(code="collinear", message=message))
    r2 = state.last.metrics.get("r2")
    if r2 is not None and r2 > 1 - 1e-12:
        columns = layout.names_by_size(abs(state.last.weights[0]) * np.sqrt(objective.mean_squares), 1e-6)
        state.notices.append(exact_fit_notice(columns))
