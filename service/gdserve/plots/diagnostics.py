"""Predictions against the truth, for models whose features do not fit on a page."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gdcore.kernels.types import Floats
from gdcore.model import LinearModel
from gdcore.objective import metrics
from gdserve.plots.canvas import COLOURS, GREY, shown
from gdserve.plots.data import PlotData
from gdserve.plots.dimensions import label_ticks

POINTS = 2000
DOTS: dict[str, Any] = {"s": 16, "alpha": 0.6, "linewidths": 0}
NAMED_CLASSES = 20
COUNTED_CLASSES = 10


def bounded(values: Any) -> Any:
    """An axis cannot span the predictions of a diverging job."""
    return np.clip(np.nan_to_num(values), -1e150, 1e150)


def paint(axes: Axes, data: PlotData, weights: LinearModel) -> int:
    """Gives the number of rows shown."""
    scores, targets = bounded(weights.scores(data.rows)), data.rows.targets
    predictions: Any = weights.predictions(scores)
    if not (classes := data.encoding.classes):
        predicted_against_actual(axes, targets[:POINTS], bounded(predictions[:POINTS]), data.encoding.target)
        return len(targets[:POINTS])
    found = metrics.for_classes(0.0, targets.astype(np.intp), predictions, scores)
    if len(classes) == 2 and found["auc"] is not None:
        roc(axes, *_rates(targets == 1, scores[:, 0]), f"{shown(classes[1], 24)}: area {found['auc']:.3f}")
    else:
        confusion(axes, np.array(found["confusion_matrix"]), classes, data.encoding.target)
    return len(targets)


def predicted_against_actual(axes: Axes, actual: Floats, predicted: Floats, target: str) -> None:
    ends = [actual.min(), actual.max()]
    axes.scatter(actual, predicted, color=COLOURS[0], **DOTS)
    axes.plot(ends, ends, color="black", linewidth=1.2)
    axes.set(xlabel=f"actual {shown(target)}", ylabel=f"predicted {shown(target, 36)}")


def _rates(is_positive: Any, scores: Floats) -> tuple[Floats, Floats]:
    _, ranks = np.unique(-scores, return_inverse=True)  # equal scores make one step
    false, true = (np.r_[0, np.bincount(ranks, rows).cumsum()] / rows.sum() for rows in (~is_positive, is_positive))
    return false, true


def roc(axes: Axes, false_positive_rates: Floats, recalls: Floats, label: str) -> None:
    curve = axes.plot(false_positive_rates, recalls, color=COLOURS[0], linewidth=1.8)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1)
    axes.legend(curve, [label], title="ROC curve", loc="lower right")
    axes.set(xlabel="false positive rate", ylabel="true positive rate")


def confusion(axes: Axes, counts: Any, classes: list[Any], target: str) -> None:
    places = np.arange(len(classes))
    axes.pcolormesh(places, places, counts, cmap="Blues", vmin=0, rasterized=len(classes) > NAMED_CLASSES)
    axes.invert_yaxis()
    axes.set(xlabel=f"predicted {shown(target)}", ylabel=f"actual {shown(target, 36)}")
    if len(classes) <= NAMED_CLASSES:
        label_ticks(axes.xaxis, classes)
        label_ticks(axes.yaxis, classes)
    if len(classes) <= COUNTED_CLASSES:
        for (actual, predicted), count in np.ndenumerate(counts):
            colour = "white" if count > counts.max() / 2 else "black"
            axes.text(predicted, actual, f"{count:,}", color=colour, ha="center", va="center", fontsize=9)
