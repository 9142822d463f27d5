"""The Cholesky factor of a dense matrix."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from gdcore.kernels.types import Floats


class Factor(NamedTuple):
    upper: Floats  # at a unit diagonal
    units: Floats  # that give it one
    condition: float  # the reciprocal of the condition number; 0 if it had to be damped

    def solve(self, vector: Floats) -> Floats:
        solved: Floats = self.units * lapack.dpotrs(self.upper, self.units * vector)[0]
        return solved

    def inverse_form(self, vector: Floats) -> float:
        """vᵀA⁻¹v"""
        half = blas.dtrsv(self.upper, self.units * vector, trans=1)
        return float(half @ half)


def cholesky(matrix: Floats) -> Floats | None:
    """None unless it is positive definite. NumPy's lets other threads run, and SciPy's does not."""
    try:
        return np.linalg.cholesky(matrix.T).T
    except np.linalg.LinAlgError:
        return None


def factored(matrix: Floats) -> Factor:
    heights = matrix.diagonal()
    units = np.maximum(heights, 1e-30 * heights.max() + 1e-200) ** -0.5
    for damping in (0.0, 1e-12, 1e-8, 1e-4, 1.0):
        unit_matrix = matrix * units
        unit_matrix *= units[:, None]
        unit_matrix.flat[:: len(units) + 1] += damping
        if (upper := cholesky(unit_matrix)) is not None:
            return Factor(upper, units, 0.0 if damping else lapack.dpocon(upper, 1.0)[0])
    return Factor(np.eye(len(units)), units, 0.0)


def inverse_triangle(upper: Floats) -> Floats:
    """A large one by halves, since SciPy holds the GIL."""
    if (half := len(upper) // 2) < 400:
        return np.asarray(lapack.dtrtri(upper)[0])
    first, second = inverse_triangle(upper[:half, :half]), inverse_triangle(upper[half:, half:])
    return np.block([[first, -first @ upper[:half, half:] @ second], [np.zeros((len(second), half)), second]])
