"""One part of a model against the residuals of the rest, under the penalty of the highest marginal likelihood.

With curvature G, pull p, dispersion φ and penalty λ·P, the part's weights are w = (G + λ·P)⁻¹·p. Its evidence, twice
the log of its marginal likelihood over that of no such part, is p·w / φ − log det(I + (λ·P)⁻¹·G).
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix import bands
from gdcore.matrix.blocks import new_block

STEPS_A_DECADE = 4  # of the strengths that are tried
WEAKEST, STRONGEST = -7 * STEPS_A_DECADE, 11 * STEPS_A_DECADE
WELL_DETERMINED = 20  # times the penalty's curvature


class Residuals(NamedTuple):
    """A line for each output, with the rows' weights in it."""

    slopes: Floats
    curvatures: Floats
    dispersion: float
    unit: float  # the curvature of an average row
    loss: float  # the sum

    def without_outliers(self) -> Residuals:
        """The few largest slopes are cut to the size of the next, so that no pattern rests on them alone."""
        sizes = abs(self.slopes)
        cut = np.partition(sizes, place := max(0, sizes.shape[1] - 4 - sizes.shape[1] // 500), axis=1)[:, place, None]
        slopes = self.slopes.clip(-cut, cut)
        shift = (slopes - self.slopes).sum(axis=1, keepdims=True) / self.curvatures.sum(axis=1, keepdims=True)
        return self._replace(slopes=slopes - shift * self.curvatures)


class Proposal(NamedTuple):
    weights: Floats  # a column for each output
    step: int  # of its strength
    strength: float
    evidence: float
    roughness: float  # wᵀ·P·w


class Part:
    """`matrix` has a line for each row."""

    def __init__(self, matrix: Any, outputs: int) -> None:
        self.matrix = matrix
        self.design_effect = 1.0  # how much more its pull varies, where rows come in clusters
        self.fitted = Proposal(np.zeros((matrix.shape[1], outputs)), STRONGEST + 1, 0.0, 0.0, 0.0)

    @property
    def penalty(self) -> float:
        return self.fitted.strength * self.fitted.roughness / 2

    def propose(self, residuals: Residuals, chooses: bool) -> Proposal:
        """A Newton step for this part alone. Unless it `chooses`, the strength stays."""
        raise NotImplementedError

    def roughness(self, weights: Floats) -> float:
        raise NotImplementedError


class Lines(Part):
    """The bias, and then standardized columns under one ridge."""

    is_well_determined = True

    def roughness(self, weights: Floats) -> float:
        return float(np.square(weights[1:]).sum())

    def propose(self, residuals: Residuals, _chooses: bool) -> Proposal:
        grams = np.array([(rooted := self.matrix * np.sqrt(line)[:, None]).T @ rooted for line in residuals.curvatures])
        pulls = (grams @ self.fitted.weights.T[:, :, None])[:, :, 0] - residuals.slopes @ self.matrix
        means = grams[:, 0, 1:] / grams[:, :1, 0]
        sizes, directions = np.linalg.eigh(grams[:, 1:, 1:] - means[:, :, None] * grams[:, :1, 1:])
        sizes = np.where(sizes > 1e-11 * sizes.max(initial=0), sizes, 0)
        along = ((pulls[:, 1:] - means * pulls[:, :1])[:, None, :] @ directions)[:, 0] * (sizes > 0)
        steps = np.arange(WEAKEST, STRONGEST)
        strengths = _strength(residuals, steps)[:, None, None]
        gains = along**2 / (sizes + strengths) / (residuals.dispersion * self.design_effect)
        best = int((evidence := (gains - np.log1p(sizes / strengths)).sum(axis=(1, 2))).argmax())
        slopes = (directions @ (along / (sizes + (strength := strengths[best].item())))[:, :, None])[:, :, 0]
        weights = np.column_stack([pulls[:, 0] / grams[:, 0, 0] - (means * slopes).sum(axis=1), slopes]).T
        self.is_well_determined = bool((sizes[sizes > 0] > WELL_DETERMINED * strength).all())
        return Proposal(weights, int(steps[best]), strength, float(evidence[best]), self.roughness(weights))


class Banded(Part):
    """A term of which only neighbouring slots share a row. `matrix` is sparse, and `shape` is P as bands."""

    def __init__(self, matrix: Any, outputs: int, shape: Floats) -> None:
        super().__init__(matrix, outputs)
        self._shape, self._transposed = shape, matrix.T
        self._block = new_block(np.empty((matrix.shape[0], 0)), matrix.indptr, matrix.indices, matrix.data)
        factor = bands.factored(shape)
        assert factor is not None
        self._log_determinant = bands.log_determinant(factor)

    def roughness(self, weights: Floats) -> float:
        return sum(float(line @ bands.times(self._shape, line)) for line in weights.T)

    def propose(self, residuals: Residuals, chooses: bool) -> Proposal:
        shape, dispersion = self._shape, residuals.dispersion * self.design_effect
        grams = [
            bands.products(self._block, line, [0], [shape.shape]).reshape(shape.shape) for line in residuals.curvatures
        ]
        held = map(bands.times, grams, self.fitted.weights.T, strict=True)
        pulls = [own - self._transposed @ line for own, line in zip(held, residuals.slopes, strict=True)]

        @cache
        def at(step: int) -> tuple[float, Any]:
            strength, evidence, weights = float(_strength(residuals, step)), 0.0, []
            for gram, pull in zip(grams, pulls, strict=True):
                if not WEAKEST <= step <= STRONGEST or (factor := bands.factored(gram + strength * shape)) is None:
                    return -math.inf, self.fitted.weights
                weights.append(bands.solved(factor, pull))
                cost = bands.log_determinant(factor) - self._log_determinant - len(shape) * math.log(strength)
                evidence += float(pull @ weights[-1]) / dispersion - cost
            return evidence, np.transpose(weights)

        is_first = self.fitted.step > STRONGEST
        step = 2 * STEPS_A_DECADE if is_first else self.fitted.step
        for stride in (4, -4, 2, -2, 1, -1) if is_first else (1, -1) if chooses else ():
            while at(step + stride)[0] > at(step)[0] + 1e-3:
                step += stride
        evidence, weights = at(step)
        return Proposal(weights, step, float(_strength(residuals, step)), evidence, self.roughness(weights))


def _strength(residuals: Residuals, step: Any) -> Any:
    return residuals.unit * 10 ** (step / STEPS_A_DECADE)
