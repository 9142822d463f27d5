"""How well weights do: on each epoch, and in full on a table of one's choice."""

import math
from typing import Any

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Indices
from gdcore.objective.family import Loss
from gdcore.objective.objective import Objective, Point, block_sums, passing_on

Metrics = dict[str, float | None]


def variance(targets: Floats, row_weights: Floats | None) -> float:
    targets = targets - targets[0]
    return float(np.average((targets - np.average(targets, weights=row_weights)) ** 2, weights=row_weights))


def _brief(design: Design, spread: float, loss: float, errors: float) -> Metrics:
    if design.classes:
        return {"loss": loss, "accuracy": (design.total_weight - errors) / design.total_weight}
    square = errors / design.total_weight
    return {"loss": loss, "r2": 1 - square / spread if spread else None, "rmse": math.sqrt(square)}


def _finite(metrics: Metrics, prefix: str = "") -> Metrics:
    return {
        prefix + name: value if value is not None and math.isfinite(value) else None for name, value in metrics.items()
    }


def of_training_rows(objective: Objective, point: Point) -> Metrics:
    return _brief(objective.design, objective.moments.target_variance, point.loss, point.errors)


class HeldOutRows:
    """Rows that the weights did not see, as each epoch and each candidate of a search is judged on them."""

    def __init__(self, rows: Design, means: Floats) -> None:
        """`means` are those of the training rows."""
        self._rows, self._means, self._variance = rows, means, variance(rows.whole.targets, rows.row_weights)

    def metrics(self, objective: Objective, weights: Floats, prefix: str = "") -> Metrics:
        rows = self._rows
        weights = rows.layout.with_unseen(weights, self._means, objective.scaling.scale)
        loss, _, errors = rows.sum(block_sums, *objective.for_kernels(weights), objective.loss).tolist()
        return _finite(_brief(rows, self._variance, loss / rows.total_weight, errors), prefix)


def mean_loss(loss: Loss, scores: Floats, targets: Floats, row_weights: Floats | None) -> float:
    total = block_sums(*passing_on(scores, targets, row_weights), loss)[0]
    return float(total / (len(targets) if row_weights is None else row_weights.sum()))


def in_full(
    of: Loss, scores: Floats, targets: Floats, row_weights: Floats | None, threshold: float | None = None
) -> dict[str, Any]:
    """In the target's own units, whatever scale it was trained on."""
    link, scores, targets = of.family.link, of.in_own_units(scores), of.in_own_units(targets)
    loss = mean_loss(of, scores, targets, row_weights)
    predictions: Any = link.predictions(scores, threshold)
    if not link.classifies:
        return _for_numbers(loss, targets, predictions, row_weights)
    rankings = scores if scores.shape[1] == 1 else np.asarray(link.probabilities(scores))
    return for_classes(loss, targets.astype(np.intp), predictions, rankings, row_weights)


def _for_numbers(loss: float, targets: Floats, predictions: Floats, row_weights: Floats | None) -> Metrics:
    with np.errstate(over="ignore", invalid="ignore"):
        errors, spread = predictions - targets, variance(targets, row_weights)
        square, size = (float(np.average(values, weights=row_weights)) for values in (errors**2, abs(errors)))
        r2 = 1 - square / spread if spread else None
        return _finite({"loss": loss, "r2": r2, "rmse": math.sqrt(square), "mae": size})


def for_classes(
    loss: float, targets: Indices, predictions: Indices, rankings: Floats, row_weights: Floats | None = None
) -> dict[str, Any]:
    """`rankings` has a column for the second of two classes, or one for each class, whose results are then averaged."""
    classes = max(2, rankings.shape[1])
    cells = targets * classes + predictions
    counts, confusion = (np.bincount(cells, by, classes**2).reshape(classes, classes) for by in (None, row_weights))
    hits, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    judged = np.array([1]) if classes == 2 else np.flatnonzero(actual + predicted)
    ranked = (k for k in judged if 0 < counts[k].sum() < len(targets))
    areas = [_auc(targets == k, rankings[:, k if classes > 2 else 0], row_weights) for k in ranked]

    def mean_share(whole: Any) -> float:
        return float(np.mean(hits[judged] / np.where(whole[judged], whole[judged], 1)))

    return _finite({"loss": loss}) | {
        "accuracy": float(hits.sum() / actual.sum()),
        "auc": float(np.mean(areas)) if areas else None,
        "precision": mean_share(predicted),
        "recall": mean_share(actual),
        "f1": mean_share((actual + predicted) / 2),
        "confusion_matrix": counts.tolist(),
    }


def _auc(positive: np.typing.NDArray[np.bool_], ranking: Floats, row_weights: Floats | None) -> float:
    """The chance that a positive row outranks a negative one; a tie counts half."""
    negatives, positives = ranking[~positive], ranking[positive]
    if row_weights is None:
        negatives, positives, of_positives = np.sort(negatives), np.sort(positives), None
        below = np.arange(len(negatives) + 1.0)
    else:
        order, of_positives = negatives.argsort(), row_weights[positive]
        negatives, below = negatives[order], np.append(0, row_weights[~positive][order].cumsum())
    outranked = below[negatives.searchsorted(positives, "left")] + below[negatives.searchsorted(positives, "right")]
    return float(np.average(outranked, weights=of_positives) / (2 * below[-1]))
