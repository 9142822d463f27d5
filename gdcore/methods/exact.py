"""The method `exact`: least squares by SVD."""

import numpy as np

from gdcore import limits
from gdcore.design import Layout
from gdcore.errors import TrainingError
from gdcore.gram import Dense, basis_by_svd
from gdcore.kernels.types import Floats
from gdcore.objective import Objective
from gdcore.state import Point


def check_width(layout: Layout) -> None:
    if len(layout.weight_slots) > limits.DECOMPOSED_WEIGHTS:
        message = (
            f"The method exact takes up to {limits.DECOMPOSED_WEIGHTS:,} weights, and this model has "
            f"{len(layout.weight_slots):,}. The method auto reaches the same optimum."
        )
        raise TrainingError("too_many_weights", message)


def least_squares(objective: Objective) -> tuple[Point, Floats]:
    """The shortest solution, and how far each slot takes part in collinear directions."""
    dense = Dense(objective, range(len(objective.design.layout.categories)))
    basis = basis_by_svd(objective, dense)
    weights, redundancy = objective.zeros(), np.zeros(objective.design.layout.width)
    weights[0, dense.slots], redundancy[dense.slots] = basis.solution, basis.redundancy
    # One step of refinement against the rows themselves wins back the digits that the SVD rounded off.
    gradient = objective.at(weights).gradient + objective.l2_by_slot * weights
    weights[0, dense.slots] -= basis.vectors @ (gradient[0, dense.slots] @ basis.vectors)
    return objective.at(weights, with_gradient=False), redundancy
