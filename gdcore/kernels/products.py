"""Rows times weights, and slopes times rows. Scaling happens on the way, so the data is never copied."""

from gdcore.kernels.compiler import inlined, prefetch, routine
from gdcore.kernels.types import Block, Floats, Order, Scaling, Tile

CACHE_LINE = 8  # float64s
AHEAD = 8  # rows


@inlined
def fetch_row(block: Block, row: int) -> None:
    width = block.numbers.shape[1]
    for j in range(0, width + CACHE_LINE - 1, CACHE_LINE):
        prefetch(block.numbers, row * width + j)
    prefetch(block.codes, row * block.codes.shape[1])
    prefetch(block.targets, row)


@inlined
def row_weight(block: Block, row: int) -> float:
    return block.row_weights[row] if len(block.row_weights) else 1.0


@inlined
def _level_score(block: Block, scaling: Scaling, w: Floats, row: int) -> float:
    z = float(w[block.numbers.shape[1]])
    for c in range(block.codes.shape[1]):
        z += w[scaling.first_slots[c] + int(block.codes[row, c])]
    return z


@inlined
def _add_to_levels(block: Block, scaling: Scaling, row: int, amount: float, out: Floats) -> None:
    for c in range(block.codes.shape[1]):
        slot = scaling.first_slots[c] + block.codes[row, c]
        out[slot] += amount * scaling.scale[slot]


@inlined
def row_score(block: Block, scaling: Scaling, w: Floats, row: int) -> float:
    """x·w + b"""
    x, z = block.numbers[row], 0.0
    for j in range(len(x)):
        z += (x[j] - scaling.centre[j]) * scaling.scale[j] * w[j]
    return z + _level_score(block, scaling, w, row)


@inlined
def add_row(block: Block, scaling: Scaling, row: int, amount: float, out: Floats) -> None:
    """out += amount · x"""
    x = block.numbers[row]
    for j in range(len(x)):
        out[j] += amount * ((x[j] - scaling.centre[j]) * scaling.scale[j])
    out[len(x)] += amount * scaling.scale[len(x)]
    _add_to_levels(block, scaling, row, amount, out)


@routine
def score_rows(block: Block, scaling: Scaling, weights: Floats, order: Order, rows: int, tile: Tile) -> None:
    """Scores the first `rows` of `order`: four at a time, which then share each load of a weight."""
    x, centre, scale = block.numbers, scaling.centre, scaling.scale
    for k in range(len(weights)):
        w, scores = weights[k], tile.scores[k]
        for i in range(0, rows - 3, 4):
            if k == 0:
                for ahead in range(i + AHEAD, min(i + AHEAD + 4, len(order))):
                    fetch_row(block, order[ahead])
            a, b, c, d = order[i], order[i + 1], order[i + 2], order[i + 3]
            za = zb = zc = zd = 0.0
            for j in range(x.shape[1]):
                factor = scale[j] * w[j]
                za += (x[a, j] - centre[j]) * factor
                zb += (x[b, j] - centre[j]) * factor
                zc += (x[c, j] - centre[j]) * factor
                zd += (x[d, j] - centre[j]) * factor
            scores[i], scores[i + 1], scores[i + 2], scores[i + 3] = za, zb, zc, zd
        for i in range(rows - rows % 4):
            scores[i] += _level_score(block, scaling, w, order[i])
        for i in range(rows - rows % 4, rows):
            scores[i] = row_score(block, scaling, w, order[i])
    for i in range(rows):
        tile.targets[i] = block.targets[order[i]]


@routine
def add_rows(block: Block, scaling: Scaling, order: Order, rows: int, tile: Tile, out: Floats) -> None:
    """out += Σ slope · x over the first `rows` of `order`."""
    x, centre, scale = block.numbers, scaling.centre, scaling.scale
    for k in range(len(out)):
        slopes, total = tile.slopes[k], out[k]
        for i in range(0, rows - 3, 4):
            a, b, c, d = order[i], order[i + 1], order[i + 2], order[i + 3]
            sa, sb, sc, sd = slopes[i], slopes[i + 1], slopes[i + 2], slopes[i + 3]
            for j in range(x.shape[1]):
                m = centre[j]
                total[j] += scale[j] * (
                    sa * (x[a, j] - m) + sb * (x[b, j] - m) + sc * (x[c, j] - m) + sd * (x[d, j] - m)
                )
        for_bias = 0.0
        for i in range(rows - rows % 4):
            for_bias += slopes[i]
        total[x.shape[1]] += for_bias * scale[x.shape[1]]
        for i in range(rows - rows % 4):
            _add_to_levels(block, scaling, order[i], slopes[i], total)
        for i in range(rows - rows % 4, rows):
            add_row(block, scaling, order[i], slopes[i], total)


@inlined
def weigh_slopes(block: Block, order: Order, rows: int, factor: float, tile: Tile) -> None:
    for k in range(len(tile.slopes)):
        for i in range(rows):
            tile.slopes[k, i] *= factor * row_weight(block, order[i])
