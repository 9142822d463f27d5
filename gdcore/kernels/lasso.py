"""The minimum of a quadratic plus an l1 penalty, by coordinate descent."""

from typing import NamedTuple

from gdcore.kernels.compiler import inlined, kernel
from gdcore.kernels.types import Codes, Floats


class CurvatureMatrix(NamedTuple):
    """A matrix: dense blocks, a diagonal for the slots outside them, and Σ sign · column · columnᵀ on top."""

    blocks: Floats
    block_of: Codes  # for each slot: its block, or −1
    place_of: Codes
    diagonal: Floats  # of the whole matrix; 0 freezes a slot
    columns: Floats
    signs: Floats


@inlined
def _sweep(
    matrix: CurvatureMatrix,
    gradient: Floats,
    l1: Floats,
    start: Floats,
    w: Floats,
    dense: Floats,
    shadow: Floats,
    everyone: bool,
) -> float:
    """`dense` and `shadow` follow the products of w − start with the blocks and the columns."""
    gain = 0.0
    for j in range(len(w)):
        height = matrix.diagonal[j]
        if height <= 0 or not (everyone or w[j] != 0):
            continue
        block, place, column = matrix.block_of[j], matrix.place_of[j], matrix.columns[j]
        pull, own = gradient[j], height
        for r in range(len(shadow)):
            pull += matrix.signs[r] * column[r] * shadow[r]
            own -= matrix.signs[r] * column[r] * column[r]
        pull += dense[block, place] if block >= 0 else own * (w[j] - start[j])
        free = w[j] - pull / height
        new = free - min(max(free, -l1[j] / height), l1[j] / height)
        move, w[j] = new - w[j], new
        if move != 0:
            gain += height * move * move
            for r in range(len(shadow)):
                shadow[r] += move * column[r]
            for other in range(dense.shape[1] if block >= 0 else 0):
                dense[block, other] += move * matrix.blocks[block, place, other]
    return gain


@kernel
def minimize_lasso(
    matrix: CurvatureMatrix,
    gradient: Floats,
    l1: Floats,
    start: Floats,
    w: Floats,
    dense: Floats,
    shadow: Floats,
    sweeps: int,
) -> bool:
    """Moves `w` from `start`, and says whether it has settled. Most sweeps visit only the weights that are not zero."""
    first = _sweep(matrix, gradient, l1, start, w, dense, shadow, True)
    everyone = False
    for sweep in range(sweeps):
        settled = _sweep(matrix, gradient, l1, start, w, dense, shadow, everyone) <= 1e-8 * first
        if settled and everyone:
            return True
        everyone = settled or sweep % 16 == 15
    return False
