"""The loss by epoch, and below it the accuracy or R²."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator, StrMethodFormatter

from gdcore.kernels.types import Floats
from gdserve.jobs.history import History
from gdserve.plots.canvas import COLOURS, render, say
from gdserve.schemas.jobs import Job

POINTS = 1000
LARGEST = 1e100  # a diverging run goes beyond what an axis can span


def draw(job: Job, history: History, epoch: int | None, image_format: str) -> bytes:
    curves = history.curves(job.id, POINTS)
    if curves and epoch is not None:
        curves = {name: values[curves["epoch"] <= epoch] for name, values in curves.items()}
    return render(partial(_paint, job, curves), image_format)


def _paint(job: Job, curves: dict[str, Floats], figure: Figure) -> None:
    if not len(curves.get("epoch", ())):
        say(figure.subplots(), f"No epoch to show. Status: {job.status}.")
        return
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    _curve(above, curves, "loss", "loss")
    _curve(below, curves, *(("accuracy", "accuracy") if "accuracy" in curves else ("r2", "R²")))
    _scale_loss(above, curves["loss"])
    if np.any(curves.get("r2", np.zeros(1)) < -1) and np.any(curves["r2"] > 0):  # a poor start would flatten the rest
        below.set_ylim(-1, 1.05)
    above.set_title(f"Loss {curves['loss'][-1]:.5g} after epoch {int(curves['epoch'][-1]):,}")
    if "validation_loss" in curves:
        above.legend(loc="upper right")
    below.set_xlabel("epoch")
    below.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    below.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    figure.align_ylabels()


def _curve(axes: Axes, curves: dict[str, Floats], metric: str, label: str) -> None:
    marker = "o" if len(curves["epoch"]) <= 30 else ""
    for name, rows, colour, line in (
        (metric, "training", COLOURS[0], "-"),
        (f"validation_{metric}", "validation", COLOURS[1], "--"),
    ):
        if name in curves:
            values = np.where(abs(curves[name]) < LARGEST, curves[name], np.nan)
            axes.plot(curves["epoch"], values, color=colour, linestyle=line, marker=marker, markersize=3, label=rows)
    axes.set_ylabel(label)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.grid(color="#eef2f6")


def _scale_loss(axes: Axes, losses: Floats) -> None:
    if 1 / LARGEST < losses.min() < min(losses.max() / 100, LARGEST):
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_formatter(LogFormatter(labelOnlyBase=True))
