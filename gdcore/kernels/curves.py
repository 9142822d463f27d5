"""Where numbers lie between knots, and how much a pair of binned columns could explain."""

import numpy as np

from gdcore.kernels.compiler import kernel
from gdcore.kernels.types import Codes, Floats


@kernel
def spread(x: Floats, knots: Floats, filled: int, slots: Codes, values: Floats) -> None:
    """Splits each of a row's first `filled` entries between the two knots beside its x."""
    for row in range(len(x)):
        low, left = 0, len(knots) - 1
        while left > 1:
            half = left // 2
            low += half * (knots[low + half] <= x[row])
            left -= half
        share = min(max((x[row] - knots[low]) / (knots[low + 1] - knots[low]), 0.0), 1.0)
        for entry in range(filled - 1, -1, -1):
            slot, value = slots[row, entry] * len(knots) + low, values[row, entry]
            slots[row, 2 * entry], slots[row, 2 * entry + 1] = slot, slot + 1
            values[row, 2 * entry], values[row, 2 * entry + 1] = value * (1 - share), value * share


@kernel
def score_cells(
    bins: Codes,
    sizes: Codes,
    pairs: Codes,
    slopes: Floats,
    curvatures: Floats,
    prior: float,
    cells: Floats,
    out: Floats,
) -> None:
    """For each pair of lines of `bins`, over its cells: Σ pull² / (mass + prior), and Σ mass / (mass + prior)."""
    for pair in range(len(pairs)):
        first, second, width = bins[pairs[pair, 0]], bins[pairs[pair, 1]], sizes[pairs[pair, 1]]
        count = min(np.int64(sizes[pairs[pair, 0]]) * width, len(cells))
        for cell in range(count):
            cells[cell, 0] = cells[cell, 1] = 0.0
        for row in range(len(slopes)):
            at = np.int64(first[row]) * width + second[row]
            if at >= count:  # of so many cells, few are in use
                at %= count
            cells[at, 0] += slopes[row]
            cells[at, 1] += curvatures[row]
        for cell in range(count):
            out[pair, 0] += cells[cell, 0] ** 2 / (cells[cell, 1] + prior)
            out[pair, 1] += cells[cell, 1] / (cells[cell, 1] + prior)
