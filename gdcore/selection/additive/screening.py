"""How much of the residuals a variable or a pair of them could explain, from their sums in coarse cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gdcore.kernels.curves import score_cells
from gdcore.kernels.types import Codes, Floats
from gdcore.matrix.threads import in_order
from gdcore.selection.additive.evidence import Residuals
from gdcore.terms.quantity import knots_among

BINS = 12  # of a number
PRIOR_ROWS = 30  # without residual, in each cell, so that small cells count for little
MOST_OUTPUTS = 5
TASK_CELLS = 2**21


def binned(values: Any, bins: int) -> Codes:
    """A category's codes stay as they are."""
    if values.dtype.kind != "f":
        return np.asarray(values, np.int32)
    knots = knots_among(*np.unique(values, return_counts=True), bins)
    return np.asarray(((knots[1:] + knots[:-1]) / 2).searchsorted(values), np.int32)


class Screen:
    def __init__(self, values: Sequence[Any], bins: int = BINS) -> None:
        """`values` are those of each variable. In a pair, the place −1 stands for no second one."""
        self._bins = np.array([*(binned(own, bins) for own in values), np.zeros(len(values[0]), np.int32)])
        self.sizes = self._bins.max(axis=1) + 1

    def statistics(
        self, pairs: Sequence[tuple[int, int]], residuals: Residuals, prior_rows: float = PRIOR_ROWS
    ) -> tuple[Floats, Floats]:
        """For each pair: its χ², and what chance alone would give."""
        numbers = np.array(pairs, np.int32).reshape(-1, 2) % np.int32(len(self._bins))
        room = min(int(self.sizes.max()) ** 2, 4 * self._bins.shape[1] + 1)
        outputs = np.argsort(-residuals.curvatures.sum(axis=1), kind="stable")[:MOST_OUTPUTS]

        def scored(some: Codes) -> Floats:
            sums, cells = np.zeros((len(some), 2)), np.empty((room, 2))
            for k in outputs:
                lines = residuals.slopes[k], residuals.curvatures[k]
                score_cells(self._bins, self.sizes, some, *lines, prior_rows * residuals.unit, cells, sums)
            return sums

        sums = np.concatenate(
            list(in_order(scored, np.array_split(numbers, len(pairs) * self._bins.shape[1] // TASK_CELLS + 1)))
        )
        return sums[:, 0] / residuals.dispersion, sums[:, 1]

    def ranked(self, pairs: Sequence[tuple[int, int]], residuals: Residuals) -> list[tuple[int, int]]:
        """The most promising first."""
        found, by_chance = self.statistics(pairs, residuals)
        return [pairs[at] for at in np.argsort((1.2 * by_chance - found).round(6), kind="stable")]
