"""A measured curvature, and the steps that follow from it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.linalg import blas

from gdcore.kernels.lasso import CurvatureMatrix, minimize_lasso
from gdcore.kernels.types import Floats
from gdcore.matrix.cholesky import Factor, factored
from gdcore.matrix.layout import Indices
from gdcore.objective.objective import Objective
from gdcore.solvers.bands import Banded
from gdcore.solvers.gram import Dense
from gdcore.solvers.lasso import Enough, lasso_step

Pairs = list[tuple[Floats, Floats]]

NEARLY_SINGULAR = 1e-10  # the reciprocal of a condition number


class Preconditioner:
    """Full matrices over the dense slots (one for all outputs, or one each), bands over curves, else a diagonal."""

    def __init__(
        self,
        objective: Objective,
        dense: Dense | None,
        matrices: Floats,
        diagonal: Floats | None,
        vectors: Floats | None = None,
        bands: Sequence[Banded] = (),
    ) -> None:
        self._bands = bands
        self.objective, self.matrices, self.diagonal, self.vectors = objective, matrices, diagonal, vectors
        self.slots = dense.slots if dense else np.empty(0, np.intp)
        levels = objective.design.layout.levels
        self._levels = [slots for span, slots in levels.items() if not dense or span not in dense.spans]

    @cached_property
    def _factors(self) -> list[Factor]:
        return [factored(self._anchored(matrix)) for matrix in self.matrices if matrix.size]

    @property
    def sound(self) -> bool:
        return all(factor.condition > NEARLY_SINGULAR for factor in self._factors)

    def _anchored(self, matrix: Floats) -> Floats:
        """Softmax ignores a shift of all classes. No gradient points that way, so any curvature will do there."""
        classes = self.objective.design.outputs // len(self.matrices)
        if classes == 1:
            return matrix
        heights = matrix.diagonal().reshape(classes, -1).mean(axis=0)
        return np.asarray(matrix + np.tile(np.diag(heights / classes), (classes, classes)))

    @cached_property
    def _heights(self) -> Floats:
        """The diagonal outside the dense slots, and 0 elsewhere."""
        heights = self.objective.zeros()
        if self.diagonal is not None:
            outside = self.objective.live.copy()
            outside[self.slots] = False
            floor = 1e-12 * self.objective.mean_squares * self.diagonal.max() + 1e-200
            heights += np.maximum(self.diagonal + self.objective.penalty.l2, floor) * outside
        for banded in self._bands:
            heights[:, banded.slots] = 1  # once they are whitened
        return heights

    def solve(self, gradient: Floats) -> Floats:
        """The inverse of the curvature, times `gradient`."""
        out = np.zeros(gradient.shape) if self.diagonal is None else self._solve_diagonal(gradient, self.diagonal)
        dense = gradient.take(self.slots, axis=1)
        dense = dense if self.vectors is None else dense @ self.vectors
        for factor, part in zip(self._factors, dense.reshape(len(self.matrices), -1), strict=False):
            part[:] = factor.solve(part)
        out[:, self.slots] += dense if self.vectors is None else dense @ self.vectors.T
        return out

    def _solve_diagonal(self, gradient: Floats, diagonal: Floats) -> Floats:
        out = np.divide(gradient, self._heights, out=np.zeros(gradient.shape), where=self._heights > 0)
        for banded in self._bands:
            out[:, banded.slots] = banded.solve(gradient[:, banded.slots])
        bias, live, penalty = self.objective.design.layout.bias, self.objective.live, self.objective.penalty
        # Where the bias and the trained levels move against each other, only a baseline and the ridge feel it.
        for slots in self._levels if live[bias] and not penalty.earlier else ():
            others = slice(slots.start + (not live[slots.start]), slots.stop)
            height = diagonal[:, slots.start] * (not live[slots.start]) + penalty.l2[others].sum()
            height += 1e-12 * diagonal[:, bias]
            move = (gradient[:, bias] - gradient[:, others].sum(axis=1)) / (height + 1e-200)
            out[:, bias] += move
            out[:, others] -= move[:, None]
        return out

    def step(self, gradient: Floats, pairs: Pairs) -> Floats:
        """The L-BFGS two-loop recursion, with this curvature as its first guess."""
        flat = [(step.ravel(), change.ravel(), np.vdot(step, change)) for step, change in pairs]
        rest, shares = -gradient.ravel(), []
        for step, change, curvature in reversed(flat):
            shares.append(step @ rest / curvature)
            rest = blas.daxpy(change, rest, a=-shares[-1])  # in place, which counts among a million weights
        rest = self.solve(rest.reshape(gradient.shape)).ravel()
        if pairs:
            rest *= flat[-1][2] / np.vdot(pairs[-1][1], self.solve(pairs[-1][1]))
        for (step, change, curvature), share in zip(flat, reversed(shares), strict=True):
            rest = blas.daxpy(step, rest, a=share - change @ rest / curvature)
        return rest.reshape(gradient.shape)

    def step_with_l1(self, gradient: Floats, pairs: Pairs, weights: Floats, enough: Enough) -> Floats:
        """To the minimum of the same quadratic plus the l1 penalty."""
        l1 = np.tile(self.objective.penalty.l1, len(weights))
        if self.diagonal is None and len(self.matrices) == 1:
            places, step = self._places[0], np.zeros(weights.shape)
            own = gradient.ravel()[places], l1[places], weights.ravel()[places]
            if not enough.holds(self.matrices[0].diagonal(), *own):
                step.flat[places] = lasso_step(self._full_matrix(pairs), *own, enough)
            return step
        pairs = [(self._whitened(step, "step"), self._whitened(change, "gradient")) for step, change in pairs]
        gradient, matrix, start = self._whitened(gradient, "gradient"), self._quadratic(pairs), weights.ravel()
        end = start.copy()
        work = self.matrices.size + matrix.columns.size + len(start)
        scratch = np.zeros(self.matrices.shape[:2]), np.zeros(len(matrix.signs))
        minimize_lasso(matrix, gradient.ravel(), l1, start, end, *scratch, int(np.clip(1e9 / work, 20, 20_000)))
        return self._whitened((end - start).reshape(weights.shape), "back")

    def _full_matrix(self, pairs: Pairs) -> Floats:
        if not pairs:
            return np.asarray(self.matrices[0])
        updated = self._quadratic(pairs)
        columns = updated.columns[self._places[0]]
        return np.asarray(self.matrices[0] + (columns * updated.signs) @ columns.T)

    @property
    def _places(self) -> Indices:
        """Of each matrix's rows, in the flattened weights."""
        design = self.objective.design
        return (np.arange(design.outputs)[:, None] * design.layout.width + self.slots).reshape(self.matrices.shape[:2])

    def _whitened(self, lines: Floats, role: Literal["step", "gradient", "back"]) -> Floats:
        """No l1 reaches a curve, so its variables may be any."""
        lines = lines.copy() if self._bands else lines
        for banded in self._bands:
            lines[:, banded.slots] = banded.whitened(lines[:, banded.slots], role)
        return lines

    def _quadratic(self, pairs: Pairs) -> CurvatureMatrix:
        """The curvature with the BFGS update of each pair, as two more columns."""
        (outputs, width), places = self._heights.shape, self._places
        blocks = self.matrices * (1 + 1e-10 * np.eye(places.shape[1]))
        block_of, place_of = np.full((2, outputs * width), -1, np.int32)
        block_of[places], place_of[places] = np.indices(places.shape)
        columns, signs = np.zeros((outputs * width, 2 * len(pairs))), np.tile([1.0, -1.0], len(pairs))
        for number, (step, change) in enumerate((step.ravel(), change.ravel()) for step, change in pairs):
            image = self._heights.ravel() * step + columns @ (signs * (step @ columns))
            image[places] += (blocks @ step[places][:, :, None])[:, :, 0]
            if step @ image > 0:
                columns[:, 2 * number] = change / np.sqrt(step @ change)
                columns[:, 2 * number + 1] = image / np.sqrt(step @ image)
        diagonal = self._heights.flatten()
        diagonal[places] = blocks.diagonal(axis1=1, axis2=2)
        return CurvatureMatrix(blocks, block_of, place_of, diagonal + columns**2 @ signs, columns, signs)
