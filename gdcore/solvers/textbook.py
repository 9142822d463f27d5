"""The methods `batch`, `stochastic` and `minibatch`."""

from concurrent.futures import Future
from typing import cast

import numpy as np

from gdcore.kernels import optimizers
from gdcore.kernels.descent import (
    DIRECT,
    ON_ALL_SLOTS,
    ON_ROWS_SLOTS,
    Lines,
    Steps,
    descend_by_batch,
    descend_by_row,
    take_step,
)
from gdcore.kernels.lazy import SETTLED, SparseScaling
from gdcore.kernels.optimizers import Update
from gdcore.kernels.types import Floats
from gdcore.matrix.design import ROW_OVERHEAD
from gdcore.matrix.threads import pool
from gdcore.objective.objective import Objective, Point, tile_for
from gdcore.solvers import divergence
from gdcore.solvers.orders import WORTH_A_THREAD, Orders
from gdcore.solvers.rates import batch_rows, scheduled
from gdcore.solvers.solver import Solver
from gdcore.solvers.state import State, TextbookState

STRETCH_CELLS = 2**26  # the work of one kernel call: a tenth of a second or so
MOST_STALLS = 14  # so many end a run of `epochs=auto`; under `plateau`, each has halved the rate
_FORGETTING = {optimizers.ADADELTA: 0.01}  # under `settle`, it remembers a thousand steps at first, as adam does


def new_textbook_state(weights: Floats) -> TextbookState:
    return TextbookState(weights.copy(), np.zeros((len(weights), optimizers.MEMORIES, weights.shape[1])))


