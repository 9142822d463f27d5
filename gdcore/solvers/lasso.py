"""Newton steps under an l1 penalty: by a full matrix, or by that of a working set of a wide table's columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from gdcore import limits
from gdcore.kernels.lasso import CurvatureMatrix, minimize_lasso
from gdcore.kernels.passes import fill_scaled
from gdcore.kernels.types import Block, Floats, Scaling
from gdcore.matrix.blocks import new_block
from gdcore.matrix.cholesky import Factor, cholesky
from gdcore.matrix.design import BLOCK_CELLS
from gdcore.matrix.layout import Indices
from gdcore.objective.family import Loss
from gdcore.objective.objective import Objective, own_curvatures

ROUNDS = 200
DAMPING = 1e-10  # of the diagonal, against collinear columns
FIRST_COLUMNS = 64
_POWERS = np.linspace(1, 0, 8)[:, None]
PASSES_A_STEP = 750  # columns² of a working set, over the table's: its matrix then costs about thirty passes


class Enough(NamedTuple):
    """When weights are so near the minimum that a step can gain no more than `gain`."""

    gain: float
    factor: Factor | None = None  # of the curvature, or of less. Without it, any direction may be all but flat.

    def holds(self, heights: Floats, gradient: Floats, l1: Floats, w: Floats) -> bool:
        pulls = np.where(w, gradient + l1 * np.sign(w), gradient - np.clip(gradient, -l1, l1))
        if self.factor and self.factor.condition:
            return self.factor.inverse_form(pulls) / 2 <= self.gain
        return bool((pulls**2 / (heights + 1e-300)).sum() <= DAMPING * self.gain)


def lasso_step(matrix: Floats, gradient: Floats, l1: Floats, start: Floats, enough: Enough) -> Floats:
    """To the minimum of a quadratic around `start` plus the penalty.

    Coordinate descent soon finds which weights are zero, but crawls among correlated ones. Those are solved for.
    """
    size, w, moved = len(start), start.copy(), np.zeros((1, len(start)))
    places, heights = np.arange(size, dtype=np.int32), matrix.diagonal() * (1 + DAMPING)
    sweeps = 8 + size // 20 + 100_000 // size**2  # as dear as a solve
    for _ in range(ROUNDS):
        moving = _working_set(heights, gradient + moved[0], l1, w)
        part = CurvatureMatrix(matrix[None], 0 * places, places, heights * moving, np.empty((size, 0)), np.empty(0))
        is_settled = minimize_lasso(part, gradient, l1, start, w, moved, np.empty(0), sweeps)
        if enough.holds(heights, gradient + moved[0], l1, w):
            break
        if not is_settled and (is_settled := _solve_support(matrix, gradient + moved[0], l1, w)):
            moved[0] = matrix @ (w - start)
        if is_settled and (abs(gradient + moved[0]) <= l1 * (1 + 1e-9))[(w == 0) & (l1 > 0) & (heights > 0)].all():
            break
    return w - start


def _working_set(heights: Floats, gradient: Floats, l1: Floats, w: Floats) -> NDArray[np.bool_]:
    """The weights that are not zero, and as many that pull hardest. A height of 0 is a slot that is not trained."""
    is_in: NDArray[np.bool_] = (heights > 0) & ((w != 0) | (l1 == 0))
    excess = np.where((heights > 0) & ~is_in, abs(gradient) - l1, 0) / np.sqrt(heights + 1e-300)
    pulling, room = np.flatnonzero(excess > 0), max(is_in.sum(), FIRST_COLUMNS)
    is_in[pulling[np.argsort(-excess[pulling], kind="stable")[:room]]] = True
    return is_in


def _solve_support(matrix: Floats, slopes: Floats, l1: Floats, w: Floats) -> bool:
    """Moves the weights that are not zero to their minimum, and drops any that reaches zero. False if singular."""
    support = np.flatnonzero((w != 0) | (l1 == 0))
    own, pull = matrix.take(support, axis=0).take(support, axis=1), (slopes + l1 * np.sign(w))[support]
    own.flat[:: len(own) + 1] *= 1 + DAMPING
    while len(support):
        if (upper := cholesky(own)) is None:
            return False
        step = lapack.dpotrs(upper, -pull)[0]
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


def working_set_step(objective: Objective, gradient: Floats, weights: Floats, enough: Enough) -> Floats | None:
    """Moves the weights that are not zero, and as many that pull hardest. None where that is dear or does not apply."""
    design, penalty = objective.design, objective.penalty
    if design.outputs > 1 or design.layout.sparse_spans or penalty.earlier or not objective.family.newton:
        return None
    (slopes,), (start,) = gradient, weights
    slots = np.flatnonzero(_working_set(objective.mean_squares * objective.live, slopes, penalty.l1, start))
    if not 0 < len(slots) <= min(limits.DECOMPOSED_WEIGHTS, (PASSES_A_STEP * design.columns) ** 0.5):
        return None
    own, step = (slopes[slots], penalty.l1[slots], start[slots]), objective.zeros()
    if not objective.family.quadratic or not enough.holds(objective.mean_squares[slots], *own):
        gram = _gram(objective, start, slots)
        step[0, slots] = lasso_step(gram + penalty.curvature(slots) if penalty.has_l2 else gram, *own, enough)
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
