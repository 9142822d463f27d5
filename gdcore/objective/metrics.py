"""How well weights do: on each epoch, and in full on a table of one's choice."""

import math
from typing import Any

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Indices
from gdcore.objective.objective import Objective, Point, block_sums

Metrics = dict[str, float | None]


def _variance(design: Design) -> float:
    targets = design.whole.targets - design.whole.targets[0]
    centred = targets - np.average(targets, weights=design.row_weights)
    return float(np.average(centred**2, weights=design.row_weights))


def _brief(design: Design, variance: float, loss: float, errors: float) -> Metrics:
    if design.classes:
        return {"loss": loss, "accuracy": (design.total_weight - errors) / design.total_weight}
    square = errors / design.total_weight
    return {"loss": loss, "r2": 1 - square / variance if variance else None, "rmse": math.sqrt(square)}


def _finite(metrics: Metrics, prefix: str = "") -> Metrics:
    return {
        prefix + name: value if value is not None and math.isfinite(value) else None for name, value in metrics.items()
    }


def of_training_rows(objective: Objective, point: Point) -> Metrics:
    return _brief(objective.design, objective.moments.target_variance, point.loss, point.errors)


class HeldOutRows:
    """Rows that the weights did not see: the one judge for validation, searches and the automatic ridge."""

    def __init__(self, rows: Design, means: Floats) -> None:
        """`means` are those of the training rows."""
        self._rows, self._means, self._variance = rows, means, _variance(rows)

    def metrics(self, objective: Objective, weights: Floats, prefix: str = "") -> Metrics:
        rows = self._rows
        weights = rows.layout.with_unseen(weights, self._means)
        loss, _, errors = rows.sum(block_sums, *objective.for_kernels(weights), objective.loss).tolist()
        return _finite(_brief(rows, self._variance, loss / rows.total_weight, errors), prefix)


def for_numbers(loss: float, targets: Floats, predictions: Floats) -> Metrics:
    with np.errstate(over="ignore", invalid="ignore"):
        errors, variance = predictions - targets, float(np.var(targets - targets[0]))
        square, r2 = float(np.mean(errors**2)), None
        r2 = 1 - square / variance if variance else None
        return _finite({"loss": loss, "r2": r2, "rmse": math.sqrt(square), "mae": float(np.mean(abs(errors)))})


def for_classes(loss: float, targets: Indices, predictions: Indices, rankings: Floats) -> dict[str, Any]:
    """`rankings` has a column for the second of two classes, or one for each class, whose results are then averaged."""
    classes = max(2, rankings.shape[1])
    confusion = np.bincount(targets * classes + predictions, minlength=classes**2).reshape(classes, classes)
    hits, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    judged = np.array([1]) if classes == 2 else np.flatnonzero(actual + predicted)
    areas = [_auc(targets == k, rankings[:, k if classes > 2 else 0]) for k in judged if 0 < actual[k] < len(targets)]

    def mean_share(whole: Any) -> float:
        return float(np.mean(hits[judged] / np.maximum(whole[judged], 0.5)))

    return _finite({"loss": loss}) | {
        "accuracy": int(hits.sum()) / len(targets),
        "auc": float(np.mean(areas)) if areas else None,
        "precision": mean_share(predicted),
        "recall": mean_share(actual),
        "f1": mean_share((actual + predicted) / 2),
        "confusion_matrix": confusion.tolist(),
    }


def _auc(positive: np.typing.NDArray[np.bool_], ranking: Floats) -> float:
    """The chance that a positive row outranks a negative one; a tie counts half."""
    negatives, positives = np.sort(ranking[~positive]), np.sort(ranking[positive])
    below = negatives.searchsorted(positives, "left").sum() + negatives.searchsorted(positives, "right").sum()
    return float(below / (2 * len(positives) * len(negatives)))
