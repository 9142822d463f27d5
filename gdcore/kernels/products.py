"""The dense block and the bias: rows times weights, and slopes times rows.

Scaling happens on the way, so the data is never copied.
"""

from gdcore.kernels.compiler import inlined, prefetch, routine
from gdcore.kernels.types import Block, Floats, Order, Scaling, Tile

CACHE_LINE = 8  # float64s
AHEAD = 8  # rows
WIDE = 128  # columns from which the processor follows consecutive rows well by itself


@inlined
def fetch_row(block: Block, row: int) -> None:
    """Too many requests stall the step, and the processor adds the neighbours of what is asked for by itself."""
    width = block.numbers.shape[1]
    end = width + CACHE_LINE - 1 if width < 2 * WIDE else 4 * CACHE_LINE
    for j in range(0, end, CACHE_LINE if width < 4 * CACHE_LINE else 2 * CACHE_LINE):
        prefetch(block.numbers, row * width + j)
    prefetch(block.targets, row)


@inlined
def row_weight(block: Block, row: int) -> float:
    return block.row_weights[row] if len(block.row_weights) else 1.0


@inlined
def row_score(block: Block, scaling: Scaling, w: Floats, row: int) -> float:
    """x·w + b"""
    x, z = block.numbers[row], 0.0
    for j in range(len(x)):
        z += (x[j] - scaling.centre[j]) * scaling.scale[j] * w[j]
    return z + float(w[len(x)]) + (block.offsets[row] if len(block.offsets) else 0.0)


@inlined
def add_row(block: Block, scaling: Scaling, row: int, amount: float, out: Floats) -> None:
    """out += amount · x"""
    x = block.numbers[row]
    for j in range(len(x)):
        out[j] += amount * ((x[j] - scaling.centre[j]) * scaling.scale[j])
    out[len(x)] += amount * scaling.scale[len(x)]


@inlined
def row_at(order: Order | None, i: int) -> int:
    """Without an order, the block's rows as they lie. numba compiles the two cases apart."""
    return i if order is None else int(order[i])


@inlined
def _fetch_two(block: Block, order: Order | None, first: int) -> None:
    """Each of the two products asks for half of the next tile, so that memory is never idle."""
    width = block.numbers.shape[1]
    if order is None:
        for j in range(0, 2 * width if width < WIDE else 0, CACHE_LINE):
            prefetch(block.numbers, first * width + j)
    else:
        for i in range(first, min(first + 2, len(order))):
            fetch_row(block, order[i])


@routine
def score_rows(block: Block, scaling: Scaling, weights: Floats, order: Order | None, rows: int, tile: Tile) -> None:
    """Scores the first `rows` of `order`: four at a time, which then share each load of a weight."""
    x, centre, scale, fours = block.numbers, scaling.centre, scaling.scale, rows // 4
    for k in range(len(weights)):
        w, scores = weights[k], tile.scores[k]
        bias = w[x.shape[1]]
        for four in range(fours):
            if k == 0:
                _fetch_two(block, order, rows + 2 * four)
            i = 4 * four
            a, b, c, d = row_at(order, i), row_at(order, i + 1), row_at(order, i + 2), row_at(order, i + 3)
            za = zb = zc = zd = 0.0
            for j in range(x.shape[1]):
                factor = scale[j] * w[j]
                za += (x[a, j] - centre[j]) * factor
                zb += (x[b, j] - centre[j]) * factor
                zc += (x[c, j] - centre[j]) * factor
                zd += (x[d, j] - centre[j]) * factor
            scores[i], scores[i + 1], scores[i + 2], scores[i + 3] = za + bias, zb + bias, zc + bias, zd + bias
        for i in range(4 * fours if len(block.offsets) else 0):
            scores[i] += block.offsets[row_at(order, i)]
        for i in range(4 * fours, rows):
            scores[i] = row_score(block, scaling, w, row_at(order, i))
    for i in range(rows):
        tile.targets[i] = block.targets[row_at(order, i)]


@routine
def add_rows(block: Block, scaling: Scaling, order: Order | None, rows: int, tile: Tile, out: Floats) -> None:
    """out += Σ slope · x over the first `rows` of `order`."""
    x, centre, scale, fours = block.numbers, scaling.centre, scaling.scale, rows // 4
    for k in range(len(out)):
        slopes, total, for_bias = tile.slopes[k], out[k], 0.0
        for four in range(fours):
            if k == 0:
                _fetch_two(block, order, rows + 2 * (fours + four))
            i = 4 * four
            a, b, c, d = row_at(order, i), row_at(order, i + 1), row_at(order, i + 2), row_at(order, i + 3)
            sa, sb, sc, sd = slopes[i], slopes[i + 1], slopes[i + 2], slopes[i + 3]
            for_bias += (sa + sb) + (sc + sd)
            for j in range(x.shape[1]):
                m = centre[j]
                total[j] += scale[j] * (
                    sa * (x[a, j] - m) + sb * (x[b, j] - m) + sc * (x[c, j] - m) + sd * (x[d, j] - m)
                )
        total[x.shape[1]] += for_bias * scale[x.shape[1]]
        for i in range(4 * fours, rows):
            add_row(block, scaling, row_at(order, i), slopes[i], total)


@inlined
def weigh_slopes(block: Block, order: Order | None, rows: int, factor: float, tile: Tile) -> None:
    for k in range(len(tile.slopes)):
        for i in range(rows):
            tile.slopes[k, i] *= factor * row_weight(block, row_at(order, i))
