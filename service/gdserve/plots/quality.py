"""How a model did on its held-out rows."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdcore.objective.curves import Histogram, Outcomes
from gdserve.plots import diagnostics
from gdserve.plots.canvas import COLOURS, GREY, render, shown
from gdserve.schemas.models import Model


def draw(model: Model, outcomes: Outcomes, image_format: str) -> bytes:
    inches = 8 if model.classes and model.family != "hinge" else 5, 3.75
    return render(partial(_paint, model, outcomes), image_format, [model.target, *(model.classes or ())], inches)


def _paint(model: Model, outcomes: Outcomes, figure: Figure) -> None:
    histogram, pairs, classes = outcomes.histogram, outcomes.pairs, model.classes or []
    has_probabilities = bool(classes) and model.family != "hinge"
    axes = figure.add_subplot(1, 1 + has_probabilities, 1)
    if pairs and classes:
        predicted, actual = pairs.values.astype(np.intp)
        counts = np.bincount(actual * len(classes) + predicted, minlength=len(classes) ** 2)
        diagnostics.confusion(axes, counts.reshape(len(classes), -1), classes, model.target)
    elif pairs:
        diagnostics.predicted_against_actual(axes, pairs.values[1], diagnostics.bounded(pairs.values[0]), model.target)
    elif histogram:
        _roc(axes, histogram, model)
    if pairs and (drawn := pairs.values.shape[1]) < pairs.rows:
        axes.set_title(f"{drawn:,} of {pairs.rows:,} rows")
    if histogram and has_probabilities:
        event = shown(classes[1], 24) if len(classes) == 2 else "the likeliest class"
        _calibration(figure.add_subplot(1, 2, 2), histogram, event)
    figure.suptitle(f"{shown(model.target, 32)} on held-out rows", x=0.01, ha="left", fontsize=11)


def _roc(axes: Axes, histogram: Histogram, model: Model) -> None:
    assert model.classes
    figures, threshold = histogram.by_threshold(), model.hyperparameters.threshold
    rates = figures["false_positive_rate"], figures["recall"]
    area = -np.trapezoid(rates[1], rates[0])
    diagnostics.roc(axes, *rates, f"{shown(model.classes[1], 24)}: area {area:.2f}")
    if isinstance(threshold, float):
        point: Any = tuple(rate[histogram.starts.searchsorted(threshold)] for rate in rates)
        axes.plot(*point, "o", color=COLOURS[1])
        axes.annotate(f"threshold {threshold:g}", point, (8, -12), textcoords="offset points", fontsize=9)


def _calibration(axes: Axes, histogram: Histogram, event: str) -> None:
    groups = histogram.calibration()
    predicted, actual = ([group[name] for group in groups] for name in ("predicted", "actual"))
    reach = min(1, 1.1 * max(*predicted, *actual))
    axes.plot([0, reach], [0, reach], color=GREY, linestyle=":", linewidth=1)
    curve = axes.plot(predicted, actual, "o-", color=COLOURS[0], linewidth=1.8, markersize=4)
    axes.legend(curve, [event], title="Calibration", loc="lower right")
    axes.set(xlabel="predicted probability", ylabel="observed share")
