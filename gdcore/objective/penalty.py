"""The penalty: Σ l1·|w| + l2/2·w², with an l1 and an l2 for each slot."""

import numpy as np

from gdcore.kernels.types import Floats, Scaling
from gdcore.matrix.layout import Indices, Layout


class Penalty:
    """The caller's `l1` and `l2`, and each term's own ridge. It never reaches the bias or a fixed slot."""

    def __init__(
        self, layout: Layout, scaling: Scaling, l1: float = 0.0, l2: float = 0.0, on_own_units: bool = False
    ) -> None:
        """Without `on_own_units`, it is on the weights as trained."""
        units = scaling.scale.copy() if on_own_units else (scaling.scale != 0).astype(float)
        units[layout.bias] = 0
        ridge = np.full(layout.width, l2)
        for span, slots in zip(layout.spans, layout.slots, strict=True):
            ridge[slots] += span.l2
        self.l1: Floats = l1 * units
        self.l2: Floats = ridge * units**2
        self.has_l1, self.has_l2 = l1 > 0, bool(ridge.any())

    def __bool__(self) -> bool:
        return self.has_l1 or self.has_l2

    def l1_value(self, weights: Floats) -> float:
        return float((abs(weights) @ self.l1).sum()) if self.has_l1 else 0.0

    def value(self, weights: Floats) -> float:
        return self.l1_value(weights) + (float((weights**2 @ self.l2).sum()) / 2 if self.has_l2 else 0.0)

    def added_to(self, gradient: Floats, weights: Floats) -> Floats:
        """The gradient of the loss, plus that of the smooth part of the penalty."""
        return gradient + self.l2 * weights if self.has_l2 else gradient

    def curvature(self, slots: Indices) -> Floats:
        return np.diag(self.l2[slots])
