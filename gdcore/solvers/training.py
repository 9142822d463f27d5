"""The training loop: a method's steps, the metrics of each epoch, and the rules that stop them."""

import math
import time

from gdcore.matrix.threads import on_interrupt_check
from gdcore.objective.metrics import HeldOutRows, of_training_rows
from gdcore.objective.objective import Objective, Point
from gdcore.solvers import divergence
from gdcore.solvers.auto import AutoSolver
from gdcore.solvers.exact import ExactSolver
from gdcore.solvers.solver import Solver
from gdcore.solvers.state import EpochResult, NewtonState, State, StopReason
from gdcore.solvers.textbook import TextbookSolver


class _TimeIsUp(Exception):
    pass


def solver_for(
    objective: Objective, state: State, tolerance: float | None = None, after: NewtonState | None = None
) -> Solver:
    match state.options.method:
        case "auto":
            return AutoSolver(objective, state, tolerance, after)
        case "exact":
            return ExactSolver(objective, state)
    return TextbookSolver(objective, state)


class Training:
    """Call `step` until `done`. Between steps, `state` can be saved, and goes on to the same bits."""

    def __init__(self, solver: Solver, validation: HeldOutRows | None = None) -> None:
        self.solver, self.state, self._validation = solver, solver.state, validation
        self._clock_zero, self._end = time.monotonic() - self.state.seconds, self.state.end
        self.epochs_run = self.state.epoch - self.state.first_epoch

    @property
    def done(self) -> bool:
        return self.state.stop_reason is not None

    def step(self) -> EpochResult | None:
        """Works for a short while. Gives the epoch that ended, if one did."""
        try:
            point = self._step_in_time() if self.state.options.time_limit else self.solver.step(False)
        except _TimeIsUp:
            point, self.state.stop_reason = None, "time_limit"
        self.state.seconds = time.monotonic() - self._clock_zero
        epoch = self._end_epoch(point) if point else None
        if self.state.stop_reason and self.solver.redundancy.any():
            self.state.redundancy = self.solver.redundancy
        return epoch

    def _end_epoch(self, point: Point) -> EpochResult:
        state, previous, objective = self.state, self.state.last, self.solver.objective
        metrics = of_training_rows(objective, point)
        if self._validation:
            metrics |= self._validation.metrics(objective, point.weights, "validation_")
        state.last = epoch = EpochResult(state.epoch, point.weights, point.value, metrics)
        self.epochs_run += 1
        if state.options.patience and (not state.best or _validation_loss(epoch) < _validation_loss(state.best)):
            state.best = epoch
        state.stop_reason = self.solver.stop_reason or self._stop_reason(epoch, previous)
        return epoch

    def _stop_reason(self, epoch: EpochResult, previous: EpochResult | None) -> StopReason | None:
        options, best = self.state.options, self.state.best
        if options.tolerance and previous and abs(_loss(epoch) - _loss(previous)) < options.tolerance:
            return "tolerance"
        if options.patience and best and epoch.epoch - best.epoch >= options.patience:
            return "early_stopping"
        if epoch.epoch + 1 >= self._end:
            return "epochs"
        return "time_limit" if self._time_is_up() else None

    def _step_in_time(self) -> Point | None:
        with on_interrupt_check(self._interrupt_if_late):
            self._interrupt_if_late()
            return self.solver.step(self._time_is_up())

    def _interrupt_if_late(self) -> None:
        if self.state.last and self._time_is_up():
            raise _TimeIsUp

    def _time_is_up(self) -> bool:
        limit = self.state.options.time_limit
        return limit is not None and time.monotonic() - self._clock_zero >= limit

    def keep_best(self) -> EpochResult:
        """Once done: makes the epoch whose weights are kept the last. Raises `Diverged` if they are of no use."""
        state = self.state
        state.last, state.best = state.best or state.last, None
        assert state.last
        divergence.check_end(self.solver.objective, state)
        return state.last


def _loss(epoch: EpochResult) -> float:
    return epoch.metrics["loss"] or 0.0


def _validation_loss(epoch: EpochResult) -> float:
    loss = epoch.metrics["validation_loss"]
    return math.inf if loss is None else loss
