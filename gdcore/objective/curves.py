"""How predicted probabilities fare: by threshold, and against how often things happen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix.design import spread_rows
from gdcore.objective.links import LOGIT, Link
from gdcore.storage import Array, storable

CALIBRATION_GROUPS = 10
# Steps of 0.001 from 0.1 to 0.9. Nearer to 0 and 1, the distance from them has two significant digits.
_NEAR_ZERO = np.concatenate([np.arange(10, 100) / 10.0**digits for digits in range(7, 2, -1)])
_THRESHOLDS = np.concatenate([[0], _NEAR_ZERO, np.arange(100, 901) / 1000, (1 - _NEAR_ZERO[::-1]).round(7)])


@storable
@dataclass(frozen=True)
class Histogram:
    """Rows in narrow bands of probability. At the start of each band, what follows from it is exact."""

    starts: Array  # rising, of the bands that have rows
    sums: Array  # a line each: the weight of the negative rows, of the positive ones, and of all times probability

    @classmethod
    def of(
        cls, link: Link, scores: Floats, targets: Floats, row_weights: Floats | None, threshold: object = None
    ) -> Histogram:
        """Of more than two classes, the event is that the likeliest is right. A band starts at `threshold`."""
        of_classes = np.asarray(LOGIT.probabilities(scores))
        if scores.shape[1] == 1:
            probabilities, positive = of_classes[:, 1], targets
        else:
            probabilities, positive = of_classes.max(axis=1), targets == link.predictions(scores)
        starts = np.union1d(_THRESHOLDS, threshold) if isinstance(threshold, float) else _THRESHOLDS
        lines = np.array([1.0 - positive, positive, probabilities]) * (1 if row_weights is None else row_weights)
        return cls._summed(starts, starts.searchsorted(probabilities, "right") - 1, lines)

    @classmethod
    def joined(cls, parts: Sequence[Histogram]) -> Histogram:
        starts, bands = np.unique(np.concatenate([part.starts for part in parts]), return_inverse=True)
        return cls._summed(starts, bands, np.hstack([part.sums for part in parts]))

    @classmethod
    def _summed(cls, starts: Floats, bands: Any, lines: Floats) -> Histogram:
        sums = np.array([np.bincount(bands, line, len(starts)) for line in lines], float)
        return cls(starts[filled := sums[0] + sums[1] > 0], sums[:, filled])

    @property
    def has_both_classes(self) -> bool:
        return bool(self.sums[:2].any(axis=1).all())

    def by_threshold(self) -> dict[str, Floats]:
        """For each of `starts`, and then for a threshold that no row reaches. NaN where a class has no rows."""
        wrong, right = np.pad(self.sums[:2, ::-1].cumsum(axis=1)[:, ::-1], ((0, 0), (0, 1)))
        negatives, positives = wrong[0], right[0]
        with np.errstate(invalid="ignore"):
            precision = np.nan_to_num(right / (right + wrong))
            return {
                "precision": precision,
                "recall": right / positives,
                "false_positive_rate": wrong / negatives,
                "lift": precision * (negatives + positives) / positives,
                "f1": 2 * right / (right + wrong + positives),
                "accuracy": (right + negatives - wrong) / (negatives + positives),
            }

    def at(self, threshold: float) -> dict[str, float]:
        """The single figures that depend on it."""
        figures, place = self.by_threshold(), self.starts.searchsorted(threshold)
        return {name: float(np.nan_to_num(figures[name][place])) for name in ("accuracy", "precision", "recall", "f1")}

    def best_f1(self) -> float:
        """The threshold for it, in the middle of the gap between the rows that it parts."""
        best = int(self.by_threshold()["f1"].argmax())
        below, above = _THRESHOLDS.searchsorted(self.starts[[max(best - 1, 0), best]])
        return float(_THRESHOLDS[(below + above + 1) // 2])

    def calibration(self) -> list[dict[str, float]]:
        return calibration(self.sums[0] + self.sums[1], self.sums[2], self.sums[1])


def calibration(weights: Floats, predicted: Floats, actual: Floats) -> list[dict[str, float]]:
    """In groups of about equal weight. The arguments are sums over rows, in the order of their predictions."""
    groups = ((weights.cumsum() - weights / 2) / weights.sum() * CALIBRATION_GROUPS).astype(np.intp)
    sums = zip(*(np.bincount(groups, line).tolist() for line in (weights, predicted, actual)), strict=True)
    return [{"predicted": one / rows, "actual": other / rows, "rows": rows} for rows, one, other in sums if rows]


def curves(link: Link, scores: Floats, targets: Floats, row_weights: Floats | None) -> dict[str, Any]:
    """As `evaluate` gives them. The targets are in their own units."""
    if not link.classifies:
        order = (predictions := link.inverse(scores[:, 0])).argsort(kind="stable")
        weights = np.ones(len(order)) if row_weights is None else row_weights[order]
        groups = calibration(weights, weights * predictions[order], weights * targets[order])
        return {"thresholds": None, "calibration": groups}
    histogram = Histogram.of(link, scores, targets, row_weights)
    figures = {"threshold": histogram.starts} | histogram.by_threshold()
    lines = zip(*(np.where(np.isnan(line), np.array(None), line).tolist() for line in figures.values()), strict=False)
    thresholds = [dict(zip(figures, line, strict=True)) for line in lines] if scores.shape[1] == 1 else None
    return {"thresholds": thresholds, "calibration": histogram.calibration()}


@storable
@dataclass(frozen=True)
class Pairs:
    """The predictions and targets of some rows, spread evenly over all. A class is its position."""

    values: Array  # a line for each of the two
    rows: int

    MOST = 1_000

    @classmethod
    def of(cls, link: Link, scores: Floats, targets: Floats) -> Pairs:
        taken = spread_rows(len(targets), cls.MOST)
        return cls(np.array([link.predictions(scores[taken]), targets[taken]], float), len(targets))

    @classmethod
    def joined(cls, parts: Sequence[Pairs]) -> Pairs:
        rows = sum(part.rows for part in parts)
        taken = (one.values[:, spread_rows(one.values.shape[1], -(-cls.MOST * one.rows // rows))] for one in parts)
        return cls(np.hstack(list(taken)), rows)


@storable
@dataclass(frozen=True)
class Outcomes:
    """What is kept of the held-out rows, for a plot and a threshold."""

    histogram: Histogram | None = None  # of classes
    pairs: Pairs | None = None  # of numbers, and of more than two classes
    baseline: Histogram | None = None  # where there is a threshold

    def plus(self, other: Outcomes) -> Outcomes:
        both = zip(vars(self).values(), vars(other).values(), strict=True)
        return Outcomes(*(own and type(own).joined([own, more]) for own, more in both))
