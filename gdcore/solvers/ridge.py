"""The ridges of `l2=auto`, and when the rows are too few for the weights."""

import numpy as np

from gdcore.errors import Notice
from gdcore.kernels.types import Floats
from gdcore.objective.objective import Objective


def remedy(l2: float) -> str:
    return f"A ridge of l2={l2:.3g} was added. Set l2 to choose another."


def wide_notice(objective: Objective, remedy: str) -> Notice:
    message = (
        f"There are more weights ({weight_count(objective):,}, the bias included) than different rows "
        f"({different_rows(objective):,}), so the rows alone do not determine them. {remedy}"
    )
    return Notice(code="more_weights_than_rows", message=message)


def weight_count(objective: Objective) -> int:
    """Of one output, and without the baselines."""
    layout = objective.design.layout
    return int(np.count_nonzero(objective.live & layout.has_weight) + objective.live[layout.bias])


def row_keys(objective: Objective) -> Floats:
    """A number for each row that only its copies share. Their order does not depend on the rows' or on any unit."""
    random, spread = np.random.RandomState(0), objective.moments.target_variance**0.5 or 1.0
    scores = objective.scores(objective.design.layout.random_weights(random))[:, 0]
    return scores + (objective.design.whole.targets - objective.moments.target_mean) * (random.normal() / spread)


def different_rows(objective: Objective) -> int:
    return len(np.unique(row_keys(objective)))


def is_wide(objective: Objective) -> bool:
    """Copies of a row tell no more than the row with a weight would, but a long table is not searched for them."""
    weights = weight_count(objective)
    return objective.design.rows < 10 * weights and weights > different_rows(objective)


def unit(objective: Objective) -> float:
    """The size of the loss over that of a squared score, by which a ridge does not depend on the target's unit."""
    if objective.design.classes:
        return 1.0
    loss = objective.at(objective.constant_model(), with_gradient=False).loss
    return (2 * loss / (objective.moments.target_variance or 1 if objective.family.link.name == "identity" else 1)) or 1


def mild_ridge(objective: Objective) -> float:
    """As much as a prior of standard normal weights: it bounds them, and hardly moves those that the rows fix."""
    return unit(objective) / objective.design.observations
