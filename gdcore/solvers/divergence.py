"""Whether textbook descent runs away."""

import math
from typing import NoReturn

from gdcore.errors import Diverged
from gdcore.objective.objective import Objective, Point
from gdcore.solvers.rates import auto_rate, distance_to_go
from gdcore.solvers.state import State

FAR_ABOVE = 3  # times the loss at the start
NOISE = 0.01  # a rise of the loss that the luck of an epoch's order explains


def watch(objective: Objective, state: State, point: Point) -> None:
    """Looks at an epoch of textbook descent before it is recorded."""
    if not (math.isfinite(point.value) and math.isfinite(point.errors)):
        _diverge(objective, state, f"The loss became too large to compute in epoch {state.epoch}.")
    if state.first_rise is not None:
        return
    options, previous = state.options, state.last.value if state.last else state.start_value
    if state.requested.learning_rate in (None, "auto"):  # its schedule deals with the noise
        ceiling = state.start_value * (1 + NOISE)
    elif options.method == "batch" and options.optimizer == "plain" and not objective.family.kinked:
        ceiling = previous * (1 + 1e-9) + 1e-20 * state.start_value
    else:
        ceiling = previous * (1 + NOISE) + 1e-9 * state.start_value
    if point.value > ceiling:
        state.first_rise = state.epoch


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
    if objective.family.starts_at_mean and options.init != "mean" and not state.warm:
        share = min(1.0, 1 / objective.moments.target_mean)
    rate = auto_rate(objective, options, distance_to_go(objective, state.start, state.warm), share)
    used = options.learning_rate
    return rate if not isinstance(used, float) or rate < used else float(f"{used / 10:.2g}")
