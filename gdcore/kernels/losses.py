"""How kernels reach a family's loss. It is compiled apart and called by address, so no kernel knows the families."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types

from gdcore.kernels.compiler import call, callback, inlined, routine
from gdcore.kernels.elementary import exp, log1p
from gdcore.kernels.types import CompiledLoss, Tile

# Of one row: the loss, its slope and curvature in the score, and the error (squared, or 1 for a wrong class).
RowLoss = tuple[float, float, float, float]
# From the score, the target, the family's constant, and the width over which to round off a kink.
LossFunction = Callable[[float, float, float, float], RowLoss]

_NUMBER, _LINE = types.float64, types.CPointer(types.float64)


@cache
def compile_for_passes(loss: LossFunction) -> Any:
    def of_tile(
        z: Any, y: Any, losses: Any, slopes: Any, curvatures: Any, errors: Any, rows: int, constant: float, width: float
    ) -> float:
        for i in range(rows):
            losses[i], slopes[i], curvatures[i], errors[i] = loss(z[i], y[i], constant, width)
        return 0.0

    return callback(of_tile, _NUMBER(*[_LINE] * 6, types.intp, _NUMBER, _NUMBER), loss)


@cache
def compile_for_descent(loss: LossFunction) -> tuple[Any, Any]:
    """The slope alone: of one row, and of a tile."""

    def slope_of_row(z: float, y: float, constant: float) -> float:
        return loss(z, y, constant, 0.0)[1]

    def slopes_of_tile(z: Any, y: Any, slopes: Any, rows: int, constant: float) -> float:
        for i in range(rows):
            slopes[i] = loss(z[i], y[i], constant, 0.0)[1]
        return 0.0

    return (
        callback(slope_of_row, _NUMBER(*[_NUMBER] * 3), loss),
        callback(slopes_of_tile, _NUMBER(*[_LINE] * 3, types.intp, _NUMBER), loss),
    )


@inlined
def _softmax(tile: Tile, rows: int) -> None:
    """Cross-entropy. The leading class stays out of the sum, so that a tiny loss keeps its digits."""
    scores, chances, top, leader, rest = (
        tile.scores,
        tile.curvatures,
        tile.losses,
        tile.errors,
        tile.slopes[0],
    )
    for i in range(rows):
        top[i], leader[i], rest[i] = scores[0, i], 0.0, 0.0
    for k in range(1, len(scores)):
        for i in range(rows):
            leader[i] = k if scores[k, i] > top[i] else leader[i]
            top[i] = max(top[i], scores[k, i])
    for k in range(len(scores)):
        for i in range(rows):
            chances[k, i] = exp(scores[k, i] - top[i])
            rest[i] += 0.0 if leader[i] == k else chances[k, i]
    for i in range(rows):
        tile.losses[i] = top[i] - scores[int(tile.targets[i]), i]
    for i in range(rows):
        tile.losses[i] += log1p(rest[i])
        tile.errors[i] = leader[i] != tile.targets[i]
        rest[i] = 1 / (1 + rest[i])
    for k in range(len(scores) - 1, -1, -1):  # downwards, as the first line of slopes holds the divisor
        for i in range(rows):
            chances[k, i] *= rest[i]
            tile.slopes[k, i] = chances[k, i] - (tile.targets[i] == k)


@inlined
def slope(loss: CompiledLoss, z: float, y: float) -> float:
    return call(loss.slope, (z, y, loss.constant))


@inlined
def fill_slopes(loss: CompiledLoss, tile: Tile, rows: int) -> None:
    if len(tile.scores) > 1:
        assess(loss, tile, rows)
    else:
        given = tile.scores.ctypes.data, tile.targets.ctypes.data
        call(loss.slopes, (given[0], given[1], tile.slopes.ctypes.data, rows, loss.constant))


@routine
def assess(loss: CompiledLoss, tile: Tile, rows: int) -> None:
    """Fills the tile from its scores and targets."""
    if len(tile.scores) > 1:
        _softmax(tile, rows)
    else:
        given = tile.scores.ctypes.data, tile.targets.ctypes.data
        found = tile.losses.ctypes.data, tile.slopes.ctypes.data, tile.curvatures.ctypes.data, tile.errors.ctypes.data
        call(loss.of_tile, given + found + (rows, loss.constant, loss.smoothing))
