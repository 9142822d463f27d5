"""Each update rule, once, with the constants of `torch.optim`.

A rule takes one weight's gradient and its two memories. It gives the direction, the direction's
gain on a steady gradient (which scales the l1 shrinkage to match), and the new memories.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from gdcore.kernels.compiler import formula, inlined, routine
from gdcore.kernels.elementary import expm1
from gdcore.kernels.types import Codes, Floats

PLAIN, MOMENTUM, NESTEROV, ADAGRAD, RMSPROP, ADADELTA, ADAM = range(7)
MEMORIES = 4  # two for the rule, two for the l1 shrinkage


class Coupling(NamedTuple):
    """The entries of a penalty's matrix off its diagonal, which draw neighbouring weights together."""

    rows: Codes
    columns: Codes
    values: Floats


class Update(NamedTuple):
    code: int
    rate: float
    momentum: float
    l1: Floats  # for each slot
    l2: Floats
    coupling: Coupling
    saves_shrinkage: bool  # l1 shrinkage unused at zero is kept for later, or noise would undo every zero
    forgetting: float = 1.0  # times the share that each step has in the mean squares of rmsprop and adadelta


Move = tuple[float, float, float, float]
Rule = Callable[[float, float, float, float, float], Move]


@formula
def plain(g: float, a: float, b: float, _momentum: float, _step: float) -> Move:
    return g, 1.0, a, b


@formula
def momentum(g: float, velocity: float, b: float, beta: float, _step: float) -> Move:
    velocity = beta * velocity + g
    return velocity, 1 / (1 - beta), velocity, b


@formula
def nesterov(g: float, velocity: float, b: float, beta: float, _step: float) -> Move:
    velocity = beta * velocity + g
    return g + beta * velocity, 1 / (1 - beta), velocity, b


@formula
def adagrad(g: float, squares: float, b: float, _momentum: float, _step: float) -> Move:
    squares += g * g
    gain = 1 / (math.sqrt(squares) + 1e-10)
    return gain * g, gain, squares, b


@formula
def rmsprop(g: float, square: float, b: float, forgetting: float, _step: float) -> Move:
    new = 0.01 * forgetting
    square = (1 - new) * square + new * g * g
    gain = 1 / (math.sqrt(square) + 1e-8)
    return gain * g, gain, square, b


@formula
def adadelta(g: float, square: float, moved: float, forgetting: float, _step: float) -> Move:
    new = 0.1 * forgetting
    square = (1 - new) * square + new * g * g
    gain = math.sqrt((moved + 1e-6) / (square + 1e-6))
    return gain * g, gain, square, (1 - new) * moved + new * (gain * g) ** 2


@formula
def adam(g: float, mean: float, square: float, _momentum: float, step: float) -> Move:
    mean, square = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g * g
    for_mean, for_square = -1 / expm1(step * math.log(0.9)), -1 / expm1(step * math.log(0.999))
    gain = 1 / (math.sqrt(square * for_square) + 1e-8)
    return gain * mean * for_mean, gain, mean, square


@inlined
def _each_weight(rule: Rule, update: Update, step: int, w: Floats, gradient: Floats, memory: Floats) -> None:
    first, second, rate = memory[0], memory[1], update.rate
    constant = update.forgetting if update.code in (RMSPROP, ADADELTA) else update.momentum
    for j in range(len(w)):
        g = gradient[j] + update.l2[j] * w[j]
        direction, gain, first[j], second[j] = rule(g, first[j], second[j], constant, float(step))
        w[j] -= rate * direction
        gradient[j] = rate * gain


@inlined
def _shrink(update: Update, w: Floats, rates: Floats, memory: Floats) -> None:
    """The l1 penalty moves each weight towards zero, and never past it."""
    owed_down, owed_up = memory[2], memory[3]
    for j in range(len(w)):
        down = rates[j] * update.l1[j] + (owed_down[j] if update.saves_shrinkage else 0.0)
        up = rates[j] * update.l1[j] + (owed_up[j] if update.saves_shrinkage else 0.0)
        taken = min(max(w[j], -up), down)
        w[j] -= taken
        owed_down[j], owed_up[j] = down - taken, up + taken


@inlined
def adagrad_on_slot(rate: float, j: int, w: Floats, gradient: Floats, memory: Floats) -> None:
    """Adagrad leaves a weight without a gradient as it is, so a step need visit only the others."""
    direction, _, memory[0, j], _ = adagrad(gradient[j], memory[0, j], 0.0, 0.0, 0.0)
    w[j] -= rate * direction
    gradient[j] = 0.0


@routine
def apply_update(update: Update, step: int, weights: Floats, gradients: Floats, memories: Floats) -> None:
    """Step number `step`, from 1. It leaves the gradient at zero."""
    for k in range(len(weights)):
        w, gradient, memory = weights[k], gradients[k], memories[k]
        for entry, value in enumerate(update.coupling.values):
            gradient[update.coupling.rows[entry]] += value * w[update.coupling.columns[entry]]
        if update.code == PLAIN:
            _each_weight(plain, update, step, w, gradient, memory)
        elif update.code == MOMENTUM:
            _each_weight(momentum, update, step, w, gradient, memory)
        elif update.code == NESTEROV:
            _each_weight(nesterov, update, step, w, gradient, memory)
        elif update.code == ADAGRAD:
            _each_weight(adagrad, update, step, w, gradient, memory)
        elif update.code == RMSPROP:
            _each_weight(rmsprop, update, step, w, gradient, memory)
        elif update.code == ADADELTA:
            _each_weight(adadelta, update, step, w, gradient, memory)
        else:
            _each_weight(adam, update, step, w, gradient, memory)
        if len(update.l1):
            _shrink(update, w, gradient, memory)
        for j in range(len(w)):
            gradient[j] = 0.0
