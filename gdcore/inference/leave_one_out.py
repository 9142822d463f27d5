"""Each row's score from the weights that the other rows would give, without refitting.

One Newton step away from the optimum takes the row out: z + w·g·L / (1 − w·h·L), for a row of weight w, slope g and
curvature h, where L = xᵀH⁻¹x. For least squares that is exact.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix.blocks import entries, with_targets
from gdcore.matrix.cholesky import factored, inverse_triangle
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Indices
from gdcore.objective.objective import Objective, row_curvatures
from gdcore.objective.quadratic import Hessian
from gdcore.solvers.curvature import FROM_ALL_ROWS, FROM_SAMPLE, Curvature
from gdcore.solvers.gram import Dense
from gdcore.solvers.newton import QuasiNewton
from gdcore.solvers.preconditioner import NEARLY_SINGULAR
from gdcore.solvers.ridge import weight_count
from gdcore.solvers.state import State

WHOLE_WEIGHTS = 1_024  # up to so many, the whole curvature is inverted
WORK = 2e9  # rows × weights², about a twentieth of a second
ALL_ROWS = 100_000  # up to so many are all judged, as far as that work allows
SAMPLE_ROWS = 20_000
REFITS = 20
FAR_MOVE = 0.5  # of a score


class LeftOut(NamedTuple):
    rows: Indices
    factors: Floats | None  # for how many each stands, where they are a sample
    scores: Floats
    is_valid: np.typing.NDArray[np.bool_]  # not where nothing but the row itself determines its score


def curvature_of(objective: Objective) -> Curvature:
    design = objective.design
    is_whole = objective.live.sum() * design.outputs <= WHOLE_WEIGHTS
    return Curvature(objective, Dense(objective, design.layout.sparse_spans) if is_whole else None)


def measured(objective: Objective, weights: Floats) -> tuple[Curvature, Hessian]:
    """A kink is rounded off widely, so that the curvature is that which many rows would meet."""
    design, curvature = objective.design, curvature_of(objective)
    smoothing = 0.0
    if objective.family.kinked:
        smoothing = 0.2 if design.classes else 0.3 * objective.median_residual(weights) + 1e-100
    effort = FROM_SAMPLE if design.rows * (curvature.side * design.outputs) ** 2 > WORK / 10 else FROM_ALL_ROWS
    return curvature, curvature.hessian(weights, smoothing, effort)


def is_nearly_whole(curvature: Curvature) -> bool:
    """The levels of one category share no row, so a diagonal serves for them."""
    layout, dense = curvature.objective.design.layout, curvature.dense
    outside = set(layout.sparse_spans) - set(dense.spans if dense else ())
    return dense is not None and curvature.joint and len(outside) <= 1 and outside <= layout.levels.keys()


def applies(curvature: Curvature) -> bool:
    """A curvature that is partial or rounded off serves only where no row has much influence.

    Nor does one step see the weights that would leave zero, or reach it, under `l1`.
    """
    objective, design = curvature.objective, curvature.objective.design
    rows_a_weight = design.rows / weight_count(objective) if curvature.dense else 0
    if objective.family.kinked or objective.penalty.has_l1:
        return rows_a_weight >= 200
    return is_nearly_whole(curvature) or rows_a_weight >= 20


def left_out(curvature: Curvature, hessian: Hessian, state: State, shares: Callable[[], Floats | None]) -> LeftOut:
    """`shares` say how much leaves with each row, as a multiple of its weight: more with copies, less for a count."""
    assert state.last
    assert curvature.dense
    objective, weights = curvature.objective, state.last.weights
    whole, outputs = objective.design, len(weights)
    is_large = whole.rows * max(outputs, whole.columns / 50) > ALL_ROWS
    most, work = (SAMPLE_ROWS, WORK / 8) if is_large else (ALL_ROWS, WORK)
    rows, factors = _sample(whole, int(np.clip(work / (curvature.side * outputs) ** 2, 2_000, most)))
    sample = whole if factors is None else whole.take(rows)
    leaving = np.ones(sample.rows) if sample.row_weights is None else sample.row_weights
    scores = objective.scores(weights, sample)
    # Among many rows, copies matter only where they are common enough for a sample to hold some.
    of_rows = shares() if factors is None or sample.row_weights is not None or _has_ties(scores[:, 0]) else None
    leaving = (leaving if of_rows is None else leaving * of_rows[rows]) / whole.total_weight
    ridge = objective.penalty.l2 + (0 if state.bounds is None else state.bounds)
    held = (
        (1e12 * (hessian.heights + 1) * (weights == 0) * (objective.penalty.l1 > 0)) if objective.penalty.has_l1 else 0
    )
    levers = _levers(curvature, hessian.with_added(ridge + held), weights, sample) * leaving[:, None, None]
    lines = row_curvatures(sample.whole, *objective.for_kernels(weights), objective.loss, with_slopes=True)
    moves, leverages = _moves(levers, lines[:outputs].T, lines[outputs:].T)
    scores, is_valid = scores + moves, leverages < (1 - 1e-7 if objective.penalty else 0.999)
    if not is_valid.all():
        scores -= moves * ~is_valid[:, None]
        is_valid |= _forget_own_levels(objective, weights, sample, leaving * ~is_valid, scores)
    return LeftOut(rows, factors, scores, is_valid)


def refit_farthest(found: LeftOut, objective: Objective, weights: Floats, shares: Callable[[], Floats | None]) -> None:
    """One step falls short for the rows that move far, which flatters a plain fit. A small table can afford more."""
    design = objective.design
    if objective.family.quadratic or found.factors is not None:
        return
    moves = abs(found.scores - objective.scores(weights)).max(axis=1) * found.is_valid
    count = min(REFITS, int(WORK / REFITS / (design.rows * weights.size**2)), np.count_nonzero(moves > FAR_MOVE))
    row_weights, of_rows = np.ones(design.rows) if design.row_weights is None else design.row_weights, shares()
    for row in np.argsort(-moves)[:count]:
        rest = row_weights.copy()
        rest[row] *= 0 if of_rows is None else 1 - of_rows[row]
        if rest[row] >= 0:  # copies would have to leave with it
            others = Design(design.layout, with_targets(design.whole, design.whole.targets, rest), design.classes)
            refit = QuasiNewton(replace(objective, design=others), 1e-5).run(weights, steps=3)
            found.scores[row] = objective.scores(refit.point.weights, design.take(row[None]))[0]


def _has_ties(values: Floats) -> bool:
    return len(np.unique(values)) < len(values)


def _sample(design: Design, size: int) -> tuple[Indices, Floats | None]:
    """At random, and with more of a rare class. A row's factor makes up for its chance."""
    if design.rows <= size:
        return np.arange(design.rows), None
    random, targets = np.random.default_rng(0), design.whole.targets
    rows = np.sort(random.choice(design.rows, size, replace=False, shuffle=False))
    factors, classes = np.full(size, design.rows / size), range(design.classes if design.classes <= 20 else 0)
    for rare in [k for k in classes if np.mean(targets[rows] == k) < 0.2 / design.classes]:
        own, others = np.flatnonzero(targets == rare), targets[rows] != rare
        taken = random.permutation(own)[: size // 2 // design.classes]
        rows = np.append(rows[others], taken)
        factors = np.append(factors[others], np.full(len(taken), len(own) / max(len(taken), 1)))
    return rows, factors


def inverse_root(matrix: Floats) -> Floats:
    """R with R·Rᵀ the inverse, without the directions that have no curvature."""
    upper, units, condition = factored(matrix)
    if condition > NEARLY_SINGULAR:
        return np.asarray(inverse_triangle(upper) * units[:, None])
    sizes, directions = np.linalg.eigh(matrix * units * units[:, None])
    kept = sizes > 1e-13 * sizes[-1]
    return np.asarray(directions[:, kept] / np.sqrt(sizes[kept]) * units[:, None])


def _levers(curvature: Curvature, hessian: Hessian, weights: Floats, rows: Design) -> Floats:
    """xᵀH⁻¹x of each row: a matrix by outputs, or only its diagonal where each output has a curvature of its own."""
    assert curvature.dense
    objective, outputs, side = curvature.objective, rows.outputs, curvature.side
    matrices = hessian.matrices
    if (coupling := objective.penalty.coupling) is not None:
        matrices = matrices + np.kron(
            np.eye(matrices.shape[1] // side), coupling[curvature.slots][:, curvature.slots].toarray()
        )
    roots = [part for root in map(inverse_root, matrices) for part in np.split(root, len(root) // side)]
    levers = np.zeros((rows.rows, outputs if curvature.joint else 1, outputs))
    for stretch, matrix in curvature.dense.expanded(rows.whole):
        if curvature.joint:
            images = np.stack([matrix @ root for root in roots], axis=1)
            levers[stretch] = np.einsum("ikr,ilr->ikl", images, images)
        else:
            levers[stretch, 0] = np.transpose([np.square(matrix @ root).sum(axis=1) for root in roots])
    if not curvature.all_dense:
        outside, (numbers, slots, values) = objective.live.copy(), entries(rows.whole)
        outside[curvature.slots] = False
        for banded in curvature.bands(weights, 0.0):
            outside[banded.slots], own = False, (slots >= banded.slots.start) & (slots < banded.slots.stop)
            places, shares = (part.reshape(rows.rows, -1) for part in (slots[own] - banded.slots.start, values[own]))
            for k, inverse in enumerate(banded.inverses()):
                products = inverse[places[:, :, None], places[:, None, :]]
                levers[:, k * curvature.joint, k] += np.einsum("ia,iab,ib->i", shares, products, shares)
        squares = (values * objective.scaling.scale[slots]) ** 2 * outside[slots]
        for k, heights in enumerate(hessian.diagonal):
            levers[:, k * curvature.joint, k] += np.bincount(numbers, squares / (heights[slots] + 1e-300), rows.rows)
    return levers


def _moves(levers: Floats, curvatures: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """How far each row's scores move without it, and its leverage."""
    outputs = slopes.shape[1]
    if levers.shape[1] == 1:
        leverages = levers[:, 0] * (curvatures if outputs == 1 else curvatures * (1 - curvatures))
        return levers[:, 0] * slopes / np.maximum(1 - leverages, 1e-12), leverages.max(axis=1)
    softmax = curvatures[:, :, None] * (np.eye(outputs) - curvatures[:, None, :])
    hat = softmax @ levers
    moves = levers @ np.linalg.solve((1 + 1e-12) * np.eye(outputs) - hat, slopes[:, :, None])
    return moves[:, :, 0], np.trace(hat, axis1=1, axis2=2) / (outputs - 1)


def _forget_own_levels(objective: Objective, weights: Floats, rows: Design, leaving: Floats, scores: Floats) -> Any:
    """Without its only row a level is unseen, and has the average effect of the others. Gives the rows so scored."""
    layout, shares, (numbers, slots, _) = rows.layout, objective.moments.mean, entries(rows.whole)
    own = (shares[slots] <= leaving[numbers] * (1 + 1e-9)) & ~layout.is_number[slots]
    numbers, slots = numbers[own], slots[own]
    averages = layout.with_unseen(weights, shares)
    unseen = np.array([layout.slots[span].stop - 1 for span in layout.levels], np.intp)
    averages = averages[:, unseen[unseen.searchsorted(slots)]]
    np.add.at(scores, numbers, ((averages - weights[:, slots]) / (1 - shares[slots])).T)
    return np.bincount(numbers, minlength=rows.rows) == 1
