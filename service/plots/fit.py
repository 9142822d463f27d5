"""The data with the fit: a line over one feature, a boundary over two, and else a judgement of the predictions."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gdcore.kernels.types import Floats
from gdcore.model import Model as Weights
from service.plots import judgements
from service.plots.canvas import COLOURS, GREY, render, say, shown
from service.plots.dimensions import GRID, Dimension, dimensions_of, grid_rows, label_ticks
from service.plots.judgements import DOTS, POINTS
from service.plots.scene import Scene

_MARKERS = "o^sDvP<X>*"  # classes differ in more than colour


def draw(scene: Scene, image_format: str) -> bytes:
    dimensions, encoding = dimensions_of(scene), scene.encoding
    names = [name for one in dimensions for name in (one.feature.name, *one.level_names)]
    with np.errstate(all="ignore"):  # the weights of a diverging job overflow
        return render(
            partial(_paint, scene, dimensions), image_format, [encoding.target, *(encoding.classes or ()), *names]
        )


def _paint(scene: Scene, dimensions: list[Dimension], figure: Figure) -> None:
    axes, classes = figure.subplots(), len(scene.encoding.classes or ())
    rows = min(POINTS, len(scene.rows.targets))
    if len(dimensions) == 1 and classes <= len(COLOURS):
        _line(axes, scene, *dimensions)
    elif len(dimensions) == 2 and 0 < classes <= len(COLOURS):
        _boundary(axes, scene, *dimensions)
    elif scene.latest:
        rows = judgements.paint(axes, scene, scene.latest)
    else:
        say(axes, f"{scene.caption}.")
        return
    sampled = f", on {rows:,} of {scene.dataset_rows:,} rows" if rows < scene.dataset_rows else ""
    axes.set_title(scene.caption + sampled)


def _epochs(scene: Scene) -> Iterator[tuple[Weights, str, float, float]]:
    """Each set of weights, with the colour, width and opacity of its line."""
    for weights in scene.earlier:
        yield weights, GREY, 0.9, 0.4
    if scene.latest:
        yield scene.latest, "black", 1.8, 1.0


def _line(axes: Axes, scene: Scene, x: Dimension) -> None:
    targets, classes, grid = scene.rows.targets[:POINTS], scene.encoding.classes, grid_rows([x])
    colours: Any = np.array(COLOURS)[targets.astype(int)] if classes else COLOURS[0]
    axes.scatter(x.positions[:POINTS], targets, color=colours, **DOTS)
    if classes:
        label_ticks(axes.yaxis, classes)
    axes.set(xlim=x.grid[[0, -1]], ylim=axes.get_ylim(), ylabel=shown(scene.encoding.target))
    x.label(axes.xaxis)
    for weights, colour, width, alpha in _epochs(scene):
        axes.plot(x.grid, _heights(weights, weights.scores(grid)), color=colour, linewidth=width, alpha=alpha)


def _heights(weights: Weights, scores: Floats) -> Any:
    """The prediction; for two classes, the probability of the second where there is one."""
    probabilities = weights.probabilities(scores) if scores.shape[1] == 1 else None
    return judgements.bounded(weights.predictions(scores) if probabilities is None else probabilities[:, 1])


def _boundary(axes: Axes, scene: Scene, x: Dimension, y: Dimension) -> None:
    _points_by_class(axes, scene, x.positions[:POINTS], y.positions[:POINTS])
    grid = grid_rows([x, y])
    for weights, colour, width, alpha in _epochs(scene):
        for lead in _leads(judgements.bounded(weights.scores(grid))):
            if lead.min() < 0 < lead.max():
                axes.contour(
                    x.grid, y.grid, lead.reshape(GRID, GRID), [0], colors=colour, linewidths=width, alpha=alpha
                )
    axes.set(xlim=x.grid[[0, -1]], ylim=y.grid[[0, -1]])
    x.label(axes.xaxis)
    y.label(axes.yaxis)


def _points_by_class(axes: Axes, scene: Scene, x: Floats, y: Floats) -> None:
    targets, labels = scene.rows.targets[:POINTS], [shown(label, 20) for label in scene.encoding.classes or ()]
    dots = [
        axes.scatter(x[targets == place], y[targets == place], color=COLOURS[place], marker=_MARKERS[place], **DOTS)
        for place in range(len(labels))
    ]
    columns = min(len(labels), 54 // (6 + max(map(len, labels))))
    legend = {"loc": "outside lower center", "ncols": columns, "markerscale": 1.5, "handletextpad": 0.1}
    axes.figure.legend(dots, labels, title=shown(scene.encoding.target), **legend)  # type: ignore[call-overload]


def _leads(scores: Floats) -> list[Floats]:
    """How far each class is ahead of all others. Its region ends where that is 0."""
    if scores.shape[1] == 1:
        return [scores[:, 0]]
    return [own - np.delete(scores, place, axis=1).max(axis=1) for place, own in enumerate(scores.T)]
