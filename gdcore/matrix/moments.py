"""One pass that checks the rows, and learns what scaling and step sizes need."""

from dataclasses import dataclass

import numpy as np

from gdcore import limits
from gdcore.errors import TrainingError, quoted
from gdcore.kernels.passes import sum_entries, sum_moments
from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import entries
from gdcore.matrix.design import Design


@dataclass(frozen=True)
class Moments:
    """The arrays have a value for each slot. The mean of a level is its share of the rows' weight."""

    mean: Floats
    middle: Floats  # the mean, unless an outlier has drawn that far from all usual values
    deviation: Floats
    reach: Floats  # a bound on |x − mean|
    target_mean: float
    target_variance: float


def _block_moments(block: Block, width: int, shift: Floats, target_shift: float) -> tuple[Floats, Floats]:
    """Σ x, Σ x² and the largest |x| of each slot, and the two sums of the target."""
    dense, by_slot = np.zeros((3, len(shift))), np.zeros((width, 3))
    sum_moments(block, shift, *dense)
    by_slot[: len(shift)] = dense.T
    if len(block.starts):
        sum_entries(block, block.row_weights, by_slot[len(shift) + 1 :])
    y = block.targets - target_shift
    weighted = y * block.row_weights if len(block.row_weights) else y
    return by_slot, np.array([weighted.sum(), weighted @ y])


def measure(design: Design) -> Moments:
    return design.kept("moments", None, lambda: _measure(design))


def _measure(design: Design) -> Moments:
    layout, shift = design.layout, np.zeros(design.layout.width)
    # Squares are summed around a value of the column itself, so that a large offset does not cancel.
    head = np.sort(design.whole.numbers[:: max(1, design.rows // 15)].astype(float), axis=0)
    shift[: layout.bias], shift[layout.bias], target_shift = head[len(head) // 2], 1, float(design.whole.targets[0])
    parts = design.map(_block_moments, layout.width, shift[: layout.bias], target_shift)
    total, target = next(parts)
    reach = total[:, 2].copy()
    for by_slot, of_target in parts:
        total += by_slot
        np.maximum(reach, by_slot[:, 2], out=reach)
        target += of_target
    offset, square = total[:, 0] / design.total_weight, total[:, 1] / design.total_weight
    _check(design, ~(np.isfinite(square) & (reach + abs(shift) <= 2 * limits.MAGNITUDE)), reach)
    target_offset, target_square = (target / design.total_weight).tolist()
    spread = np.zeros(layout.width)
    spread[: layout.bias] = head[-1 - len(head) // 5] - head[len(head) // 5]
    return Moments(
        mean=shift + offset,
        middle=shift + offset * ((spread == 0) | (abs(offset) < 100 * spread)),
        deviation=np.sqrt(np.maximum(square - offset**2, 0)),
        reach=reach + abs(offset),
        target_mean=target_shift + target_offset,
        target_variance=max(target_square - target_offset * target_offset, 0.0),
    )


def _check(design: Design, suspect: np.typing.NDArray[np.bool_], reach: Floats) -> None:
    for slot in np.flatnonzero(suspect | ((reach > 0) & (reach < 1 / limits.MAGNITUDE))):
        name, (rows, values) = design.layout.names[design.layout.owners[slot]], _column(design.whole, int(slot))
        at = int(np.argmin(np.isfinite(values)))
        if not np.isfinite(values[at]):
            raise TrainingError("not_finite", f"Column {quoted(name)} holds {values[at]} at index {rows[at]}.", name)
        bounds = f"{1 / limits.MAGNITUDE:g} to {limits.MAGNITUDE:g}"
        raise TrainingError(
            "out_of_range", f"Column {quoted(name)} is not of a size from {bounds}. Change its unit.", name
        )


def _column(block: Block, slot: int) -> tuple[np.typing.NDArray[np.intp], Floats]:
    if slot < block.numbers.shape[1]:
        return np.arange(len(block.numbers)), block.numbers[:, slot]
    rows, slots, values = entries(block)
    return rows[slots == slot], values[slots == slot]
