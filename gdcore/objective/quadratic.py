"""A loss's curvature as a value, and the quadratic that stands in for rows which are no longer at hand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix.cholesky import Factor, factored
from gdcore.matrix.layout import Indices
from gdcore.storage import Array, Integers, storable


@storable
@dataclass(frozen=True)
class Hessian:
    """Full matrices over `slots`, one for all outputs or one for each, and a diagonal over the other slots."""

    slots: Integers
    matrices: Array
    diagonal: Array  # a line for each output; what it holds at `slots` does not count

    @property
    def places(self) -> Indices:
        """For each matrix: where its rows lie in the flattened weights."""
        outputs, width = self.diagonal.shape
        return np.asarray(np.arange(outputs)[:, None] * width + self.slots).reshape(self.matrices.shape[:2])

    @property
    def heights(self) -> Floats:
        """The diagonal of the whole."""
        heights = self.diagonal.copy()
        heights.flat[self.places] = self.matrices.diagonal(axis1=1, axis2=2)
        return heights

    @cached_property
    def factor(self) -> Factor:
        """Of the first matrix."""
        return factored(self.matrices[0])

    def times(self, weights: Floats) -> Floats:
        product, places = self.diagonal * weights, self.places
        product.flat[places] = (self.matrices @ weights.ravel()[places][:, :, None])[:, :, 0]
        return product

    def plus(self, other: Hessian, factor: float = 1.0) -> Hessian:
        """In the shape of this one, which leaves out whatever of `other` does not fit."""
        heights, matrices = other.heights, self.matrices.copy()
        block_of, place_of = np.full((2, heights.size), -1)
        block_of[other.places], place_of[other.places] = np.indices(other.places.shape)
        for matrix, places in zip(matrices, self.places, strict=True):
            for block in set(block_of[places].tolist()) - {-1}:
                own = np.flatnonzero(block_of[places] == block)
                matrix[np.ix_(own, own)] += factor * other.matrices[block][np.ix_(*[place_of[places[own]]] * 2)]
            alone = np.flatnonzero(block_of[places] < 0)
            matrix[alone, alone] += factor * heights.flat[places[alone]]
        return Hessian(self.slots, matrices, self.diagonal + factor * heights)

    def with_added(self, heights: Floats) -> Hessian:
        """`heights` are added to the diagonal of each output."""
        return self.plus(Hessian(self.slots[:0], np.empty((1, 0, 0)), heights + np.zeros(self.diagonal.shape)))

    def scaled(self, factor: float) -> Hessian:
        return Hessian(self.slots, self.matrices * factor, self.diagonal * factor)


@storable
@dataclass(frozen=True)
class Quadratic:
    """The mean loss of some rows, near the weights `centre`."""

    weight: float  # of those rows
    centre: Array
    loss: float
    gradient: Array
    hessian: Hessian

    def value(self, weights: Floats) -> float:
        step = weights - self.centre
        return self.loss + float(np.vdot(step, self.gradient + self.hessian.times(step) / 2))

    def slope(self, weights: Floats) -> Floats:
        return self.gradient + self.hessian.times(weights - self.centre)
