"""Prediction intervals, from the spread of the errors on held-out rows.

An error is measured in the family's standard deviation at its prediction, and on the scale that was trained on. So an
interval widens where those say that errors grow, and it is as lopsided as the errors were.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gdcore.errors import TrainingError
from gdcore.kernels.types import Floats
from gdcore.objective.family import Loss
from gdcore.storage import Array, storable

MOST_ERRORS = 1_999  # that are kept


@storable
@dataclass(frozen=True)
class Errors:
    values: Array  # in order, and evenly spread over the ranks
    rows: int

    @classmethod
    def of(cls, loss: Loss, scores: Floats, targets: Floats) -> Errors:
        means, deviations = loss.deviations(scores[:, 0])
        values = np.sort(np.nan_to_num((targets - means) / deviations))
        ranks = np.arange(1, MOST_ERRORS + 1) * len(values) // (MOST_ERRORS + 1)
        return cls(values if len(values) <= MOST_ERRORS else values[ranks], len(values))

    @classmethod
    def joined(cls, parts: Sequence[Errors]) -> Errors:
        values, rows = np.concatenate([part.values for part in parts]), sum(part.rows for part in parts)
        if rows <= MOST_ERRORS:
            return cls(np.sort(values), rows)
        weights = np.concatenate([np.full(len(part.values), part.rows / len(part.values)) for part in parts])
        shares = np.arange(1, MOST_ERRORS + 1) / (MOST_ERRORS + 1)
        return cls(np.quantile(values, shares, weights=weights, method="inverted_cdf"), rows)

    def bounds(self, share: float) -> Floats:
        """A new error is equally likely to fall into each gap between those that are known, or beyond either end."""
        count = len(self.values)
        if (first := (count + 1) * (1 - share) / 2) < 1 - 1e-9:
            message = f"The {self.rows:,} rows that this model was judged on allow an interval of up to"
            raise TrainingError(
                "interval_unavailable", f"{message} {np.floor(1e3 * (count - 1) / (count + 1)) / 1e3:g}."
            )
        return np.interp([first, count + 1 - first], np.arange(1, count + 1), self.values)


def intervals(loss: Loss, bounds: Floats, scores: Floats) -> Floats:
    """A low and a high end for each row, in the target's own units."""
    (means, deviations), (least, most, _) = loss.deviations(scores), loss.family.targets
    return loss.in_own_units(np.clip(means + deviations * bounds, least, most))
