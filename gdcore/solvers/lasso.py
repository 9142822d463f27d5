"""Newton steps under an l1 penalty: by a full matrix, or by that of a working set of a wide table's columns."""

import numpy as np
from scipy.linalg import lapack

from gdcore import limits
from gdcore.kernels.lasso import CurvatureMatrix, minimize_lasso
from gdcore.kernels.types import Block, Floats, Scaling
from gdcore.matrix.layout import Indices
from gdcore.objective.family import Loss
from gdcore.objective.objective import Objective, own_curvatures

ROUNDS = 200
FIRST_COLUMNS = 64
_POWERS = np.linspace(1, 0, 8)[:, None]
PASSES_A_STEP = 750  # columns² of a working set, over the table's: its matrix then costs about thirty passes


def lasso_step(matrix: Floats, gradient: Floats, l1: Floats, start: Floats) -> Floats:
    """To the minimum of a quadratic around `start` plus the penalty.

    Coordinate descent soon finds which weights are zero, but crawls among correlated ones. Those are solved for.
    """
    size, w = len(start), start.copy()
    matrix = matrix * (1 + 1e-10 * np.eye(size))
    places = np.arange(size, dtype=np.int32)
    whole = CurvatureMatrix(
        matrix[None], 0 * places, places, matrix.diagonal().copy(), np.empty((size, 0)), np.empty(0)
    )
    sweeps = 12 + 100_000 // size**2  # as dear as a solve
    for _ in range(ROUNDS):
        moved = (matrix @ (w - start))[None]
        if minimize_lasso(whole, gradient, l1, start, w, moved, np.empty(0), sweeps):
            break
        if _solve_support(matrix, gradient + moved[0], l1, w):
            slopes = gradient + matrix @ (w - start)
            if (abs(slopes) <= l1 * (1 + 1e-9))[(w == 0) & (l1 > 0)].all():
                break
    return w - start


def _solve_support(matrix: Floats, slopes: Floats, l1: Floats, w: Floats) -> bool:
    """Moves the weights that are not zero to their minimum, and drops any that reaches zero. False if singular."""
    support = np.flatnonzero((w != 0) | (l1 == 0))
    own, pull = matrix[support][:, support], (slopes + l1 * np.sign(w))[support]
    while len(support):
        _, step, failed = lapack.dposv(own.T, -pull)
        if failed:
            return False
        here, is_penalized = w[support], l1[support] > 0
        if not (crossing := (here * (here + step) < 0) & is_penalized).any():
            w[support] += step
            break
        reach = np.divide(-here, step, out=np.full(len(step), np.inf), where=crossing)
        lengths = reach.min() ** _POWERS  # the shortest stops one weight, and is sure to gain
        moves = np.where(lengths >= reach, -here, lengths * step)
        move = moves[(moves * (pull + moves @ own / 2)).sum(axis=1).argmin()]
        w[support] += move
        left = (w[support] != 0) | ~is_penalized
        support, own, pull = support[left], own[left][:, left], (pull + own @ move)[left]
    return True


def working_set_step(objective: Objective, gradient: Floats, weights: Floats) -> Floats | None:
    """Moves the weights that are not zero, and as many that pull hardest. None where that is dear or does not apply."""
    design, penalty = objective.design, objective.penalty
    if design.outputs > 1 or design.layout.sparse_spans or penalty.earlier or not objective.family.newton:
        return None
    (slopes,), (start,) = gradient, weights
    is_free = objective.live & ((start != 0) | (penalty.l1 == 0))
    excess = np.where(objective.live & ~is_free, abs(slopes) - penalty.l1, 0) / np.sqrt(objective.mean_squares + 1e-300)
    entering = np.argsort(-excess, kind="stable")[: min(max(is_free.sum(), FIRST_COLUMNS), (excess > 0).sum())]
    slots = np.union1d(np.flatnonzero(is_free), entering)
    if not 0 < len(slots) <= min(limits.DECOMPOSED_WEIGHTS, (PASSES_A_STEP * design.columns) ** 0.5):
        return None
    gram = design.sum(_block_gram, *objective.for_kernels(weights), objective.loss, slots) / design.total_weight
    step = objective.zeros()
    step[0, slots] = lasso_step(gram + penalty.curvature(slots), slopes[slots], penalty.l1[slots], start[slots])
    return step


def _block_gram(block: Block, scaling: Scaling, weights: Floats, loss: Loss, slots: Indices) -> Floats:
    columns = slots[slots < block.numbers.shape[1]]
    scaled = np.ones((len(block.numbers), len(slots)))  # the last is the bias, if it is trained
    scaled[:, : len(columns)] = (block.numbers.take(columns, axis=1) - scaling.centre[columns]) * scaling.scale[columns]
    scaled *= np.sqrt(own_curvatures(block, scaling, weights, loss)).T
    return scaled.T @ scaled
