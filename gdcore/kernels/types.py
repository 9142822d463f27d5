"""The values that kernels take."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore.kernels.compiler import inlined

Floats = NDArray[np.float64]
Codes = NDArray[np.int32]
Order = NDArray[np.uint32]


class Block(NamedTuple):
    """Rows of a design matrix, unscaled: a dense block of numbers, and a sparse block in compressed rows.

    The slots of the weights are the numbers', the bias's, and then the sparse block's.
    """

    numbers: Floats
    starts: NDArray[np.uint64]  # where each row's entries start, and the last one's end; empty without a sparse block
    slots: NDArray[np.uint32]  # of each entry, counted within the sparse block
    values: Floats  # of each entry; empty where all are 1
    targets: Floats
    row_weights: Floats  # empty where every row weighs 1
    offsets: Floats  # added to each row's score; empty where there are none


class Scaling(NamedTuple):
    """A column is trained as (x − centre) · scale. A scale of 0 fixes the slot's weight."""

    centre: Floats
    scale: Floats


class CompiledLoss(NamedTuple):
    """The addresses of a family's machine code, and its arguments."""

    of_tile: int
    slope: int
    slopes: int
    constant: float
    smoothing: float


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
