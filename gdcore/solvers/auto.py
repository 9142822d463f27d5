"""The method `auto`: quasi-Newton steps to the optimum, and a ridge where that turns out to lie at infinity."""

from gdcore.kernels.types import Floats
from gdcore.objective.objective import Objective, Point
from gdcore.solvers import ridge
from gdcore.solvers.newton import QuasiNewton
from gdcore.solvers.solver import Solver
from gdcore.solvers.state import State


class AutoSolver(Solver):
    def __init__(self, objective: Objective, state: State, tolerance: float | None = None) -> None:
        super().__init__(objective, state)
        self._tolerance = tolerance
        self._newton: QuasiNewton | None = None

    def step(self, _out_of_time: bool) -> Point:
        if self._needs_ridge():
            self._add_ridge()
        point = self._advance()
        assert self._newton
        if (outcome := self._newton.state.outcome) and not self._needs_ridge():
            self.stop_reason = "converged" if outcome == "converged" else "tolerance"
        self._newton.mark_redundancy(self.redundancy)
        return point

    def _advance(self) -> Point:
        if self._newton is None:
            self._newton = newton = QuasiNewton(self.objective, self._tolerance)
            if self.state.newton:
                newton.resume(self.state.newton)
            else:
                is_an_epoch = newton.start(self._chosen_start())
                self.state.newton = newton.state
                if is_an_epoch:
                    return newton.state.point
        return self._newton.advance()

    def _chosen_start(self) -> Floats | None:
        start = self.state.start
        if self.state.options.init == "mean" or not start.any():
            return None
        return start - start.mean(axis=0) if len(start) > 1 else start  # no step would undo a shift of all classes

    def _needs_ridge(self) -> bool:
        newton = self.state.newton
        return self.state.options.l2 == "auto" and newton is not None and newton.outcome == "separable"

    def _add_ridge(self) -> None:
        state, l2 = self.state, ridge.mild_ridge(self.objective)
        assert state.newton
        state.notices.append(ridge.separable_notice(self.objective, state.newton, ridge.remedy(l2)))
        state.options, state.newton, self._newton = state.options.but(l2=l2), None, None
        self.objective = state.objective(self.objective.design, self.objective.moments)
        self.redundancy[:] = 0
