"""The methods `batch`, `stochastic` and `minibatch`."""

from concurrent.futures import Future
from typing import cast

import numpy as np

from gdcore.design import ROW_OVERHEAD
from gdcore.kernels import optimizers
from gdcore.kernels.descent import Walk, descend_by_batch, descend_by_row, take_step
from gdcore.kernels.optimizers import Update
from gdcore.kernels.types import Floats
from gdcore.methods.orders import WORTH_A_THREAD, Orders
from gdcore.methods.rates import batch_rows, scheduled
from gdcore.objective import Objective, tile_for
from gdcore.options import Options
from gdcore.parallel import pool
from gdcore.state import Descent, Point

STRETCH_CELLS = 2**26  # the work of one kernel call: a tenth of a second or so
MOST_STALLS = 14  # so many end a run of `epochs=auto`; under `plateau`, each has halved the rate


def new_descent(weights: Floats) -> Descent:
    return Descent(weights.copy(), np.zeros((len(weights), optimizers.MEMORIES, weights.shape[1])))


class Textbook:
    def __init__(self, objective: Objective, options: Options, state: Descent, end: int) -> None:
        self.objective, self.options, self.state, self._end = objective, options, state, end
        design = objective.design
        self._batch_size = batch_rows(options, design.rows)
        self._direct = options.optimizer == "plain" and not objective.penalized
        self._update = Update(
            code=getattr(optimizers, str(options.optimizer).upper()),
            rate=cast(float, options.learning_rate),
            momentum=options.momentum or 0.0,
            l1=objective.l1_by_slot if objective.l1 else np.empty(0),
            l2=objective.l2_by_slot,
            saves_shrinkage=self._batch_size < design.rows,
        )
        a_step = self._batch_size * (design.columns + ROW_OVERHEAD) + (not self._direct) * 4 * design.layout.width
        self._stretch = self._batch_size * max(1, STRETCH_CELLS // (a_step * design.outputs))
        steps_remembered = {"adam": 30, "momentum": 3 / (1 - self._update.momentum)}
        steps_remembered["nesterov"] = steps_remembered["momentum"]
        self._window = max(3, round(steps_remembered.get(str(options.optimizer), 0) * self._batch_size / design.rows))
        self._point: Point | None = None
        self._orders = Orders(design, str(options.order), options.seed, end)
        self._head_start: tuple[float, Future[tuple[Floats, Floats]]] | None = None

    def advance(self, epoch: int, cut_short: bool = False) -> Point | None:
        """Takes steps for a short while. Gives the point at which `epoch` ended, if it did."""
        state, on_all_rows = self.state, self.options.method == "batch"
        if on_all_rows:
            self._step_on_all_rows(epoch)
        elif not self._step_through_rows(epoch) and not cut_short:
            return None
        state.position = 0
        if not on_all_rows and self.objective.design.rows > WORTH_A_THREAD and epoch + 1 < self._end:
            self._start_ahead(epoch + 1)
        # For `batch`, the pass that measures this epoch also gives the next one's gradient.
        self._point = self.objective.at(state.weights.copy(), with_gradient=on_all_rows)
        self._track(self._point.value)
        return self._point

    @property
    def settled(self) -> bool:
        return self.state.flat >= 2 or self.state.stalls >= MOST_STALLS

    def _update_in(self, epoch: int) -> Update:
        share = scheduled(self.options, epoch, self._end, self.state.cuts)
        return self._update if share == 1 else self._update._replace(rate=self._update.rate * share)

    def _step_on_all_rows(self, epoch: int) -> None:
        state = self.state
        gradient = (self._point or self.objective.at(state.weights)).gradient
        state.steps += 1
        take_step(self._update_in(epoch), state.steps, state.weights, gradient, state.memory)

    def _step_through_rows(self, epoch: int) -> bool:
        state, update, walk = self.state, self._update_in(epoch), self._next_walk(epoch)
        ahead, self._head_start = self._head_start, None
        if ahead and ahead[0] == update.rate:
            state.weights, state.memory = ahead[1].result()
        else:
            self._descend(update, walk, state.weights, state.memory)
        state.steps += -(-len(walk.order) // self._batch_size)
        state.position += len(walk.order)
        return state.position == self.objective.design.rows

    def _next_walk(self, epoch: int) -> Walk:
        state, design = self.state, self.objective.design
        rows = self._orders.of(epoch)[state.position : state.position + self._stretch]
        return Walk(rows, self._batch_size, state.steps, design.total_weight / design.rows, self._direct)

    def _descend(self, update: Update, walk: Walk, weights: Floats, memory: Floats) -> tuple[Floats, Floats]:
        objective, design = self.objective, self.objective.design
        inputs = design.whole, objective.scaling, objective.loss, update, walk, weights, memory, objective.zeros()
        if self._batch_size == design.outputs == 1:
            descend_by_row(*inputs)
        else:
            descend_by_batch(*inputs, tile_for(design.whole, design.outputs, at_least=min(self._batch_size, 256)))
        return weights, memory

    def _start_ahead(self, epoch: int) -> None:
        """While one epoch is measured, another core begins the next. It works on copies, in case the rate changes."""
        update, copies = self._update_in(epoch), (self.state.weights.copy(), self.state.memory.copy())
        self._head_start = update.rate, pool().submit(self._descend, update, self._next_walk(epoch), *copies)

    def _track(self, value: float) -> None:
        """Progress is judged on the mean of some epochs, which a lucky one or a swing of momentum does not fool."""
        state = self.state
        state.window.append(value)
        if len(state.window) == self._window:
            before, mean = state.window_mean, sum(state.window) / self._window
            state.window, state.window_mean = [], mean
            if mean >= before:
                state.stalls, state.cuts = state.stalls + 1, state.cuts + 1
            flat = abs(before - mean) <= (1e-10 if self.options.method == "batch" else 3e-6) * mean
            state.flat = state.flat + 1 if flat else 0
