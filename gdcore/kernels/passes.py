"""One reading of a block. The sparse block is read unscaled: the caller moves its scaling into the weights."""

import numpy as np

from gdcore.kernels.compiler import inlined, kernel, prefetch
from gdcore.kernels.losses import assess
from gdcore.kernels.products import add_rows, row_score, row_weight, score_rows, weigh_slopes
from gdcore.kernels.sparse import add_entries, entries_of, entries_score, entry_value
from gdcore.kernels.types import Block, Codes, CompiledLoss, Floats, Scaling, tile_in


@inlined
def _weighted_sum(block: Block, rows: int, values: Floats) -> float:
    total = 0.0
    if len(block.row_weights):
        for i in range(rows):
            total += block.row_weights[i] * values[i]
    else:
        for i in range(rows):
            total += values[i]
    return total


@inlined
def _rows_from(block: Block, start: int) -> Block:
    numbers, starts, slots, values, targets, row_weights, offsets = block
    return Block(numbers[start:], starts[start:], slots, values, targets[start:], row_weights[start:], offsets[start:])


@kernel
def sum_losses(
    block: Block, scaling: Scaling, loss: CompiledLoss, weights: Floats, space: Floats, sums: Floats, by_row: Floats
) -> None:
    """Adds the loss, the smoothed loss, the errors and, if `sums` is longer, the gradient.

    `by_row` gets the curvatures and then the slopes, as far as it has lines.
    A tile's rows are still in the cache when the gradient needs them again.
    """
    tile, first = tile_in(space), block.numbers.shape[1] + 1
    sparse_outputs = len(weights) if len(block.starts) else 0
    for start in range(0, len(block.targets), len(tile.targets)):
        rest = _rows_from(block, start)
        rows = min(len(tile.targets), len(rest.targets))
        score_rows(rest, scaling, weights, None, rows, tile)
        for k in range(sparse_outputs):
            for i in range(rows):
                tile.scores[k, i] += entries_score(rest, weights[k, first:], i)
        assess(loss, tile, rows)
        total = _weighted_sum(rest, rows, tile.losses)
        sums[1] += total
        sums[2] += _weighted_sum(rest, rows, tile.errors)
        if len(sums) > 3:
            if len(rest.row_weights):
                weigh_slopes(rest, None, rows, 1.0, tile)
            gradient = sums[3:].reshape(weights.shape)
            add_rows(rest, scaling, None, rows, tile, gradient)
            for k in range(sparse_outputs):
                for i in range(rows):
                    add_entries(rest, i, tile.slopes[k, i], gradient[k, first:])
        for k in range(len(by_row)):
            line = tile.curvatures[k] if k < len(weights) else tile.slopes[k - len(weights)]
            for i in range(rows):
                by_row[k, start + i] = line[i]
        if loss.smoothing:
            assess(CompiledLoss(loss.of_tile, loss.slope, loss.slopes, loss.constant, 0.0), tile, rows)
            total = _weighted_sum(rest, rows, tile.losses)
        sums[0] += total


@kernel
def fill_scores(block: Block, scaling: Scaling, weights: Floats, out: Floats) -> None:
    """Row by row, so that a row's bits do not depend on its place."""
    for row in range(len(out)):
        for k in range(len(weights)):
            out[row, k] = row_score(block, scaling, weights[k], row)
            if len(block.starts):
                out[row, k] += entries_score(block, weights[k, block.numbers.shape[1] + 1 :], row)


@inlined
def _larger(a: float, b: float) -> float:
    return a if a > b else b  # noqa: FURB136 (one instruction, where `max` also looks for NaN)


@kernel
def sum_moments(block: Block, shift: Floats, sums: Floats, squares: Floats, reach: Floats) -> None:
    """Σ x, Σ x² and the largest |x| of each number column, measured from `shift`."""
    x, last = block.numbers, len(block.numbers) - 1
    for a in range(0, len(x), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        wa, wb = row_weight(block, a), row_weight(block, b) * (b > a)
        wc, wd = row_weight(block, c) * (c > b), row_weight(block, d) * (d > c)
        for j in range(0, 4 * x.shape[1], 8):
            prefetch(x, a * x.shape[1] + 1024 + j)
        for j in range(x.shape[1]):
            xa, xb, xc, xd = x[a, j] - shift[j], x[b, j] - shift[j], x[c, j] - shift[j], x[d, j] - shift[j]
            sums[j] += wa * xa + wb * xb + wc * xc + wd * xd
            squares[j] += wa * xa * xa + wb * xb * xb + wc * xc * xc + wd * xd * xd
            reach[j] = _larger(reach[j], _larger(_larger(abs(xa), abs(xb)), _larger(abs(xc), abs(xd))))


@kernel
def sum_entries(block: Block, factors: Floats, out: Floats) -> None:
    """For each slot of the sparse block: Σ factor · x, Σ factor · x² and the largest |x|. No factors mean 1."""
    for row in range(len(block.numbers)):
        factor = factors[row] if len(factors) else 1.0
        for entry in entries_of(block, row):
            slot, x = block.slots[entry], entry_value(block, entry)
            out[slot, 0] += factor * x
            out[slot, 1] += factor * x * x
            out[slot, 2] = _larger(out[slot, 2], abs(x))


@kernel
def fill_scaled(block: Block, scaling: Scaling, factors: Floats, out: Floats) -> None:
    """The first columns of `out` become the numbers as trained and the bias's column, times `factors`."""
    x, width = block.numbers, block.numbers.shape[1]
    for row in range(len(x)):
        for j in range(width):
            out[row, j] = (x[row, j] - scaling.centre[j]) * scaling.scale[j] * factors[row]
        out[row, width] = scaling.scale[width] * factors[row]


@kernel
def add_entry_products(block: Block, positions: Codes, scaled: Floats, factors: Floats, half: Floats) -> None:
    """The entries' part of XᵀX is `half` plus its transpose. `positions` place each slot in it, or are −1."""
    for row in range(len(scaled)):
        for entry in entries_of(block, row):
            position = positions[block.slots[entry]]
            if position < 0:
                continue
            line, x = half[position], factors[row] * entry_value(block, entry)
            for j in range(scaled.shape[1]):
                line[j] += x * scaled[row, j]
            line[position] += x * x / 2
            for earlier in range(block.starts[row], entry):
                other = positions[block.slots[earlier]]
                if other >= 0:
                    line[other] += x * factors[row] * entry_value(block, earlier)


@kernel
def add_band_products(block: Block, places: Codes, reach: Codes, factors: Floats, out: Floats) -> None:
    """Σ factor · x · xᵀ near the diagonal. From its place in `out`, a slot's products with the next `reach` follow.

    A slot without a reach, or with −1, is left out. Within a span, a row's entries must ascend.
    """
    for row in range(len(factors)):
        end = np.int64(block.starts[row + 1])
        for entry in range(np.int64(block.starts[row]), end):
            slot = np.int64(block.slots[entry])
            if slot >= len(reach):
                continue
            place, x = places[slot] - slot, factors[row] * entry_value(block, entry)
            for later in range(entry, end):
                other = np.int64(block.slots[later])
                if not 0 <= other - slot <= reach[slot]:
                    break
                out[place + other] += x * entry_value(block, later)
