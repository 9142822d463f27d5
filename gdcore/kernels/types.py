"""The values that kernels take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore.kernels.compiler import inlined

Floats = NDArray[np.float64]
Codes = NDArray[np.int32]
Order = NDArray[np.uint32]


class Block(NamedTuple):
    """Rows of a design matrix, as the caller gave them."""

    numbers: Floats
    codes: Codes
    targets: Floats
    row_weights: Floats  # empty where every row weighs 1


class Scaling(NamedTuple):
    """How a block meets the weights, whose slots are: the numbers, the bias, each category's levels."""

    centre: Floats  # a number is trained as (x − centre) · scale
    scale: Floats  # one for each slot; 0 freezes the slot
    first_slots: Codes  # of each category


class Loss(NamedTuple):
    code: int
    constant: float = 0.0  # Huber's delta, or the quantile
    smoothing: float = 0.0  # the width over which a kink is rounded off


class Tile(NamedTuple):
    """Working space for as many rows as stay in the cache. The first three have a line for each output."""

    scores: Floats
    slopes: Floats
    curvatures: Floats  # for softmax: the probabilities
    targets: Floats
    losses: Floats
    errors: Floats  # squared, or 1 for a wrong class


def tile_space(outputs: int, rows: int) -> Floats:
    return np.empty((3 * outputs + 3, rows))


@inlined
def tile_in(space: Floats) -> Tile:
    k = len(space) // 3 - 1
    return Tile(space[:k], space[k : 2 * k], space[2 * k : 3 * k], space[3 * k], space[3 * k + 1], space[3 * k + 2])
