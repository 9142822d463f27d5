"""The method `auto`: quasi-Newton steps to the optimum, and a bound on whatever turns out to lie at infinity."""

from gdcore.kernels.types import Floats
from gdcore.objective.objective import Objective, Point
from gdcore.objective.quadratic import Hessian
from gdcore.solvers import ridge, separation
from gdcore.solvers.curvature import FROM_SAMPLE, Curvature
from gdcore.solvers.newton import QuasiNewton
from gdcore.solvers.solver import Solver
from gdcore.solvers.state import NewtonState, State
from gdcore.solvers.stopping import FAR

_BOUNDED = "Only such weights were bounded, and the others are those of the plain fit."


class AutoSolver(Solver):
    def __init__(
        self, objective: Objective, state: State, tolerance: float | None = None, after: NewtonState | None = None
    ) -> None:
        """`after` is the end of a fit of the same rows under another penalty."""
        super().__init__(objective, state)
        self._tolerance, self._after = tolerance, after
        self._newton: QuasiNewton | None = None
        self._one_sided = separation.one_sided_levels(objective) if state.options.l2 == "auto" else None

    @property
    def needs_ridge(self) -> bool:
        newton = self.state.newton
        return self.state.options.l2 == "auto" and newton is not None and newton.outcome == "separable"

    def step(self, _out_of_time: bool) -> Point:
        if self.needs_ridge:
            self.add_ridge(ridge.mild_ridge(self.objective))
        point = self._advance()
        assert self._newton
        self._newton.mark_redundancy(self.redundancy)
        if self._newton.state.outcome and self.state.options.l2 == "auto":
            point = self._bounded(point)
        if (outcome := self._newton.state.outcome) and not self.needs_ridge:
            self.stop_reason = "converged" if outcome == "converged" else "tolerance"
            self.state.separated = outcome == "separable"
        return point

    def _advance(self) -> Point:
        if self._newton is None:
            self._newton = newton = QuasiNewton(self.objective, self._tolerance)
            if self.state.newton:
                newton.resume(self.state.newton)
            else:
                is_an_epoch = newton.follow(self._after) if self._after else newton.start(self._chosen_start())
                self.state.newton = newton.state
                if is_an_epoch:
                    return newton.state.point
        return self._newton.advance()

    def sampled_curvature(self) -> tuple[Curvature, Hessian] | None:
        state = self._newton.state if self._newton else self.state.newton
        if not state or state.effort != FROM_SAMPLE or state.smoothing or self.state.limit is not None:
            return None
        curvature = self._newton.curvature if self._newton else Curvature(self.objective)
        return curvature, curvature.latest or curvature.hessian(state.anchor, 0.0, FROM_SAMPLE)

    def _chosen_start(self) -> Floats | None:
        start, options = self.state.start, self.state.options
        if self.state.warm:
            return start
        if options.init != "mean" and start.any():
            return start - start.mean(axis=0) if len(start) > 1 else start  # no step would undo a shift of all classes
        # A run that may stop early must not begin at weights that only its end puts right.
        to_the_end = options.epochs == "auto" and not (options.patience or options.tolerance or options.time_limit)
        if to_the_end and options.l2 == "auto" and self._one_sided is not None and self._one_sided.any():
            return separation.far_start(self.objective, self._one_sided)
        return None

    def _bounded(self, point: Point) -> Point:
        """Where all rows are separated, nothing is left to keep as it is, and the run needs a ridge on all weights."""
        state, objective, one_sided = self.state, self.objective, self._one_sided
        assert state.newton
        assert one_sided is not None
        if state.newton.outcome != "separable" and not one_sided.any():
            return point
        is_partial = objective.family.separable and (point.errors or not objective.design.classes)
        limit = point.weights + FAR * state.newton.step * (state.newton.outcome == "separable")
        # Along so flat a direction, rounding may have turned the step back.
        limit = limit if objective.at(limit, with_gradient=False).value <= 1.001 * point.value else point.weights
        if one_sided.any():
            limit = objective.design.layout.from_baselines(limit + FAR * one_sided)
        if not (bounded := separation.bound(objective, point.weights, limit) if is_partial else None):
            state.newton.outcome = "separable"
            return point
        layout, self.objective = objective.design.layout, bounded.objective
        state.newton.outcome, state.scale = "converged", bounded.objective.scaling.scale
        state.limit, state.bounds = limit, bounded.ridge
        in_such_levels = self.objective.moves(abs(one_sided).sum(axis=0, keepdims=True), bounded.rows).all()
        by_numbers = bounded.ridge * layout.is_number * (not in_such_levels)
        state.notices += separation.one_sided_notices(objective, one_sided, _BOUNDED)
        state.notices += separation.separable_notices(layout, objective.design.classes, by_numbers, _BOUNDED)
        return self.objective.at(bounded.weights)

    def add_ridge(self, l2: float) -> None:
        """Training then starts over, and the epochs go on counting."""
        state, objective = self.state, self.objective
        assert state.newton
        point, step = state.newton.point, state.newton.step
        state.notices += separation.runaway_notices(objective, step, point.weights, point.errors, ridge.remedy(l2))
        state.add_ridge(l2, objective.design.layout)
        state.newton = self._newton = None
        self.objective = state.objective(objective.design, objective.moments)
        self.redundancy[:] = 0
