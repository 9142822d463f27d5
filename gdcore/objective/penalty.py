"""The penalty: Σ l1·|w| + l2/2·w², with an l1 and an l2 for each slot, and the pull of earlier rows."""

from copy import copy

import numpy as np

from gdcore.kernels.types import Floats, Scaling
from gdcore.matrix.layout import Indices, Layout
from gdcore.objective.quadratic import Quadratic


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
        self.earlier: Quadratic | None = None
        self.odds = 0.0  # the weight of the earlier rows over that of the new

    def after(self, earlier: Quadratic, weight: float) -> "Penalty":
        """Beside the mean loss of new rows of this total weight, it makes up the objective of old and new rows."""
        both = copy(self)
        both.earlier, both.odds = earlier, earlier.weight / weight
        both.l1, both.l2 = self.l1 * (1 + both.odds), self.l2 * (1 + both.odds)
        return both

    def __bool__(self) -> bool:
        return self.has_l1 or self.has_l2 or self.earlier is not None

    def l1_value(self, weights: Floats) -> float:
        return float((abs(weights) @ self.l1).sum()) if self.has_l1 else 0.0

    def value(self, weights: Floats) -> float:
        ridge = float((weights**2 @ self.l2).sum()) / 2 if self.has_l2 else 0.0
        return self.l1_value(weights) + ridge + (self.odds * self.earlier.value(weights) if self.earlier else 0.0)

    def added_to(self, gradient: Floats, weights: Floats) -> Floats:
        """The gradient of the loss, plus that of the smooth part of the penalty."""
        gradient = gradient + self.odds * self.earlier.slope(weights) if self.earlier else gradient
        return gradient + self.l2 * weights if self.has_l2 else gradient

    def curvature(self, slots: Indices) -> Floats:
        return np.diag(self.l2[slots])
