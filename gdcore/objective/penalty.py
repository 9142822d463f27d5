"""The penalty: Σ l1·|w| + l2/2·w², each term's own prior, and the pull of earlier rows."""

from copy import copy
from typing import Any

import numpy as np

from gdcore.kernels.optimizers import Coupling
from gdcore.kernels.types import Floats, Scaling
from gdcore.matrix.layout import Indices, Layout
from gdcore.objective.quadratic import Quadratic

_NO_COUPLING = Coupling(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))


class Penalty:
    """It never reaches the bias or a fixed slot. The smooth part is a matrix: `l2` on its diagonal, and `coupling`."""

    def __init__(
        self,
        layout: Layout,
        scaling: Scaling,
        l1: float = 0.0,
        l2: float = 0.0,
        on_own_units: bool = False,
        weight: float = 1.0,
    ) -> None:
        """Without `on_own_units`, it is on the weights as trained. The priors are shared among rows of `weight`."""
        units = scaling.scale.copy() if on_own_units else (scaling.scale != 0).astype(float)
        units[layout.bias] = 0
        self.l1: Floats = l1 * units
        self.l2: Floats = l2 * units**2
        self.bands = {span: prior / weight for span, prior in layout.priors.items()}
        for span, bands in self.bands.items():
            slots = layout.slots[span]
            self.l1[slots], self.l2[slots] = 0, bands[:, 0] * (units[slots] != 0)
        self.coupling = _off_diagonal(layout, self.bands)
        self.has_l1, self.has_l2 = l1 > 0, l2 > 0 or bool(self.bands)
        self.earlier: Quadratic | None = None
        self.odds = 0.0  # the weight of the earlier rows over that of the new

    def after(self, earlier: Quadratic, weight: float) -> Penalty:
        """Beside the mean loss of new rows of this total weight, it makes up the objective of old and new rows."""
        both = copy(self)
        both.earlier, both.odds = earlier, earlier.weight / weight
        both.l1, both.l2 = self.l1 * (1 + both.odds), self.l2 * (1 + both.odds)
        both.bands = {span: bands * (1 + both.odds) for span, bands in self.bands.items()}
        both.coupling = None if self.coupling is None else self.coupling * (1 + both.odds)
        return both

    def __bool__(self) -> bool:
        return self.has_l1 or self.has_l2 or self.earlier is not None

    def l1_value(self, weights: Floats) -> float:
        return float((abs(weights) @ self.l1).sum()) if self.has_l1 else 0.0

    def times(self, weights: Floats) -> Floats:
        return self.l2 * weights if self.coupling is None else self.l2 * weights + (self.coupling @ weights.T).T

    def value(self, weights: Floats) -> float:
        ridge = float(np.vdot(weights, self.times(weights))) / 2 if self.has_l2 else 0.0
        return self.l1_value(weights) + ridge + (self.odds * self.earlier.value(weights) if self.earlier else 0.0)

    def added_to(self, gradient: Floats, weights: Floats) -> Floats:
        """The gradient of the loss, plus that of the smooth part of the penalty."""
        gradient = gradient + self.odds * self.earlier.slope(weights) if self.earlier else gradient
        return gradient + self.times(weights) if self.has_l2 else gradient

    def curvature(self, slots: Indices) -> Floats:
        return np.diag(self.l2[slots]) + (0 if self.coupling is None else self.coupling[slots][:, slots].toarray())

    def root(self, slots: Indices) -> Floats:
        """Its transpose times itself is the curvature."""
        if self.coupling is None:
            return np.diag(np.sqrt(self.l2[slots]))
        units = np.sqrt(self.l2[slots])
        inverse = 1 / np.where(units, units, 1)
        sizes, directions = np.linalg.eigh(self.curvature(slots) * inverse * inverse[:, None])
        return np.asarray((directions * np.sqrt(np.maximum(sizes, 0))).T * units)

    @property
    def steepest(self) -> float:
        """A bound on the curvature in any direction."""
        return float((self.l2 if self.coupling is None else self.l2 + abs(self.coupling).sum(axis=1)).max())

    @property
    def coupling_entries(self) -> Coupling:
        if self.coupling is None:
            return _NO_COUPLING
        entries = self.coupling.tocoo()
        return Coupling(entries.row.astype(np.int32), entries.col.astype(np.int32), entries.data)


def _off_diagonal(layout: Layout, by_span: dict[int, Floats]) -> Any:
    """A sparse matrix over all slots, or None."""
    parts = []
    for span, bands in by_span.items():
        rows, distances = np.nonzero(bands[:, 1:])
        first = layout.slots[span].start
        parts += [(bands[rows, distances + 1], first + rows, first + rows + distances + 1)] * bool(len(rows))
    if not parts:
        return None
    from scipy import sparse

    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    upper = sparse.csr_array((values, (rows, columns)), (layout.width, layout.width))
    return upper + upper.T
