"""Steps on the sparse block that cost a row's entries, although the ridge and the centring move every weight.

Both move all weights alike, so they are kept as two numbers until `settle`: a weight is
factor · (stored + drift · centre · scale). A fixed slot takes no part, and its weight meets the unscaled column.
"""

from typing import NamedTuple

from gdcore.kernels.compiler import inlined, routine
from gdcore.kernels.sparse import entries_of, entry_value
from gdcore.kernels.types import Block, Floats

FACTOR, DRIFT, CENTRE_SCORE = range(3)  # the last is Σ centre · scale · weight, which every score lacks
SETTLED = (1.0, 0.0, 0.0)


class SparseScaling(NamedTuple):
    scale: Floats
    centre: Floats  # times the scale
    centre_square: float  # its sum of squares


@inlined
def lazy_score(block: Block, scaling: SparseScaling, w: Floats, pending: Floats, row: int) -> float:
    z = fixed = 0.0
    for entry in entries_of(block, row):
        j, x = block.slots[entry], entry_value(block, entry)
        z += x * scaling.scale[j] * (w[j] + pending[DRIFT] * scaling.centre[j] if scaling.centre_square else w[j])
        fixed += 0.0 if scaling.scale[j] else x * w[j]
    return float(pending[FACTOR] * z + fixed - pending[CENTRE_SCORE])


@inlined
def lazy_add(block: Block, scaling: SparseScaling, row: int, amount: float, w: Floats, pending: Floats) -> None:
    """w += amount · x"""
    step, along_centre = amount / pending[FACTOR], 0.0
    for entry in entries_of(block, row):
        j = block.slots[entry]
        x = entry_value(block, entry) * scaling.scale[j]
        w[j] += step * x
        along_centre += x * scaling.centre[j] if scaling.centre_square else 0.0
    pending[DRIFT] -= step
    pending[CENTRE_SCORE] += amount * (along_centre - scaling.centre_square)


@inlined
def lazy_multiply(scaling: SparseScaling, factor: float, w: Floats, pending: Floats) -> None:
    pending[FACTOR] *= factor
    pending[CENTRE_SCORE] *= factor
    if pending[FACTOR] < 1e-60:
        settle(scaling, w, pending)


@routine
def settle(scaling: SparseScaling, w: Floats, pending: Floats) -> None:
    """Makes the stored weights the true ones."""
    factor, drift, centre_score = pending[FACTOR], pending[DRIFT], 0.0
    for j in range(len(w) if factor != 1 or scaling.centre_square else 0):
        w[j] = factor * (w[j] + drift * scaling.centre[j]) if scaling.scale[j] else w[j]
        centre_score += scaling.centre[j] * w[j]
    pending[FACTOR], pending[DRIFT], pending[CENTRE_SCORE] = 1.0, 0.0, centre_score
