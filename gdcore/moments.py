"""One pass that checks the rows, and learns what scaling and step sizes need."""

from dataclasses import dataclass

import numpy as np

from gdcore import limits
from gdcore.design import Design, Layout
from gdcore.errors import TrainingError, quoted
from gdcore.kernels.passes import sum_moments
from gdcore.kernels.types import Block, Floats, Scaling


@dataclass(frozen=True)
class Moments:
    mean: Floats  # of each number column
    deviation: Floats
    reach: Floats  # a bound on |x − mean|
    shares: Floats  # of the rows' weight, at the slot of each level
    target_mean: float
    target_variance: float


def _block_moments(block: Block, layout: Layout, shift: Floats, target_shift: float) -> tuple[Floats, ...]:
    sums, squares, reach = np.zeros((3, layout.bias))
    sum_moments(block, shift, sums, squares, reach)
    row_weights = block.row_weights if len(block.row_weights) else None
    counts = np.zeros(layout.width)
    for codes, slots in zip(block.codes.T, layout.categories, strict=True):
        counts[slots] = np.bincount(codes, row_weights, slots.stop - slots.start + 1)[:-1]
    y = block.targets - target_shift
    weighted = y if row_weights is None else y * row_weights
    return np.concatenate([sums, squares, counts, [weighted.sum(), weighted @ y]]), reach


def measure(design: Design) -> Moments:
    layout, numbers = design.layout, design.layout.bias
    # Squares are summed around a value of the column itself, so that a large offset does not cancel.
    head = np.sort(design.whole.numbers[:15], axis=0)
    shift, target_shift = head[len(head) // 2], float(design.whole.targets[0])
    total, reach = np.zeros(2 * numbers + layout.width + 2), np.zeros(numbers)
    for sums, block_reach in design.map(_block_moments, layout, shift, target_shift):
        total += sums
        np.maximum(reach, block_reach, out=reach)
    total /= design.total_weight
    offset, square = total[:numbers], total[numbers : 2 * numbers]
    _check(design, ~(np.isfinite(square) & (reach + abs(shift) <= 2 * limits.MAGNITUDE)), reach)
    return Moments(
        mean=shift + offset,
        deviation=np.sqrt(np.maximum(square - offset**2, 0)),
        reach=reach + abs(offset),
        shares=total[2 * numbers : -2],
        target_mean=float(target_shift + total[-2]),
        target_variance=max(float(total[-1] - total[-2] ** 2), 0.0),
    )


def _check(design: Design, suspect: np.typing.NDArray[np.bool_], reach: Floats) -> None:
    for slot in np.flatnonzero(suspect | ((reach > 0) & (reach < 1 / limits.MAGNITUDE))):
        name, values = design.layout.names[design.layout.number_columns[slot]], design.whole.numbers[:, slot]
        row = int(np.argmin(np.isfinite(values)))
        if not np.isfinite(values[row]):
            raise TrainingError("not_finite", f"Column {quoted(name)} holds {values[row]} at index {row}.", name)
        bounds = f"{1 / limits.MAGNITUDE:g} to {limits.MAGNITUDE:g}"
        raise TrainingError(
            "out_of_range", f"Column {quoted(name)} is not of a size from {bounds}. Change its unit.", name
        )


def standardized(layout: Layout, moments: Moments, fit_bias: bool) -> Scaling:
    """A constant column is frozen where the bias does its work, and otherwise left as it is."""
    scaling = layout.unscaled(fit_bias)
    varies = moments.deviation > 0
    np.divide(1, moments.deviation, out=scaling.scale[: layout.bias], where=varies)
    scaling.scale[: layout.bias] *= varies if fit_bias else varies | (moments.mean != 0)
    return scaling._replace(centre=moments.mean) if fit_bias else scaling


def mean_squares(layout: Layout, moments: Moments, scaling: Scaling) -> Floats:
    """Of each slot's column as trained: the diagonal of XᵀX / n."""
    squares = moments.shares.copy()
    squares[: layout.bias] = moments.deviation**2 + (moments.mean - scaling.centre) ** 2
    squares[layout.bias] = 1
    return squares * scaling.scale**2
