"""What `l2=auto` does where the rows cannot pin the weights down."""

from typing import Any

import numpy as np

from gdcore.errors import Notice, listed
from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import entries
from gdcore.objective.objective import Objective
from gdcore.solvers.state import NewtonState


def _block_level_totals(block: Block, width: int, classes: int) -> Any:
    """For each slot of the sparse block: its rows in each class, or its sum of the target."""
    rows, slots, values = entries(block)
    if not classes:
        return np.bincount(slots, block.targets[rows] * values, width)[:, None]
    cells = slots * classes + block.targets.astype(np.intp)[rows]
    return np.bincount(cells, values, width * classes).reshape(width, classes)


def one_sided_columns(objective: Objective) -> list[str]:
    """Categories with a level that lacks a class, or whose counts are all zero: its weight has no finite optimum."""
    design, layout = objective.design, objective.design.layout
    if not objective.family.separable or not layout.levels:
        return []
    totals = design.sum(_block_level_totals, layout.width, design.classes)
    lacking = (totals == 0).any(axis=1) & (objective.moments.mean > 0) & (objective.live | objective.live[layout.bias])
    return [layout.spans[span].name for span, slots in layout.levels.items() if lacking[slots].any()]


def remedy(l2: float) -> str:
    return f"A ridge of l2={l2:.3g} was added. Set l2 to choose another."


def one_sided_notice(objective: Objective, columns: list[str], remedy: str) -> Notice:
    fault = "lacks a class" if objective.design.classes else "has only zero counts"
    message = f"A level of {listed(columns)} {fault}, so its weight has no finite optimum. {remedy}"
    return Notice(code="one_sided_level", message=message, column=columns[0])


def separable_notice(objective: Objective, newton: NewtonState, remedy: str) -> Notice:
    # Where only some rows are separated, the weights that still grow are the ones at fault.
    direction = newton.step if newton.point.errors else newton.point.weights
    sizes = abs(direction - direction[0] * (len(direction) > 1)).max(axis=0) * objective.reach
    columns = objective.design.layout.names_by_size(sizes, 0.25)
    what = "classes" if objective.design.classes else "zero counts from the others"
    message = (
        f"The features separate the {what} perfectly, in all rows or in some, most of all by {listed(columns, 5)}. "
        f"The rows alone then set no bound on the weights. {remedy} If a column gives the target away, exclude it."
    )
    return Notice(code="separable", message=message, column=columns[0] if len(columns) == 1 else None)


def wide_notice(objective: Objective, remedy: str) -> Notice:
    message = (
        f"There are more weights ({objective.live.sum():,}, the bias included) than different rows "
        f"({different_rows(objective):,}), so the rows alone do not determine them. {remedy}"
    )
    return Notice(code="more_weights_than_rows", message=message)


def row_keys(objective: Objective) -> Floats:
    """A number for each row that only its copies share. Their order does not depend on the rows' or on any unit."""
    random, spread = np.random.RandomState(0), objective.moments.target_variance**0.5 or 1.0
    scores = objective.scores(objective.design.layout.random_weights(random))[:, 0]
    return scores + (objective.design.whole.targets - objective.moments.target_mean) * (random.normal() / spread)


def different_rows(objective: Objective) -> int:
    return len(np.unique(row_keys(objective)))


def may_be_wide(weights: int, rows: int) -> bool:
    """Copies of a row tell no more than the row with a weight would, but a long table is not searched for them."""
    return rows < 10 * weights


def is_wide(objective: Objective) -> bool:
    weights = int(objective.live.sum())
    return may_be_wide(weights, objective.design.rows) and weights > different_rows(objective)


def mild_ridge(objective: Objective) -> float:
    """As much as a prior of standard normal weights: it bounds them, and hardly moves those that the rows fix."""
    return 1 / objective.design.rows
