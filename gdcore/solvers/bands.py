"""The curvature within each curve or surface. Only neighbouring knots share a row, so it is banded."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import blas

from gdcore.kernels.types import Block, Floats, Scaling
from gdcore.matrix.bands import factored, products, solved
from gdcore.matrix.design import Design
from gdcore.objective.family import Loss
from gdcore.objective.objective import Objective, own_curvatures


class Banded(NamedTuple):
    """A span's curvature with its penalty, factored for each output."""

    slots: slice
    factors: list[Floats]

    def solve(self, gradient: Floats) -> Floats:
        return np.array(list(map(solved, self.factors, gradient, strict=True)))

    def whitened(self, lines: Floats, role: Literal["step", "gradient", "back"]) -> Floats:
        """In the variables Lᵀ·w, whose curvature is 1; or `back` from those to the weights."""
        if role == "step":
            return np.array(
                [
                    blas.dtbmv(len(own) - 1, own, line, lower=1, trans=1)
                    for own, line in zip(self.factors, lines, strict=True)
                ]
            )
        pairs = zip(self.factors, lines, strict=True)
        return np.array(
            [blas.dtbsv(len(own) - 1, own, line, lower=1, trans=int(role == "back")) for own, line in pairs]
        )

    def inverses(self) -> Iterator[Floats]:
        return (solved(factor, np.eye(factor.shape[1])) for factor in self.factors)


def _block_bands(
    block: Block, scaling: Scaling, weights: Floats, loss: Loss, firsts: list[int], shapes: list[tuple[int, ...]]
) -> Floats:
    return np.array([products(block, line, firsts, shapes) for line in own_curvatures(block, scaling, weights, loss)])


def measure_bands(objective: Objective, design: Design, weights: Floats, spans: Sequence[int]) -> list[Banded]:
    """`design` holds the objective's rows, or a sample of them."""
    layout, penalty = design.layout, objective.penalty
    priors = [penalty.bands[span] for span in spans]
    firsts, shapes = [layout.slots[span].start - layout.bias - 1 for span in spans], [prior.shape for prior in priors]
    sums = design.sum(_block_bands, *objective.for_kernels(weights), objective.loss, firsts, shapes)
    parts = np.split(sums / design.total_weight, np.cumsum([prior.size for prior in priors])[:-1], axis=1)
    earlier = penalty.earlier.hessian.heights * penalty.odds if penalty.earlier else objective.zeros()
    measured = []
    for span, prior, part in zip(spans, priors, parts, strict=True):
        bands = part.reshape(-1, *prior.shape) + prior
        bands[:, :, 0] = bands[:, :, 0] * (1 + 1e-12) + earlier[:, layout.slots[span]]
        factors = [factor for own in bands if (factor := factored(own)) is not None]
        measured += [Banded(layout.slots[span], factors)] * (len(factors) == len(bands))
    return measured
