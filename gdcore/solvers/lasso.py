"""Newton steps under an l1 penalty: by a full matrix, or by that of a working set of a wide table's columns."""

import numpy as np
from scipy.linalg import lapack

from gdcore import limits
from gdcore.kernels.lasso import CurvatureMatrix, minimize_lasso
from gdcore.kernels.passes import fill_scaled
from gdcore.kernels.types import Block, Floats, Scaling
from gdcore.matrix.blocks import new_block
from gdcore.matrix.design import BLOCK_CELLS
from gdcore.matrix.layout import Indices
from gdcore.objective.family import Loss
from gdcore.objective.objective import Objective, own_curvatures

ROUNDS = 200
DAMPING = 1e-10  # of the diagonal, against collinear columns
FIRST_COLUMNS = 64
_POWERS = np.linspace(1, 0, 8)[:, None]
PASSES_A_STEP = 750  # columns² of a working set, over the table's: its matrix then costs about thirty passes


def _promise(heights: Floats, gradient: Floats, l1: Floats, w: Floats) -> float:
    """About what the weights would gain, each moving alone."""
    pulls = np.where(w, gradient + l1 * np.sign(w), np.maximum(abs(gradient) - l1, 0))
    return float((pulls**2 / (heights + 1e-300)).sum())


def lasso_step(matrix: Floats, gradient: Floats, l1: Floats, start: Floats, negligible: float = 0.0) -> Floats:
    """To the minimum of a quadratic around `start` plus the penalty.

    Coordinate descent soon finds which weights are zero, but crawls among correlated ones. Those are solved for.
    """
    size, w = len(start), start.copy()
    places, heights = np.arange(size, dtype=np.int32), matrix.diagonal() * (1 + DAMPING)
    if _promise(heights, gradient, l1, start) <= negligible:
        return np.zeros(size)
    whole = CurvatureMatrix(matrix[None], 0 * places, places, heights, np.empty((size, 0)), np.empty(0))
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
    own, pull = matrix.take(support, axis=0).take(support, axis=1), (slopes + l1 * np.sign(w))[support]
    own.flat[:: len(own) + 1] *= 1 + DAMPING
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
        support, own, pull = support[left], own.compress(left, axis=0).compress(left, axis=1), (pull + own @ move)[left]
    return True


def working_set_step(objective: Objective, gradient: Floats, weights: Floats, negligible: float) -> Floats | None:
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
    own, step = (slopes[slots], penalty.l1[slots], start[slots]), objective.zeros()
    if not objective.family.quadratic or _promise(objective.mean_squares[slots], *own) > negligible:
        gram = _gram(objective, start, slots)
        step[0, slots] = lasso_step(gram + penalty.curvature(slots) if penalty.has_l2 else gram, *own, negligible)
    return step


def _gram(objective: Objective, weights: Floats, slots: Indices) -> Floats:
    """All other weights are zero, so these columns alone give the scores."""
    design = objective.design
    with_bias = np.union1d(slots, design.layout.bias)
    scaling = Scaling(*(part[with_bias] for part in objective.scaling))
    given = scaling, weights[None, with_bias], objective.loss, with_bias[:-1]
    is_narrow = design.rows * len(slots) <= BLOCK_CELLS // 2
    gram = _block_gram(design.whole, *given) if is_narrow else design.sum(_block_gram, *given)
    return np.asarray(gram[: len(slots), : len(slots)] / design.total_weight)


def _block_gram(block: Block, scaling: Scaling, weights: Floats, loss: Loss, columns: Indices) -> Floats:
    narrow = new_block(block.numbers.take(columns, axis=1), None, None, None, *block[4:])
    scaled = np.empty((len(narrow.numbers), len(columns) + 1))
    fill_scaled(narrow, scaling, np.sqrt(own_curvatures(narrow, scaling, weights, loss)[0]), scaled)
    return scaled.T @ scaled
