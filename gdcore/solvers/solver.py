"""What the training loop asks of a method."""

import numpy as np

from gdcore.objective.objective import Objective, Point
from gdcore.objective.quadratic import Hessian
from gdcore.solvers.curvature import Curvature
from gdcore.solvers.state import State, StopReason


class Solver:
    """It keeps all that it needs to go on in `state`."""

    def __init__(self, objective: Objective, state: State) -> None:
        self.objective, self.state = objective, state
        self.stop_reason: StopReason | None = None  # once it sees no use in another step
        self.redundancy = np.zeros(objective.design.layout.width)  # each slot's part in collinear directions

    @property
    def needs_ridge(self) -> bool:
        """Whether it waits for `add_ridge`. Left alone, it adds a mild one at its next step."""
        return False

    def add_ridge(self, l2: float) -> None:
        raise NotImplementedError

    def sampled_curvature(self) -> tuple[Curvature, Hessian] | None:
        """Where one that was measured on a sample has served the steps, and so need not be measured again."""
        return None

    def step(self, out_of_time: bool, /) -> Point | None:
        """Works for a short while. Gives the point at which an epoch ended, if one did. Out of time, it ends one."""
        raise NotImplementedError
