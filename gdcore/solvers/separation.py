"""Weights that have no finite optimum, because they separate some rows perfectly, and the bound that they get.

The other weights keep the values that they tend to as these run off, which are R's. Only along the directions that no
other row determines are the weights then drawn back, by a ridge as strong as one row.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import Notice, listed
from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import entries
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Layout
from gdcore.matrix.scaling import with_all_levels
from gdcore.objective.objective import Objective
from gdcore.objective.quadratic import Hessian
from gdcore.solvers.curvature import Curvature
from gdcore.solvers.stopping import FAR

Mask = NDArray[np.bool_]

FLAT = 1e-6  # of the curvature that a direction had at the start


def _block_level_totals(block: Block, width: int, classes: int) -> Any:
    """For each slot of the sparse block: its rows in each class, or its sum of the target."""
    rows, slots, values = entries(block)
    if not classes:
        return np.bincount(slots, block.targets[rows] * values, width)[None]
    return np.bincount(block.targets.astype(np.intp)[rows] * width + slots, values, classes * width).reshape(-1, width)


def one_sided_levels(objective: Objective) -> Floats:
    """By output and slot: ∓1 where a level lacks a class or has only zero counts, so that its weight runs off."""
    design, layout = objective.design, objective.design.layout
    if not objective.family.separable or not layout.levels:
        return objective.zeros()
    in_use = ~layout.is_number & (objective.moments.mean > 0) & (objective.live | objective.live[layout.bias])
    in_use[layout.bias] = False
    totals = design.sum(_block_level_totals, layout.width, design.classes)
    lacking = ((totals == 0) & totals.any(axis=1, keepdims=True) & in_use).astype(float)
    return np.asarray(lacking[:1] - lacking[1:] if design.classes == 2 else -lacking)


def far_start(objective: Objective, one_sided: Floats) -> Floats:
    """With those levels as good as at infinity, which spares the many steps on the way there."""
    return objective.design.layout.from_baselines(objective.constant_model() + FAR * one_sided)


def one_row_ridge(objective: Objective, weights: Floats) -> float:
    """A prior of standard normal weights. Counts in any unit get the same, since their dispersion follows the unit."""
    design, deviance = objective.design, 2 * objective.at(weights, with_gradient=False).loss
    dispersion = 1.0 if design.classes else max(deviance, 1e-3 * objective.moments.target_mean)
    return dispersion / design.observations


class Bounded(NamedTuple):
    objective: Objective  # which trains every level
    weights: Floats
    ridge: Floats  # for each slot; 0 where it has a finite optimum
    rows: Design  # that are separated


class _Directions(NamedTuple):
    """Orthonormal ones for each matrix of a Hessian, and single slots beside those."""

    places: Any
    bases: list[Floats]
    single: Mask

    def part_of(self, weights: Floats) -> Floats:
        part = weights * self.single
        for places, basis in zip(self.places, self.bases, strict=True):
            part.flat[places] = basis @ (weights.flat[places] @ basis)
        return part

    def solve(self, hessian: Hessian, gradient: Floats) -> Floats:
        step = np.divide(gradient, hessian.diagonal, out=np.zeros(gradient.shape), where=self.single)
        for places, basis, matrix in zip(self.places, self.bases, hessian.matrices, strict=True):
            inverse = np.linalg.pinv(basis.T @ matrix @ basis, 1e-13, hermitian=True)
            step.flat[places] = basis @ (inverse @ (gradient.flat[places] @ basis))
        return step


def bound(objective: Objective, near: Floats, limit: Floats) -> Bounded | None:
    """From weights that are far along their way, and much further. None where all rows are separated, or none."""
    layout, means = objective.design.layout, objective.moments.mean
    if objective.live[layout.bias]:
        objective = replace(objective, scaling=with_all_levels(layout, objective.scaling, of_products=False))
    curvature = Curvature(objective)
    at_limit, at_start = (curvature.hessian(weights) for weights in (limit, objective.constant_model()))
    flat = (at_limit.heights < FLAT * at_start.heights).any(axis=0)
    weights = layout.from_averages(near, means * ~flat) if objective.live[layout.bias] else near
    free, sizes = _free_directions(objective, weights, at_limit, at_start)
    probe = free.part_of(np.random.RandomState(0).normal(size=weights.shape))
    moves = objective.moves(probe)
    moved = np.flatnonzero((np.ptp(moves, axis=1) if len(weights) > 1 else abs(moves[:, 0])) > 1e-5)
    if not len(moved) or (len(moved) == objective.design.rows and len(weights) == 1):
        return None
    l2, rows = one_row_ridge(objective, near), objective.design.take(moved)
    ridge = l2 * (objective.live & (np.arange(layout.width) != layout.bias))
    separated = Curvature(replace(objective, design=rows), curvature.dense)
    weights = _minimize_along(free, separated, weights, ridge * (objective.design.total_weight / rows.total_weight))
    # A level's direction is spread over its whole category, so levels go by their own curvature.
    return Bounded(objective, weights, ridge * np.where(layout.is_number, sizes > 1e-3, flat), rows)


def _free_directions(
    objective: Objective, weights: Floats, at_limit: Hessian, at_start: Hessian
) -> tuple[_Directions, Floats]:
    """Those that have lost their curvature or never had any, and how far each slot takes part in the former."""
    single = (at_limit.diagonal < FLAT * at_start.diagonal) & objective.live
    single.flat[at_limit.places] = False
    bases, sizes, loss = [], single.astype(float), objective.at(weights, with_gradient=False).loss
    for places, now, before in zip(at_limit.places, at_limit.matrices, at_start.matrices, strict=True):
        units = np.maximum(before.diagonal(), 1e-300) ** -0.5
        squares, vectors = np.linalg.eigh(before * units * units[:, None])
        vectors, kept = vectors * units[:, None], squares > 1e-12
        whitened = vectors[:, kept] / np.sqrt(squares[kept])
        ratios, turns = np.linalg.eigh(whitened.T @ now @ whitened)
        # One far outlier flattens a direction too, but the other rows would feel the loss of its weight.
        felt = ratios * (weights.flat[places] @ before @ whitened @ turns) ** 2
        vanished = whitened @ turns[:, (ratios < FLAT) & (felt < 1e-5 * loss)]
        idle = np.linalg.qr(vectors[:, ~kept])[0]
        bases.append(np.linalg.qr(np.hstack([idle, vanished]))[0])
        sizes.flat[places] = np.linalg.norm(bases[-1][:, idle.shape[1] :], axis=1)
    return _Directions(at_limit.places, bases, single), sizes.max(axis=0)


def _minimize_along(free: _Directions, curvature: Curvature, weights: Floats, ridge: Floats) -> Floats:
    """Newton's method, with steps that are halved until they gain."""
    objective = curvature.objective

    def penalised(trial: Floats) -> tuple[float, Floats]:
        point = objective.at(trial)
        return point.loss + float(np.sum(ridge * trial**2)) / 2, point.gradient + ridge * trial

    value, gradient = penalised(weights := weights - free.part_of(weights))
    for _ in range(100):
        step = free.solve(curvature.hessian(weights).with_added(ridge), gradient)
        if not np.vdot(step, gradient) > 1e-15 * value:
            break
        while not (trial := penalised(weights - step))[0] <= value:
            step /= 2
        weights, (value, gradient) = weights - step, trial
    return weights


