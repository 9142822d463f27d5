"""Textbook descent: w ← w − rate · (mean(∂loss/∂z · x) + l2 · w), over one batch of rows after another."""

from typing import NamedTuple

from gdcore.kernels.compiler import inlined, kernel, routine
from gdcore.kernels.lazy import SparseScaling, lazy_add, lazy_multiply, lazy_score, settle
from gdcore.kernels.losses import fill_slopes, slope
from gdcore.kernels.optimizers import Update, adagrad_on_slot, apply_update
from gdcore.kernels.products import (
    AHEAD,
    add_row,
    add_rows,
    fetch_row,
    row_score,
    row_weight,
    score_rows,
    weigh_slopes,
)
from gdcore.kernels.sparse import entries_of, fetch_entries, fetch_starts
from gdcore.kernels.types import Block, CompiledLoss, Floats, Order, Scaling, tile_in

# How a step reaches the weights: plain descent adds to them, and an optimizer works on the gradient.
DIRECT, ON_ROWS_SLOTS, ON_ALL_SLOTS = range(3)


class Steps(NamedTuple):
    """Consecutive steps of an epoch."""

    order: Order
    batch_size: int
    steps_before: int
    mean_row_weight: float
    mode: int
    decays: bool  # direct steps under a ridge
    sparse_l2: float  # which must then be the same throughout the sparse block


class Lines(NamedTuple):
    """A line for each output. `pending` and `pending_gradient` are those of `lazy.py`."""

    weights: Floats
    memory: Floats
    gradient: Floats
    pending: Floats
    pending_gradient: Floats


@kernel
def descend_by_row(
    block: Block,
    scaling: Scaling,
    sparse: SparseScaling,
    loss: CompiledLoss,
    update: Update,
    steps: Steps,
    lines: Lines,
) -> None:
    """Stochastic descent with one output. Shuffled rows miss the cache, so each is asked for ahead of its step."""
    order, w, direct, first = steps.order, lines.weights[0], steps.mode == DIRECT, block.numbers.shape[1] + 1
    out, pending = (w, lines.pending[0]) if direct else (lines.gradient[0], lines.pending_gradient[0])
    factor = (-update.rate if direct else 1.0) / steps.mean_row_weight
    _settle(sparse, lines.weights, lines.pending)
    for i, row in enumerate(order):
        coming = order[min(i + AHEAD, len(order) - 1)]
        fetch_row(block, coming)
        z = row_score(block, scaling, w, row)
        if len(block.starts):
            fetch_starts(block, order[min(i + 2 * AHEAD, len(order) - 1)])
            fetch_entries(block, coming)
            z += lazy_score(block, sparse, w[first:], lines.pending[0], row)
        amount = factor * row_weight(block, row) * slope(loss, z, block.targets[row])
        if steps.decays:
            _decay(sparse, update, steps, lines)  # w ← w − rate · l2 · w
        add_row(block, scaling, row, amount, out)  # w ← w − rate · ∂loss/∂z · x
        if len(block.starts):
            lazy_add(block, sparse, row, amount, out[first:], pending)
        if not direct:
            _optimizer_step(block, sparse, update, steps, i, lines)
    _settle(sparse, lines.weights, lines.pending)


@kernel
def descend_by_batch(
    block: Block,
    scaling: Scaling,
    sparse: SparseScaling,
    loss: CompiledLoss,
    update: Update,
    steps: Steps,
    lines: Lines,
    space: Floats,
) -> None:
    """The same steps on tiles of rows. A direct step needs its whole batch in one tile."""
    tile, direct, first = tile_in(space), steps.mode == DIRECT, block.numbers.shape[1] + 1
    out, pending = (lines.weights, lines.pending) if direct else (lines.gradient, lines.pending_gradient)
    sparse_outputs = len(out) if len(block.starts) else 0
    _settle(sparse, lines.weights, lines.pending)
    for batch, start in enumerate(range(0, len(steps.order), steps.batch_size)):
        size = min(steps.batch_size, len(steps.order) - start)
        factor = (-update.rate if direct else 1.0) / (size * steps.mean_row_weight)
        for at in range(start, start + size, len(tile.targets)):
            order, rows = steps.order[at:], min(len(tile.targets), start + size - at)
            for i in range(rows if sparse_outputs else 0):
                fetch_starts(block, order[min(i + 2 * rows, len(order) - 1)])
                fetch_entries(block, order[min(i + rows, len(order) - 1)])
            score_rows(block, scaling, lines.weights, order, rows, tile)
            for k in range(sparse_outputs):
                for i in range(rows):
                    tile.scores[k, i] += lazy_score(block, sparse, lines.weights[k, first:], lines.pending[k], order[i])
            fill_slopes(loss, tile, rows)
            weigh_slopes(block, order, rows, factor, tile)
            if steps.decays:
                _decay(sparse, update, steps, lines)
            add_rows(block, scaling, order, rows, tile, out)
            for k in range(sparse_outputs):
                for i in range(rows):
                    lazy_add(block, sparse, order[i], tile.slopes[k, i], out[k, first:], pending[k])
        if not direct:
            _optimizer_step(block, sparse, update, steps, batch, lines)
    _settle(sparse, lines.weights, lines.pending)


@kernel
def take_step(update: Update, step: int, weights: Floats, gradient: Floats, memory: Floats) -> None:
    """Batch descent, on the gradient of all rows."""
    apply_update(update, step, weights, gradient, memory)


@inlined
def _decay(sparse: SparseScaling, update: Update, steps: Steps, lines: Lines) -> None:
    first = lines.weights.shape[1] - len(sparse.scale)
    for k in range(len(lines.weights)):
        w = lines.weights[k]
        for j in range(first):
            w[j] -= update.rate * update.l2[j] * w[j]
        lazy_multiply(sparse, 1 - update.rate * steps.sparse_l2, w[first:], lines.pending[k])


@inlined
def _settle(sparse: SparseScaling, weights: Floats, pending: Floats) -> None:
    for k in range(len(weights)):
        settle(sparse, weights[k, weights.shape[1] - len(sparse.scale) :], pending[k])


@routine
def _adagrad_step(block: Block, rate: float, rows: Order, w: Floats, gradient: Floats, memory: Floats) -> None:
    first = block.numbers.shape[1] + 1
    for j in range(first):
        adagrad_on_slot(rate, j, w, gradient, memory)
    for row in rows:
        for entry in entries_of(block, row):
            adagrad_on_slot(rate, first + int(block.slots[entry]), w, gradient, memory)


@inlined
def _optimizer_step(
    block: Block, sparse: SparseScaling, update: Update, steps: Steps, batch: int, lines: Lines
) -> None:
    if steps.mode == ON_ROWS_SLOTS:
        rows = steps.order[batch * steps.batch_size : (batch + 1) * steps.batch_size]
        for k in range(len(lines.weights)):
            _adagrad_step(block, update.rate, rows, lines.weights[k], lines.gradient[k], lines.memory[k])
        return
    if sparse.centre_square:
        _settle(sparse, lines.gradient, lines.pending_gradient)
    apply_update(update, steps.steps_before + batch + 1, lines.weights, lines.gradient, lines.memory)
    if sparse.centre_square:
        _settle(sparse, lines.weights, lines.pending)
