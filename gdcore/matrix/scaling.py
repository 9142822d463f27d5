"""Weights as trained, on centred and scaled columns, and weights in the columns' own units."""

import numpy as np

from gdcore.kernels.types import Floats, Scaling
from gdcore.matrix.layout import Layout
from gdcore.matrix.moments import Moments


def unscaled(layout: Layout, fit_bias: bool = True) -> Scaling:
    scale = layout.has_weight.astype(float)
    scale[layout.bias] = fit_bias
    return Scaling(np.zeros(layout.width), scale)


def standardized(layout: Layout, moments: Moments, fit_bias: bool, robust: bool = False) -> Scaling:
    """A constant column is fixed where the bias does its work. `robust` centres a column amid its usual values."""
    centre, scale = unscaled(layout, fit_bias)
    varies, own = moments.deviation > 0, layout.is_number.copy()
    for span, slots in layout.sparse_parts():
        if span.units:
            own[slots] = False
            scale[slots] *= np.repeat(span.units, span.size // len(span.units)) * (
                span.prior is not None or moments.reach[slots] > 0
            )
    np.divide(1, moments.deviation, out=scale, where=varies & own)
    scale[own & ~(varies if fit_bias else varies | (moments.mean != 0))] = 0
    return Scaling((moments.middle if robust else moments.mean) * own if fit_bias else centre, scale)


def with_all_levels(layout: Layout, scaling: Scaling, of_products: bool = True) -> Scaling:
    scale = scaling.scale.copy()
    for span, slots in layout.sparse_parts():
        if of_products or span.kind == "levels":
            units = (
                scale[slots].reshape(len(span.units) or 1, -1).max(axis=1).repeat(span.size // (len(span.units) or 1))
            )
            scale[slots][list(span.baselines)] = np.where(units, units, 1)[list(span.baselines)]
    return scaling._replace(scale=scale)


def mean_squares(moments: Moments, scaling: Scaling) -> Floats:
    """Of each slot's column as trained: the diagonal of XᵀX / n."""
    return (moments.deviation**2 + (moments.mean - scaling.centre) ** 2) * scaling.scale**2


def in_own_units(weights: Floats, scaling: Scaling, bias: int) -> Floats:
    own = weights * scaling.scale
    own[:, bias] -= own @ scaling.centre
    return own


def as_trained(own: Floats, scaling: Scaling, bias: int) -> Floats:
    weights = np.divide(own, scaling.scale, out=np.zeros(own.shape), where=scaling.scale != 0)
    weights[:, bias] += own @ scaling.centre
    return weights


class SparseUnits:
    """Passes read the sparse block unscaled, which keeps it sparse. Its scaling goes through the weights instead."""

    def __init__(self, layout: Layout, scaling: Scaling) -> None:
        self._bias, self._slots = layout.bias, layout.sparse_block
        self.centre, self.scale = scaling.centre[self._slots], scaling.scale[self._slots]
        self.is_scaled = any(span.kind == "sparse" and list(span.units) != [1] for span, _ in layout.sparse_parts())
        self.units = np.where(self.scale, self.scale, 1)  # a fixed slot's weight meets its column as it is

    def weights(self, trained: Floats) -> Floats:
        if not self.is_scaled:
            return trained
        weights = trained.copy()
        weights[:, self._slots] *= self.units
        weights[:, self._bias] -= weights[:, self._slots] @ self.centre
        return weights

    def scale_gradient(self, gradient: Floats) -> None:
        if self.is_scaled:
            gradient[:, self._slots] -= gradient[:, self._bias, None] * self.centre
        gradient[:, self._slots] *= self.scale