def one_sided_notices(objective: Objective, one_sided: Floats, remedy: str) -> list[Notice]:
    layout = objective.design.layout
    columns = [layout.spans[span].name for span, slots in layout.levels.items() if one_sided[:, slots].any()]
    fault = "lacks a class" if objective.design.classes else "has only zero counts"
    message = f"A level of {listed(columns)} {fault}, so its weight has no finite optimum. {remedy}"
    return [Notice(code="one_sided_level", message=message, column=columns[0])] if columns else []


def separable_notices(layout: Layout, classes: int, sizes: Floats, remedy: str) -> list[Notice]:
    """`sizes` say how far each slot takes part."""
    columns, what = layout.names_by_size(sizes, 0.25), "classes" if classes else "zero counts from the others"
    message = (
        f"The features separate the {what} perfectly, in all rows or in some, most of all by {listed(columns, 5)}. "
        f"The rows alone then set no bound on the weights. {remedy} If a column gives the target away, exclude it."
    )
    return [Notice(code="separable", message=message, column=columns[0] if len(columns) == 1 else None)] * bool(columns)


def runaway_notices(
    objective: Objective, newton_step: Floats, weights: Floats, errors: float, remedy: str
) -> list[Notice]:
    """Where only some rows are separated, the weights that still grow are the ones at fault."""
    layout, one_sided = objective.design.layout, one_sided_levels(objective)
    direction = newton_step if errors else weights
    sizes = abs(direction - direction[0] * (len(direction) > 1)).max(axis=0) * objective.reach
    if errors and one_sided.any():
        sizes *= layout.is_number & (sizes > 0.1)
    notices = separable_notices(layout, objective.design.classes, sizes, remedy)
    return one_sided_notices(objective, one_sided, remedy) + notices
