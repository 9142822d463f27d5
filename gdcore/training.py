"""The training loop: one method's epochs, their metrics, and the rules that stop them."""

import math
import time
from typing import NamedTuple

import numpy as np

from gdcore import limits, ridge, verdict
from gdcore.design import Design
from gdcore.kernels.types import Floats
from gdcore.methods.auto import Solver
from gdcore.methods.exact import least_squares
from gdcore.methods.rates import COSINE_EPOCHS
from gdcore.methods.textbook import Textbook
from gdcore.metrics import Gauge
from gdcore.objective import Objective
from gdcore.parallel import on_pulse
from gdcore.start import objective_of, ridge_remedy
from gdcore.state import Mark, Metrics, Point, State, StopReason


class Epoch(NamedTuple):
    number: int
    metrics: Metrics
    weights: Floats  # as trained


class _TimeIsUp(Exception):
    pass


class Training:
    """Call `step` until `done`. Between steps, `state` can be saved, and goes on to the same bits."""

    def __init__(self, objective: Objective, state: State, validation: Design | None = None) -> None:
        self.objective, self.state = objective, state
        self._gauge = Gauge(objective, state.shares, validation)
        self._redundancy = np.zeros(objective.design.layout.width)
        self._solver: Solver | None = None
        options = state.options
        auto_epochs = COSINE_EPOCHS if options.schedule == "cosine" else limits.AUTO_EPOCHS
        self._end = state.first_epoch + (auto_epochs if options.epochs == "auto" else options.epochs)
        self._textbook = Textbook(objective, options, state.descent, self._end) if state.descent else None
        self._clock_zero = time.monotonic() - state.seconds
        self.epochs_run = state.epoch - state.first_epoch

    @property
    def done(self) -> bool:
        return self.state.stop_reason is not None

    def step(self) -> Epoch | None:
        """Works for a short while. Gives the epoch that ended, if one did."""
        try:
            point = self._advance_in_time() if self.state.options.time_limit else self._advance()
        except _TimeIsUp:
            point, self.state.stop_reason = None, "time_limit"
        self.state.seconds = time.monotonic() - self._clock_zero
        return self._end_epoch(point) if point else None

    def _advance(self) -> Point | None:
        if self._textbook:
            return self._textbook.advance(self.state.epoch, cut_short=self._time_is_up())
        if self.state.options.method == "exact":
            point, self._redundancy = least_squares(self.objective)
            return point
        return self._advance_solver()

    def _end_epoch(self, point: Point) -> Epoch:
        state, previous = self.state, self.state.last
        mark = Mark(state.epoch, point.weights, point.value, self._gauge.read(point))
        if state.descent:
            verdict.watch(self.objective, state, mark)
        state.last, self.epochs_run = mark, self.epochs_run + 1
        if state.options.patience and (not state.best or _validation_loss(mark) < _validation_loss(state.best)):
            state.best = mark
        state.stop_reason = self._stop_reason(mark, previous)
        return Epoch(mark.epoch, mark.metrics, mark.weights)

    def _stop_reason(self, mark: Mark, previous: Mark | None) -> StopReason | None:
        state, options = self.state, self.state.options
        outcome = state.approach.outcome if state.approach else None
        if options.method == "exact" or outcome == "converged":
            return "converged"
        if outcome and not self._needs_ridge():
            return "tolerance"
        if options.tolerance and previous and abs(_loss(mark) - _loss(previous)) < options.tolerance:
            return "tolerance"
        if options.patience and state.best and mark.epoch - state.best.epoch >= options.patience:
            return "early_stopping"
        if options.epochs == "auto" and not options.tolerance and self._textbook and self._textbook.settled:
            return "tolerance"
        if mark.epoch + 1 >= self._end:
            return "epochs"
        return "time_limit" if self._time_is_up() else None

    def _advance_solver(self) -> Point:
        state = self.state
        if self._needs_ridge():
            self._add_ridge()
        if self._solver is None:
            self._solver = Solver(self.objective)
            if state.approach:
                self._solver.resume(state.approach)
            else:
                ready = self._solver.start(self._chosen_start())
                state.approach = self._solver.state
                if ready:
                    return state.approach.point
        return self._solver.advance()

    def _chosen_start(self) -> Floats | None:
        start = self.state.start
        if self.state.options.init != "normal":
            return None
        return start - start.mean(axis=0) if len(start) > 1 else start  # no step would undo a shift of all classes

    def _needs_ridge(self) -> bool:
        approach = self.state.approach
        return self.state.options.l2 == "auto" and approach is not None and approach.outcome == "separable"

    def _add_ridge(self) -> None:
        state, l2 = self.state, ridge.mild_ridge(self.objective)
        assert state.approach
        state.notices.append(ridge.separable_notice(self.objective, state.approach, ridge_remedy(l2)))
        state.options, state.approach, self._solver = state.options.but(l2=l2), None, None
        self.objective = objective_of(self.objective.design, self.objective.moments, state)

    def _advance_in_time(self) -> Point | None:
        with on_pulse(self._interrupt_if_late):
            self._interrupt_if_late()
            return self._advance()

    def _interrupt_if_late(self) -> None:
        if self.state.last and self._time_is_up():
            raise _TimeIsUp

    def _time_is_up(self) -> bool:
        limit = self.state.options.time_limit
        return limit is not None and time.monotonic() - self._clock_zero >= limit

    def finish(self) -> State:
        """The state to keep, with every `auto` resolved and the verdict among its notices."""
        state = self.state
        epochs = self.epochs_run if state.options.epochs == "auto" else state.options.epochs
        state.last = state.best or state.last
        if state.descent:
            verdict.judge_descent(self.objective, state)
        else:
            verdict.judge_solution(self.objective, state, self._solver.redundancy if self._solver else self._redundancy)
        state.options = state.options.but(epochs=epochs, l2=self.objective.l2)
        state.approach = state.best = None
        return state


def _loss(mark: Mark) -> float:
    return mark.metrics["loss"] or 0.0


def _validation_loss(mark: Mark) -> float:
    loss = mark.metrics["validation_loss"]
    return math.inf if loss is None else loss
