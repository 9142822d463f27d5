"""What `l2=auto` does where the rows cannot pin the weights down."""

from dataclasses import replace

import numpy as np

from gdcore.errors import Notice, listed
from gdcore.kernels.types import Block, Floats
from gdcore.methods.auto import Solver
from gdcore.moments import measure
from gdcore.objective import Objective
from gdcore.splits import folds
from gdcore.state import Approach


def _block_level_totals(block: Block, first_slots: Floats, width: int, classes: int) -> Floats:
    """For each level: its rows in each class, or its sum of the target."""
    slots = block.codes + first_slots
    if not classes:
        return np.bincount(slots.ravel(), np.repeat(block.targets, slots.shape[1]), width)[:, None].astype(float)
    cells = slots * np.intp(classes) + block.targets.astype(np.intp)[:, None]
    return np.bincount(cells.ravel(), minlength=width * classes).reshape(width, classes).astype(float)


def one_sided_columns(objective: Objective) -> list[str]:
    """Categories with a level that lacks a class, or whose counts are all zero: its weight has no finite optimum."""
    design, layout = objective.design, objective.design.layout
    if not objective.family.separable or not layout.categories:
        return []
    totals = design.sum(_block_level_totals, layout.first_slots, layout.width, design.classes)
    lacking = (
        (totals == 0).any(axis=1) & (objective.moments.shares > 0) & (objective.live | objective.live[layout.bias])
    )
    spans = zip(layout.category_columns, layout.categories, strict=True)
    return [layout.names[column] for column, slots in spans if lacking[slots].any()]


def one_sided_notice(objective: Objective, columns: list[str], remedy: str) -> Notice:
    fault = "lacks a class" if objective.design.classes else "has only zero counts"
    message = f"A level of {listed(columns)} {fault}, so its weight has no finite optimum. {remedy}"
    return Notice("one_sided_level", message, columns[0])


def separable_notice(objective: Objective, approach: Approach, remedy: str) -> Notice:
    # Where only some rows are separated, the weights that still grow are the ones at fault.
    direction = approach.step if approach.point.errors else approach.point.weights
    sizes = abs(direction - direction[0] * (len(direction) > 1)).max(axis=0) * objective.reach
    columns = objective.design.layout.names_by_size(sizes, 0.25)
    what = "classes" if objective.design.classes else "zero counts from the others"
    message = (
        f"The features separate the {what} perfectly, in all rows or in some, most of all by {listed(columns, 5)}. "
        f"The rows alone then set no bound on the weights. {remedy} If a column gives the target away, exclude it."
    )
    return Notice("separable", message, columns[0] if len(columns) == 1 else None)


def wide_notice(objective: Objective, remedy: str) -> Notice:
    message = (
        f"There are more weights ({objective.live.sum():,}, the bias included) than rows ({objective.design.rows:,}), "
        f"so the rows alone do not determine them. {remedy}"
    )
    return Notice("more_weights_than_rows", message)


def is_wide(objective: Objective) -> bool:
    return bool(objective.live.sum() > objective.design.rows)


def mild_ridge(objective: Objective) -> float:
    """As much as a prior of standard normal weights: it bounds them, and hardly moves those that the rows fix."""
    return 1 / objective.design.rows


def best_ridge(objective: Objective) -> float:
    """Cross-validated, from a strong ridge down until held-out rows stop gaining."""
    design = objective.design
    if design.rows < 10:
        return mild_ridge(objective)
    parts = [(design.take(kept), design.take(held)) for kept, held in folds(design.whole.targets, design.classes, 5, 0)]
    fits = [replace(objective, design=kept, moments=measure(kept)) for kept, _ in parts]
    weights = [fit.constant_model() for fit in fits]
    best, least = mild_ridge(objective), np.inf
    for l2 in mild_ridge(objective) * 10 ** np.arange(4, -1.5, -0.5):
        weights = [
            Solver(replace(fit, l2=l2), 1e-5).run(start).point.weights for fit, start in zip(fits, weights, strict=True)
        ]
        held_out = (replace(objective, design=held) for _, held in parts)
        loss = sum(rows.at(fitted, with_gradient=False).loss for rows, fitted in zip(held_out, weights, strict=True))
        if loss < least:
            best, least = float(f"{l2:.2g}"), loss
        elif loss > 1.02 * least:
            break
    return best
