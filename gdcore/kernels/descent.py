"""Textbook descent: w ← w − rate · mean(∂loss/∂z · x), over one batch of rows after another."""

from typing import NamedTuple

from gdcore.kernels.compiler import inlined, kernel
from gdcore.kernels.losses import assess, slope
from gdcore.kernels.optimizers import Update, apply_update
from gdcore.kernels.products import (
    AHEAD,
    WIDE,
    add_row,
    add_rows,
    fetch_cells,
    fetch_row,
    row_score,
    row_weight,
    score_rows,
    weigh_slopes,
)
from gdcore.kernels.types import Block, Floats, Loss, Order, Scaling, Tile, tile_in


class Walk(NamedTuple):
    """A stretch of an epoch."""

    order: Order
    batch_size: int
    steps_before: int
    mean_row_weight: float
    direct: bool  # plain steps without a penalty go straight into the weights, and touch only the rows' levels


@inlined
def _add_slopes(
    block: Block,
    scaling: Scaling,
    loss: Loss,
    weights: Floats,
    order: Order,
    rows: int,
    factor: float,
    tile: Tile,
    out: Floats,
) -> None:
    """out += factor · Σ ∂loss/∂z · x over the first `rows` of `order`, which fit in the tile."""
    score_rows(block, scaling, weights, order, rows, tile)
    assess(loss, tile, rows)
    weigh_slopes(block, order, rows, factor, tile)
    add_rows(block, scaling, order, rows, tile, out)


@kernel
def descend_by_batch(
    block: Block,
    scaling: Scaling,
    loss: Loss,
    update: Update,
    walk: Walk,
    weights: Floats,
    memory: Floats,
    gradient: Floats,
    space: Floats,
) -> None:
    tile = tile_in(space)
    order, most = walk.order, len(tile.targets)
    direct = walk.direct and walk.batch_size <= most
    for batch, start in enumerate(range(0, len(order), walk.batch_size)):
        size = min(walk.batch_size, len(order) - start)
        factor = (-update.rate if direct else 1.0) / (size * walk.mean_row_weight)
        for at in range(start, start + size, most):
            rows = min(most, start + size - at)
            _add_slopes(block, scaling, loss, weights, order[at:], rows, factor, tile, weights if direct else gradient)
        if not direct:
            apply_update(update, walk.steps_before + batch + 1, weights, gradient, memory)


@kernel
def descend_by_row(
    block: Block,
    scaling: Scaling,
    loss: Loss,
    update: Update,
    walk: Walk,
    weights: Floats,
    memory: Floats,
    gradient: Floats,
) -> None:
    """Batches of one row, with one output. Shuffled rows miss the cache, so each is asked for ahead of its turn."""
    order, w = walk.order, weights[0]
    factor = (-update.rate if walk.direct else 1.0) / walk.mean_row_weight
    out = w if walk.direct else gradient[0]
    half = block.numbers.shape[1] // WIDE * WIDE // 2  # a wide row, asked for at once, would stall the step
    for i, row in enumerate(order):
        coming = order[min(i + AHEAD, len(order) - 1)]
        fetch_row(block, coming, half)
        z = row_score(block, scaling, w, row)
        fetch_cells(block, coming, 0, half)
        add_row(block, scaling, row, factor * row_weight(block, row) * slope(loss, z, block.targets[row]), out)
        if not walk.direct:
            apply_update(update, walk.steps_before + i + 1, weights, gradient, memory)


@kernel
def take_step(update: Update, step: int, weights: Floats, gradient: Floats, memory: Floats) -> None:
    apply_update(update, step, weights, gradient, memory)
