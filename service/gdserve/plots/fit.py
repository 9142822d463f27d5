"""The data with the fit: a line over one feature, a boundary over two, and else a judgement of the predictions."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdcore.kernels.types import Floats
from gdcore.model import LinearModel
from gdserve.plots import diagnostics
from gdserve.plots.canvas import COLOURS, GREY, render, say, shown
from gdserve.plots.data import PlotData
from gdserve.plots.diagnostics import DOTS, POINTS
from gdserve.plots.dimensions import GRID, Dimension, dimensions_of, grid_rows, label_ticks

_MARKERS = "o^sDvP<X>*"  # classes differ in more than colour


def draw(data: PlotData, image_format: str) -> bytes:
    dimensions, encoding = dimensions_of(data), data.encoding
    names = [name for one in dimensions for name in (one.feature.name, *one.level_names)]
    with np.errstate(all="ignore"):  # the weights of a diverging job overflow
        return render(
            partial(_paint, data, dimensions), image_format, [encoding.target, *(encoding.classes or ()), *names]
        )


def _paint(data: PlotData, dimensions: list[Dimension], figure: Figure) -> None:
    axes, classes = figure.subplots(), len(data.encoding.classes or ())
    rows = min(POINTS, len(data.rows.targets))
    if len(dimensions) == 1 and classes <= len(COLOURS):
        _line(axes, data, *dimensions)
    elif len(dimensions) == 2 and 0 < classes <= len(COLOURS):
        _boundary(axes, data, *dimensions)
    elif data.latest:
        rows = diagnostics.paint(axes, data, data.latest)
    else:
        say(axes, f"{data.caption}.")
        return
    sampled = f", on {rows:,} of {data.dataset_rows:,} rows" if rows < data.dataset_rows else ""
    axes.set_title(data.caption + sampled)


def _epochs(data: PlotData) -> Iterator[tuple[LinearModel, str, float, float]]:
    """Each set of weights, with the colour, width and opacity of its line."""
    for weights in data.earlier:
        yield weights, GREY, 0.9, 0.4
    if data.latest:
        yield data.latest, "black", 1.8, 1.0


def _line(axes: Axes, data: PlotData, x: Dimension) -> None:
    targets, classes, grid = data.rows.targets[:POINTS], data.encoding.classes, grid_rows(data, [x])
    colours: Any = np.array(COLOURS)[targets.astype(int)] if classes else COLOURS[0]
    axes.scatter(x.positions[:POINTS], targets, color=colours, **DOTS)
    if classes:
        label_ticks(axes.yaxis, classes)
    axes.set(xlim=x.grid[[0, -1]], ylim=axes.get_ylim(), ylabel=shown(data.encoding.target))
    x.label(axes.xaxis)
    for weights, colour, width, alpha in _epochs(data):
        axes.plot(x.grid, _heights(weights, weights.scores(grid)), color=colour, linewidth=width, alpha=alpha)


def _heights(weights: LinearModel, scores: Floats) -> Any:
    """The prediction; for two classes, the probability of the second where there is one."""
    probabilities = weights.probabilities(scores) if scores.shape[1] == 1 else None
    return diagnostics.bounded(weights.predictions(scores) if probabilities is None else probabilities[:, 1])


def _boundary(axes: Axes, data: PlotData, x: Dimension, y: Dimension) -> None:
    _points_by_class(axes, data, x.positions[:POINTS], y.positions[:POINTS])
    grid = grid_rows(data, [x, y])
    for weights, colour, width, alpha in _epochs(data):
        for lead in _leads(diagnostics.bounded(weights.scores(grid))):
            if lead.min() < 0 < lead.max():
                axes.contour(
                    x.grid, y.grid, lead.reshape(GRID, GRID), [0], colors=colour, linewidths=width, alpha=alpha
                )
    axes.set(xlim=x.grid[[0, -1]], ylim=y.grid[[0, -1]])
    x.label(axes.xaxis)
    y.label(axes.yaxis)


def _points_by_class(axes: Axes, data: PlotData, x: Floats, y: Floats) -> None:
    targets, labels = data.rows.targets[:POINTS], [shown(label, 20) for label in data.encoding.classes or ()]
    dots = [
        axes.scatter(x[targets == place], y[targets == place], color=COLOURS[place], marker=_MARKERS[place], **DOTS)
        for place in range(len(labels))
    ]
    columns = min(len(labels), 54 // (6 + max(map(len, labels))))
    legend = {"loc": "outside lower center", "ncols": columns, "markerscale": 1.5, "handletextpad": 0.1}
    axes.figure.legend(dots, labels, title=shown(data.encoding.target), **legend)  # type: ignore[call-overload]


def _leads(scores: Floats) -> list[Floats]:
    """How far each class is ahead of all others. Its region ends where that is 0."""
    if scores.shape[1] == 1:
        return [scores[:, 0]]
    return [own - np.delete(scores, place, axis=1).max(axis=1) for place, own in enumerate(scores.T)]
