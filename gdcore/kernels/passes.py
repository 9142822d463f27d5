"""One reading of a block."""

from gdcore.kernels.compiler import inlined, kernel, prefetch
from gdcore.kernels.losses import assess
from gdcore.kernels.products import add_rows, row_score, row_weight, score_rows, weigh_slopes
from gdcore.kernels.types import Block, Codes, Floats, Loss, Order, Scaling, Tile


@inlined
def _weighted_sum(block: Block, start: int, rows: int, values: Floats) -> float:
    total, row_weights = 0.0, block.row_weights[start:]
    if len(block.row_weights):
        for i in range(rows):
            total += row_weights[i] * values[i]
    else:
        for i in range(rows):
            total += values[i]
    return total


@kernel
def sum_losses(
    block: Block,
    scaling: Scaling,
    loss: Loss,
    weights: Floats,
    order: Order,
    tile: Tile,
    gradient: Floats,
    curvatures: Floats,
) -> tuple[float, float, float]:
    """The sums of the loss, the smoothed loss and the error. The last two arguments are filled unless empty.

    A tile's rows are still in the cache when the gradient needs them again.
    """
    exact = smoothed = error = 0.0
    for start in range(0, len(order), len(tile.targets)):
        rest = order[start:]
        rows = min(len(tile.targets), len(rest))
        score_rows(block, scaling, weights, rest, rows, tile)
        assess(loss, tile, rows)
        smoothed += _weighted_sum(block, start, rows, tile.losses)
        error += _weighted_sum(block, start, rows, tile.errors)
        if len(gradient):
            if len(block.row_weights):
                weigh_slopes(block, rest, rows, 1.0, tile)
            add_rows(block, scaling, rest, rows, tile, gradient)
        for k in range(len(curvatures)):
            for i in range(rows):
                curvatures[k, start + i] = tile.curvatures[k, i]
        if loss.smoothing:
            assess(Loss(loss.code, loss.constant, 0.0), tile, rows)
            exact += _weighted_sum(block, start, rows, tile.losses)
    return exact if loss.smoothing else smoothed, smoothed, error


@kernel
def fill_scores(block: Block, scaling: Scaling, weights: Floats, out: Floats) -> None:
    """Row by row, so that a row's bits do not depend on its place."""
    for row in range(len(out)):
        for k in range(len(weights)):
            out[row, k] = row_score(block, scaling, weights[k], row)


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
            reach[j] = max(reach[j], max(max(abs(xa), abs(xb)), max(abs(xc), abs(xd))))


@kernel
def fill_scaled(block: Block, scaling: Scaling, factors: Floats, out: Floats) -> None:
    """The first columns of `out` become the numbers as trained and the bias's column, times `factors`."""
    x, width = block.numbers, block.numbers.shape[1]
    for row in range(len(x)):
        for j in range(width):
            out[row, j] = (x[row, j] - scaling.centre[j]) * scaling.scale[j] * factors[row]
        out[row, width] = scaling.scale[width] * factors[row]


@kernel
def add_level_products(positions: Codes, scaled: Floats, factors: Floats, gram: Floats) -> None:
    """Adds the levels' rows of the lower triangle of XᵀX, where each row has its levels at `positions`."""
    for row in range(len(positions)):
        factor = factors[row]
        for c in range(positions.shape[1]):
            line = gram[positions[row, c]]
            for j in range(scaled.shape[1]):
                line[j] += factor * scaled[row, j]
            for earlier in range(c + 1):
                line[positions[row, earlier]] += factor * factor
