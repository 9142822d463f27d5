"""Descent preconditioned by measured curvature, with L-BFGS memory and a line search.

On a small table that is Newton's method, run to rounding level. A large table starts from the fit of a
sample, whose curvature also serves, and so is read only a few times.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.objective.objective import Objective, Point
from gdcore.solvers.curvature import DIAGONAL, FROM_ALL_ROWS, FROM_SAMPLE, IN_BASIS, Curvature
from gdcore.solvers.lasso import Enough, working_set_step
from gdcore.solvers.state import NewtonState, Outcome
from gdcore.solvers.stopping import (
    COARSE_GAP,
    COARSE_TOLERANCE,
    FAR,
    FINEST_SMOOTHING,
    LARGE_GAP,
    LARGE_TOLERANCE,
    ROUNDING_LEVEL,
    SINGLE_PRECISION,
    is_small,
    runs_away,
    tolerance_for,
    typical_loss,
)

LENGTHS = (1.0, 0.5, 0.75, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0)


class QuasiNewton:
    def __init__(self, objective: Objective, tolerance: float | None = None) -> None:
        self.objective = objective
        self.curvature = Curvature(objective)
        complete = self.curvature.complete
        self.tolerance = tolerance_for(objective.design, complete, tolerance)
        self.gap = 0.0 if is_small(objective.design) else LARGE_GAP  # at which a kinked loss is solved
        self._sizes = np.sqrt(objective.mean_squares) + objective.zeros()
        self._memory = 10 if complete else min(20, max(4, 2**22 // objective.zeros().size))
        self._patience = 2 if complete and objective.family.newton else 10

    def start(self, weights: Floats | None = None) -> bool:
        """Begins at `weights`, or at a start of its own choice. True if that start is worth an epoch."""
        is_diagonal = self.curvature.diagonal_suffices()
        coarse = self._coarse_fit() if weights is None and not is_diagonal else None
        smoothing = coarse.smoothing if coarse else 0.0
        if weights is None:
            weights = coarse.point.weights if coarse else self.objective.constant_model()
        if self.objective.family.kinked and not coarse:
            smoothing = self.objective.at(weights, with_gradient=False).loss
        point = self.objective.smoothed(smoothing).at(weights)
        effort = DIAGONAL if is_diagonal else FROM_ALL_ROWS if self.tolerance == ROUNDING_LEVEL else FROM_SAMPLE
        self.state = NewtonState(point, anchor=weights, step=weights, effort=effort, smoothing=smoothing)
        self._measure()
        self._plan()
        return bool(coarse or self.state.outcome)

    def follow(self, before: NewtonState) -> bool:
        """Begins where a fit of the same rows under another penalty ended, with its last pass and its curvature."""
        if before.smoothing:
            return self.start(before.point.weights)
        point = replace(before.point, value=before.point.loss + self.objective.penalty.value(before.point.weights))
        effort = int(np.clip(before.effort, FROM_SAMPLE, FROM_ALL_ROWS))
        self.state = NewtonState(point, before.anchor, point.weights, steps_since_anchor=before.steps_since_anchor)
        self._preconditioner, self.state.effort = self.curvature.at(before.anchor, 0.0, effort)
        self._plan()
        return bool(self.state.outcome)

    def resume(self, state: NewtonState) -> None:
        self.state = state
        self._preconditioner, _ = self.curvature.at(state.anchor, state.smoothing, state.effort)

    def advance(self) -> Point:
        state = self.state
        if point := self._line_search():
            self._remember(point)
        elif state.pairs or state.steps_since_anchor or state.effort <= FROM_SAMPLE:
            state.effort = max(state.effort, FROM_ALL_ROWS)
            state.pairs = []
            self._measure()
        else:
            state.idle = self._patience
        self._plan()
        return state.point

    def run(self, weights: Floats | None = None, steps: int = 200, until: Callable[[], bool] = bool) -> NewtonState:
        self.start(weights)
        for _ in range(steps):
            if self.state.outcome or until():
                break
            self.advance()
        return self.state

    def mark_redundancy(self, sizes: Floats) -> Floats:
        """Sets for each slot how far it takes part in collinear directions."""
        if self.state.effort == IN_BASIS and self.curvature.dense:
            sizes[self.curvature.dense.slots] = self.curvature.basis.redundancy
        return sizes

    def _coarse_fit(self) -> NewtonState | None:
        one_step_suffices = self.curvature.constant and self.tolerance == ROUNDING_LEVEL
        if one_step_suffices or not self.curvature.all_dense or not self.curvature.sample:
            return None
        (solver := QuasiNewton(self.curvature.sample, COARSE_TOLERANCE)).gap = COARSE_GAP
        coarse = solver.run(steps=60)
        return coarse if coarse.outcome == "converged" else None

    def _gradient(self, point: Point) -> Floats:
        return self.objective.penalty.added_to(point.gradient, point.weights)

    def _rounding(self) -> tuple[float, float]:
        """How much rounding blurs a score, and how much it blurs the objective."""
        point = self.state.point
        score = 2e-16 * float(np.vdot(abs(point.weights), self._sizes))
        loss = self.objective.loss
        return score, 1e-14 * point.value + loss.family.blur(score, point.value, loss.constant)

    @property
    def _knows_the_loss(self) -> bool:
        """As the quadratic that it is."""
        curvature, effort = self.curvature, self.state.effort
        is_near = effort == FROM_SAMPLE and not curvature.sample and self.tolerance >= SINGLE_PRECISION
        return curvature.constant and curvature.complete and (effort == FROM_ALL_ROWS or is_near)

    def _foreseen(self, step: Floats) -> Point | None:
        """What a pass would give, unless the last digits are wanted or too many have cancelled."""
        here, objective = self.state.point, self.objective
        if not (self._knows_the_loss and self.curvature.latest and self.tolerance > ROUNDING_LEVEL):
            return None
        change, weights = self.curvature.latest.times(step), here.weights + step
        loss = here.loss + float(np.vdot(step, here.gradient + change / 2))
        if loss < 1e-3 * max(here.loss, objective.moments.target_variance):
            return None
        errors = 2 * loss * objective.design.total_weight
        return Point(weights, loss, errors, loss + objective.penalty.value(weights), here.gradient + change)

    def _first_length(self) -> float:
        """Without a coarse fit the start is far off, and a few rows tell how far. That saves two passes."""
        state = self.state
        if state.effort != DIAGONAL or state.steps:
            return 1.0
        few = replace(self.objective, design=self.curvature.few_rows)
        return min(LENGTHS, key=lambda length: few.at(state.point.weights + length * state.step, False).value)

    def _line_search(self) -> Point | None:
        """The full step if it lowers the objective, else ever shorter ones, placed by a parabola."""
        state, length = self.state, self._first_length()
        objective = self.objective.smoothed(state.smoothing) if state.smoothing else self.objective
        here, slope, blur = state.point, -2 * state.decrement, self._rounding()[1]
        for _ in range(60):
            there = self._foreseen(length * state.step) or objective.at(here.weights + length * state.step)
            rise = there.value - here.value
            if rise <= 1e-4 * length * slope + blur:
                return there
            shorter = -slope * length / (2 * (rise - slope * length)) if math.isfinite(rise) else 0
            length *= min(max(shorter, 0.1), 0.5)
            if -slope * length < blur:
                break
        return None

    def _remember(self, point: Point) -> None:
        state = self.state
        step, change = (
            point.weights - state.point.weights,
            self._gradient(point) - self._gradient(state.point),
        )
        if np.vdot(step, change) > 1e-10 * state.decrement and not self._knows_the_loss:
            state.pairs = [*state.pairs[1 - self._memory :], (step, change)]
        state.idle = 0 if state.point.value - point.value > self._rounding()[1] else state.idle + 1
        state.point = point
        state.steps += 1
        state.steps_since_anchor += 1
        if state.effort <= FROM_SAMPLE and state.steps > 12 + self.curvature.cost(state.effort + 1):
            state.effort += 1
            self._measure()
        elif self._curvature_is_stale():
            self._measure()

    def _curvature_is_stale(self) -> bool:
        """Measure again once the steps since the last time have cost as much, if there is anything to gain."""
        state, curvature = self.state, self.curvature
        if (
            curvature.constant
            or state.effort == DIAGONAL
            or curvature.cost(state.effort) > 2 * state.steps_since_anchor
        ):
            return False
        promise = state.decrement / state.point.value if state.point.value else 0.0
        if not curvature.all_dense or (state.effort > FROM_SAMPLE and not curvature.joint):
            return promise > 1e-3 or state.steps_since_anchor >= 20
        if state.effort == FROM_SAMPLE:
            return promise > 0.05
        return promise > 1e-12 and (state.slow or promise > (1e-5 if self.tolerance == ROUNDING_LEVEL else 1e-3))

    def _measure(self) -> None:
        state = self.state
        state.anchor, state.steps_since_anchor = state.point.weights, 0
        self._preconditioner, state.effort = self.curvature.at(state.anchor, state.smoothing, state.effort)
        if self.curvature.complete and self.objective.family.newton:
            state.pairs = []

    def _plan(self) -> None:
        """Chooses the next step, and sees whether it is worth taking."""
        state, weights, gradient = self.state, self.state.point.weights, self._gradient(self.state.point)
        if self.objective.penalty.has_l1:
            enough = Enough(self.tolerance * state.point.value, self.curvature.factor)
            step = None if self.curvature.dense else working_set_step(self.objective, gradient, weights, enough)
            state.step = (
                self._preconditioner.step_with_l1(gradient, state.pairs, weights, enough) if step is None else step
            )
            gain = float(((abs(weights) - abs(weights + state.step)) @ self.objective.penalty.l1).sum())
        else:
            state.step, gain = self._preconditioner.step(gradient, state.pairs), 0.0
        if len(weights) > 1:  # nothing would undo a shift of all classes' biases
            state.step[:, self.objective.design.layout.bias] -= state.step[:, self.objective.design.layout.bias].mean()
        decrement = max((gain - float(np.vdot(gradient, state.step))) / 2, 0.0)
        state.slow, state.decrement = decrement > state.decrement / 20, decrement
        if decrement < state.least_decrement / 4:
            state.least_decrement, state.idle = decrement, 0
        state.outcome = self._judge_smoothed() if self.objective.family.kinked else self._judge()

    def _judge(self) -> Outcome | None:
        state, objective = self.state, self.objective
        value, (score_blur, value_blur) = state.point.value, self._rounding()
        if objective.family.separable and not objective.penalty:
            if objective.family.link.classifies and not state.point.errors:
                return "separable"
            is_near = state.decrement <= max(min(self.tolerance, LARGE_TOLERANCE), 1e-10) * value
            if is_near and runs_away(objective, state.point.weights, state.step):
                is_flat = state.decrement <= 1e-11 * value or state.idle >= self._patience
                return self._judge_far_on() if is_flat else None
        if state.decrement <= self.tolerance * value + score_blur * score_blur / 900:
            return "converged"
        if (
            state.decrement <= 1e-16 * value
            and state.effort == FROM_ALL_ROWS
            and self.curvature.complete
            and objective.family.newton
        ):
            # This last step mends the last digits of the weights, and none of the loss, so it needs no pass.
            state.point.weights = state.point.weights + state.step
            return "converged"
        if state.idle >= self._patience:
            return "converged" if state.decrement <= LARGE_TOLERANCE * value + 100 * value_blur else "stalled"
        return None

    def _judge_far_on(self) -> Outcome | None:
        """One far outlier makes a plateau too. Beyond it that row no longer counts, and the others show their slope."""
        state, there = self.state, self.objective.at(self.state.point.weights + FAR * self.state.step)
        if not there.value <= state.point.value * (1 + 1e-6):
            return "separable"
        step = self.curvature.at(there.weights, 0.0, FROM_ALL_ROWS)[0].step(there.gradient, [])
        if not self.objective.at(there.weights + step / 2, with_gradient=False).value < state.point.value * (1 - 1e-7):
            return "separable"
        state.point, state.pairs, state.idle, state.least_decrement = there, [], 0, math.inf
        self._measure()
        self._plan()
        return state.outcome

    def _judge_smoothed(self) -> Outcome | None:
        """A kinked loss is solved ever more sharply, each time from the last solution."""
        state, point = self.state, self.state.point
        score_blur, value_blur = self._rounding()
        if self.objective.family.link.classifies and point.loss <= score_blur * 1e4 and not self.objective.penalty:
            return "separable"
        if point.value <= value_blur:
            return "converged"
        if state.decrement > 1e-3 * state.smoothing and state.idle < self._patience:
            return None
        typical = typical_loss(self.objective, point)
        if state.smoothing <= max(max(FINEST_SMOOTHING, 10 * self.tolerance) * typical, score_blur):
            return "converged"
        # What the smoothing adds to the loss bounds the duality gap. Among many rows, few are near enough to the kink.
        gap = point.value - self.objective.penalty.value(point.weights) - point.loss + state.decrement
        if gap < self.gap * typical:
            return "converged"
        state.smoothing /= 5
        state.point = self.objective.smoothed(state.smoothing).at(point.weights)
        state.pairs, state.idle, state.least_decrement = [], 0, math.inf
        self._measure()
        self._plan()
        return state.outcome
