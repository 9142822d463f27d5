"""The method `exact`: least squares by SVD."""

from gdcore import limits
from gdcore.errors import TrainingError
from gdcore.matrix.layout import Layout
from gdcore.objective.objective import Point
from gdcore.solvers.gram import Dense, basis_by_svd
from gdcore.solvers.solver import Solver


def check_width(layout: Layout) -> None:
    if len(layout.weight_slots) > limits.DECOMPOSED_WEIGHTS:
        message = (
            f"The method exact takes up to {limits.DECOMPOSED_WEIGHTS:,} weights, and this model has "
            f"{len(layout.weight_slots):,}. The method auto reaches the same optimum."
        )
        raise TrainingError("too_many_weights", message)


class ExactSolver(Solver):
    def step(self, _out_of_time: bool) -> Point:
        """To the shortest solution."""
        objective = self.objective
        dense = Dense(objective, objective.design.layout.sparse_spans)
        basis, weights = basis_by_svd(objective, dense), objective.zeros()
        weights[0, dense.slots], self.redundancy[dense.slots] = basis.solution, basis.redundancy
        # One step of refinement against the rows themselves wins back the digits that the SVD rounded off.
        gradient = objective.penalty.added_to(objective.at(weights).gradient, weights)
        weights[0, dense.slots] -= basis.vectors @ (gradient[0, dense.slots] @ basis.vectors)
        self.stop_reason = "converged"
        return objective.at(weights, with_gradient=False)