class TextbookSolver(Solver):
    def __init__(self, objective: Objective, state: State) -> None:
        super().__init__(objective, state)
        assert state.textbook
        self._own, self._end, design, options = state.textbook, state.end, objective.design, state.options
        self._options, self._batch_size, penalty = options, batch_rows(options, design.rows), objective.penalty
        self._update = Update(
            code=getattr(optimizers, str(options.optimizer).upper()),
            rate=cast(float, options.learning_rate),
            momentum=options.momentum or 0.0,
            l1=penalty.l1 if penalty.has_l1 else np.empty(0),
            l2=penalty.l2,
            coupling=penalty.coupling_entries,
            saves_shrinkage=self._batch_size < design.rows,
        )
        centre = objective.sparse.centre * objective.sparse.scale
        self._sparse = SparseScaling(objective.sparse.scale, centre, float(centre @ centre))
        self._sparse_l2 = penalty.l2[design.layout.sparse_block][self._sparse.scale != 0]
        # A batch goes through in tiles. Beyond this size it outweighs a step on every weight.
        self._tile_rows = min(self._batch_size, max(256, len(centre)))
        self._mode = self._cheapest_mode()
        self._ridge = self._mode == DIRECT and penalty.has_l2, float(self._sparse_l2[:1].sum())
        self._scratch, self._loss = self._new_scratch(), objective.loss.compiled(options.method != "batch")
        on_all_slots = (self._mode == ON_ALL_SLOTS) * 4 * design.layout.width
        a_step = self._batch_size * (design.columns + ROW_OVERHEAD) + on_all_slots
        self._stretch = self._batch_size * max(1, STRETCH_CELLS // (a_step * design.outputs))
        steps_remembered = {"adam": 30, "momentum": 3 / (1 - self._update.momentum)}
        steps_remembered["nesterov"] = steps_remembered["momentum"]
        self._window = max(3, round(steps_remembered.get(str(options.optimizer), 0) * self._batch_size / design.rows))
        self._settles = options.schedule == "settle"
        self._point: Point | None = None
        self._orders = Orders(design, str(options.order), options.seed, self._end)
        self._head_start: tuple[float, Future[tuple[Floats, Floats]]] | None = None

    def _cheapest_mode(self) -> int:
        optimizer, penalty, l2 = self._options.optimizer, self.objective.penalty, self._sparse_l2
        is_even = not penalty.has_l1 and penalty.coupling is None and (l2 == l2[:1]).all()
        if optimizer == "plain" and is_even and self._batch_size <= self._tile_rows:
            return DIRECT
        if optimizer == "adagrad" and len(l2) > self._batch_size and not (penalty or self._sparse.centre_square):
            return ON_ROWS_SLOTS
        return ON_ALL_SLOTS

    def step(self, out_of_time: bool) -> Point | None:
        own, options, epoch = self._own, self._options, self.state.epoch
        if on_all_rows := options.method == "batch":
            self._step_on_all_rows(epoch)
        elif not self._step_through_rows(epoch) and not out_of_time:
            return None
        own.position = 0
        if not on_all_rows and self.objective.design.rows > WORTH_A_THREAD and epoch + 1 < self._end:
            self._start_ahead(epoch + 1)
        # For `batch`, the pass that measures this epoch also gives the next one's gradient.
        self._point = self.objective.at(own.weights.copy(), with_gradient=on_all_rows)
        divergence.watch(self.objective, self.state, self._point)
        self._track(self._point.value)
        if options.epochs == "auto" and not options.tolerance and (own.flat >= 2 or own.stalls >= MOST_STALLS):
            self.stop_reason = "tolerance"
        return self._point

    def _update_in(self, epoch: int) -> Update:
        if self._options.schedule == "constant":
            return self._update
        update, share = self._update, scheduled(self.state, epoch, self._own.cuts)
        # A short memory of squares damps rare large gradients, which moves the end point at any rate, however small.
        forgetting = share * _FORGETTING.get(update.code, 1.0) if self._settles else 1.0
        return update._replace(rate=update.rate * share, forgetting=forgetting)

    def _step_on_all_rows(self, epoch: int) -> None:
        own = self._own
        gradient = (self._point or self.objective.at(own.weights)).gradient
        own.steps += 1
        take_step(self._update_in(epoch), own.steps, own.weights, gradient, own.memory)

    def _step_through_rows(self, epoch: int) -> bool:
        own, update, steps = self._own, self._update_in(epoch), self._next_steps(epoch)
        ahead, self._head_start = self._head_start, None
        if ahead and ahead[0] == update.rate:
            own.weights, own.memory = ahead[1].result()
        else:
            self._descend(update, steps, Lines(own.weights, own.memory, *self._scratch))
        own.steps += -(-len(steps.order) // self._batch_size)
        own.position += len(steps.order)
        return own.position == self.objective.design.rows

    def _next_steps(self, epoch: int) -> Steps:
        own, design = self._own, self.objective.design
        rows = self._orders.of(epoch)[own.position : own.position + self._stretch]
        return Steps(rows, self._batch_size, own.steps, design.total_weight / design.rows, self._mode, *self._ridge)

    def _new_scratch(self) -> tuple[Floats, Floats, Floats]:
        """The rest of `Lines`, which each kernel leaves fit for the next."""
        pending = np.full((2, self.objective.design.outputs, 3), SETTLED)
        return self.objective.zeros(), pending[0], pending[1]

    def _descend(self, update: Update, steps: Steps, lines: Lines) -> tuple[Floats, Floats]:
        objective, design = self.objective, self.objective.design
        inputs = design.whole, objective.scaling, self._sparse, self._loss, update, steps, lines
        if self._batch_size == design.outputs == 1:
            descend_by_row(*inputs)
        else:
            descend_by_batch(*inputs, tile_for(design.whole, design.outputs, at_least=self._tile_rows))
        return lines.weights, lines.memory

    def _start_ahead(self, epoch: int) -> None:
        """While one epoch is measured, another core begins the next. It works on copies, in case the rate changes."""
        update, own = self._update_in(epoch), self._own
        lines = Lines(own.weights.copy(), own.memory.copy(), *self._new_scratch())
        self._head_start = update.rate, pool().submit(self._descend, update, self._next_steps(epoch), lines)

    def _track(self, value: float) -> None:
        """Progress is judged on the mean of some epochs, which a lucky one or a swing of momentum does not fool."""
        own = self._own
        own.window.append(value)
        # The later in a run, the slower is the progress that has to show through the noise.
        grown = (self.state.epoch - self.state.first_epoch) // 20 if self._settles else 0
        if len(own.window) >= max(self._window, grown):
            before, mean = own.window_mean, sum(own.window) / len(own.window)
            own.window, own.window_mean = [], mean
            if mean >= before:
                own.stalls, own.cuts = own.stalls + 1, own.cuts + 1
            flat = abs(before - mean) <= (1e-10 if self._options.method == "batch" else 3e-6) * mean
            own.flat = own.flat + 1 if flat else 0
