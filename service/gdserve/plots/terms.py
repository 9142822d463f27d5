"""What each term of a model adds to the score, the most important first, and all on one scale."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gdcore.kernels.types import Floats
from gdserve.plots.canvas import COLOURS, GREY, render, say, shown
from gdserve.plots.dimensions import label_dates, label_ticks
from gdserve.schemas.models import Model, Term, TermAxis

MOST_PANELS, PANELS_A_ROW = 12, 3
MOST_LEVELS = 24
PANEL_INCHES = 3.6, 2.8


def draw(model: Model, terms: list[Term], image_format: str) -> bytes:
    drawn = terms[:MOST_PANELS]
    columns = min(len(drawn), PANELS_A_ROW if len(drawn) != 4 else 2)
    shape = -(-len(drawn) // columns), columns
    levels = [value for term in drawn for axis in term.axes if axis.type == "category" for value in axis.values]
    texts = [model.target, *(model.classes or ()), *(term.name for term in drawn), *levels]
    inches = max(5, shape[1] * PANEL_INCHES[0]), shape[0] * PANEL_INCHES[1] + 0.5
    return render(partial(_paint, model, drawn, len(terms), shape), image_format, texts, inches)


def _paint(model: Model, terms: list[Term], count: int, shape: tuple[int, int], figure: Figure) -> None:
    classes = model.classes if model.classes and len(model.classes) > 2 else []
    effects = [
        np.reshape(term.effects or [], [len(axis.values) for axis in term.axes] + [len(classes) or 1])
        if term.axes
        else None
        for term in terms
    ]
    known = [own for own in effects if own is not None] or [np.zeros(1)]
    low, high = min(own.min() for own in known), max(own.max() for own in known)
    span = low - 0.05 * (high - low) - 1e-12, high + 0.05 * (high - low) + 1e-12
    for place, (term, own) in enumerate(zip(terms, effects, strict=True), start=1):
        axes = figure.add_subplot(*shape, place)
        axes.set_title(f"{shown(term.name, 40)}\nimportance {term.importance:.3g}")
        axes.tick_params(labelsize=8)
        if own is None:
            say(axes, "Not drawn")
        elif len(term.axes) == 1:
            _one_axis(axes, term.axes[0], own, classes, span)
        else:
            _two_axes(axes, term.axes, own, classes, span)
    of_class = f" = {shown(model.classes[1], 24)}" if model.classes and not classes else ""
    left_out = f" ({len(terms)} of {count:,} terms)" if count > len(terms) else ""
    figure.suptitle(
        f"Added to the score of {shown(model.target, 32)}{of_class}{left_out}", x=0.01, ha="left", fontsize=11
    )


def _one_axis(axes: Axes, axis: TermAxis, effects: Floats, classes: Sequence[Any], span: tuple[float, float]) -> None:
    if axis.type != "category":
        _lines(axes, axis, effects, classes, span)
        return
    kept, count = _largest(effects, MOST_LEVELS), min(effects.shape[1], len(COLOURS))
    for k in range(count):
        places = np.arange(len(kept)) + 0.8 * ((k + 0.5) / count - 0.5)
        axes.barh(places, effects[kept, k], 0.8 / count, color=COLOURS[k])
    _label_levels(axes.yaxis, axis, kept)
    axes.invert_yaxis()
    axes.set_xlim(span)
    _legend(axes, axes.containers, classes)
    axes.axvline(0, color=GREY, linewidth=0.6)


def _two_axes(
    axes: Axes, both: list[TermAxis], effects: Floats, classes: Sequence[Any], span: tuple[float, float]
) -> None:
    """Of several classes, the one that the pair moves most."""
    k = int(np.ptp(effects, axis=(0, 1)).argmax())
    (first, second), effects = both, effects[:, :, k]
    if classes:
        axes.set_title(f"for {shown(classes[k], 12)}", loc="right")
    if first.type == "category" and second.type != "category":
        first, second, effects = second, first, effects.T
    if first.type != "category" and (second.type == "category" or len(second.values) <= 3):
        kept = _largest(effects.T, len(COLOURS))
        _lines(
            axes,
            first,
            effects[:, kept],
            [second.values[at] if second.type == "category" else f"{second.name}={second.values[at]:g}" for at in kept],
            span,
        )
        return
    places, reach = [], max(-span[0], span[1])
    for number, (own, side) in enumerate(zip(both, (axes.xaxis, axes.yaxis), strict=True)):
        if own.type == "category":
            effects = effects.take(kept := _largest(np.moveaxis(effects, number, 0), MOST_LEVELS), axis=number)
            _label_levels(side, own, kept)
        places.append(np.arange(len(kept)) if own.type == "category" else np.array(own.values))
        _label(side, own)
    shading: Any = "nearest" if first.type == "category" else "gouraud"
    mesh = axes.pcolormesh(*places, effects.T, cmap="RdBu_r", vmin=-reach, vmax=reach, shading=shading, rasterized=True)
    axes.figure.colorbar(mesh, ax=axes).ax.tick_params(labelsize=8)


def _lines(axes: Axes, axis: TermAxis, effects: Floats, labels: Sequence[Any], span: tuple[float, float]) -> None:
    axes.set_prop_cycle(color=COLOURS)
    _legend(axes, axes.plot(axis.values, effects[:, : len(COLOURS)], linewidth=1.8), labels)
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set_ylim(span)
    _label(axes.xaxis, axis)


def _legend(axes: Axes, marks: Any, labels: Sequence[Any]) -> None:
    if labels:
        axes.legend(marks, [shown(label, 20) for label in labels[: len(marks)]], fontsize=7, ncols=1 + (len(marks) > 5))


def _label(side: Axis, axis: TermAxis) -> None:
    side.set_label_text(shown(axis.name, 36), fontsize=9)
    if axis.type == "date":
        label_dates(side, float(np.ptp(np.array(axis.values))), ticks=3)
    elif axis.type == "number":
        side.set_major_locator(MaxNLocator(5))


def _label_levels(side: Axis, axis: TermAxis, places: list[int]) -> None:
    label_ticks(side, [axis.values[at] for at in places])
    side.set_tick_params(labelsize=min(8, 140 / len(places)))


def _largest(effects: Floats, most: int) -> list[int]:
    """The places of the lines with the largest effects, in their order."""
    return sorted(np.argsort(-abs(effects).max(axis=1), kind="stable")[:most].tolist())
