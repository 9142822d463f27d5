"""Each loss, once. It sees a score z and a target y, and gives its value, slope, curvature and error.

Where the true curvature can vanish or turn negative, a positive stand-in takes its place.
"""

import math
from collections.abc import Callable
from typing import TypeVar

from gdcore.kernels.compiler import formula, inlined, routine
from gdcore.kernels.elementary import exp, expm1, log, log1p
from gdcore.kernels.types import Loss, Tile

LINEAR, LOGISTIC, SIGMOID, HINGE, POISSON, GAMMA, HUBER, QUANTILE = range(8)

Terms = tuple[float, float, float, float]
RowLoss = Callable[[float, float, Loss], Terms]
Arguments = TypeVar("Arguments")


@formula
def _wrong(z: float, y: float) -> float:
    return 1 - y if z > 0 else y


@formula
def _odds(margin: float) -> tuple[float, float, float]:
    """exp(−|margin|), σ(−margin) and σ′(margin). None overflows, and none is a difference near 1."""
    small = exp(-abs(margin))
    large = 1 / (1 + small)
    return small, small * large if margin > 0 else large, small * large * large


@formula
def _kink(r: float, smoothing: float) -> tuple[float, float, float]:
    """|r| as a hyperbola, its slope, and a curvature that does not vanish far from the kink."""
    size = math.sqrt(r * r + smoothing * smoothing) if smoothing > 0 else abs(r)
    inverse = 1 / size if size > 0 else 0.0
    return size, r / size if size > 0 else 0.0, smoothing * inverse * inverse


@formula
def linear(z: float, y: float, _: Loss) -> Terms:
    return (z - y) ** 2 / 2, z - y, 1.0, (z - y) ** 2


@formula
def logistic(z: float, y: float, _: Loss) -> Terms:
    t = 2 * y - 1
    small, miss, spread = _odds(t * z)
    return (0.0 if t * z > 0 else -t * z) + log1p(small), -t * miss, spread, _wrong(z, y)


@formula
def sigmoid(z: float, y: float, _: Loss) -> Terms:
    t = 2 * y - 1
    _small, miss, spread = _odds(t * z)
    return miss * miss / 2, -t * miss * spread, spread * spread, _wrong(z, y)


@formula
def hinge(z: float, y: float, loss: Loss) -> Terms:
    t = 2 * y - 1
    size, sign, bend = _kink(1 - t * z, loss.smoothing)
    return (size + (1 - t * z)) / 2, -t * (sign + 1) / 2, bend / 2, _wrong(z, y)


@formula
def poisson(z: float, y: float, _: Loss) -> Terms:
    mean, excess = exp(z), z - log(y)
    # In terms of ln(mean / y), large counts do not cancel.
    return y * (expm1(excess) - excess) if y > 0 else mean, mean - y, mean, (mean - y) ** 2


@formula
def gamma(z: float, y: float, _: Loss) -> Terms:
    shortfall = log(y) - z
    relative = expm1(shortfall)
    return relative - shortfall, -relative, exp(shortfall), (exp(z) - y) ** 2


@formula
def huber(z: float, y: float, loss: Loss) -> Terms:
    r, delta = z - y, loss.constant
    if abs(r) <= delta:
        return r * r / 2, r, 1.0, r * r
    return delta * (abs(r) - delta / 2), math.copysign(delta, r), delta / abs(r), r * r


@formula
def quantile(z: float, y: float, loss: Loss) -> Terms:
    size, sign, bend = _kink(z - y, loss.smoothing)
    tilt = 1 - 2 * loss.constant
    return (size + tilt * (z - y)) / 2, (sign + tilt) / 2, bend / 2, (z - y) ** 2


@inlined
def _with_loss(code: int, action: Callable[[RowLoss, Arguments], float], arguments: Arguments) -> float:
    """Chosen by an integer, as a function passed from Python would defeat the disk cache."""
    if code == LINEAR:
        return action(linear, arguments)
    if code == LOGISTIC:
        return action(logistic, arguments)
    if code == SIGMOID:
        return action(sigmoid, arguments)
    if code == HINGE:
        return action(hinge, arguments)
    if code == POISSON:
        return action(poisson, arguments)
    if code == GAMMA:
        return action(gamma, arguments)
    if code == HUBER:
        return action(huber, arguments)
    return action(quantile, arguments)


@inlined
def _one_slope(row_loss: RowLoss, arguments: tuple[float, float, Loss]) -> float:
    return row_loss(*arguments)[1]


@inlined
def _each_row(row_loss: RowLoss, arguments: tuple[Loss, Tile, int]) -> float:
    loss, tile, rows = arguments
    for i in range(rows):
        terms = row_loss(tile.scores[0, i], tile.targets[i], loss)
        tile.losses[i], tile.slopes[0, i], tile.curvatures[0, i], tile.errors[i] = terms
    return 0.0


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
def slope(loss: Loss, z: float, y: float) -> float:
    return _with_loss(loss.code, _one_slope, (z, y, loss))


@routine
def assess(loss: Loss, tile: Tile, rows: int) -> None:
    """Fills the tile from its scores and targets."""
    if len(tile.scores) > 1:
        _softmax(tile, rows)
    else:
        _with_loss(loss.code, _each_row, (loss, tile, rows))
