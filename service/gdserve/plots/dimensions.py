"""A feature as an axis of a plot. Numbers and dates lie at their values, levels side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator

from gdcore.errors import TrainingError
from gdcore.kernels.types import Block, Floats
from gdcore.tables.text import date_text
from gdcore.terms import Input
from gdserve.plots.canvas import shown
from gdserve.plots.data import PlotData

MOST_LEVELS = 12
GRID = 160
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # of the years 1 to 9999


@dataclass(frozen=True)
class Dimension:
    feature: Input
    positions: Floats  # of the plot's rows

    @property
    def level_names(self) -> list[str]:
        return self.feature.tick_labels

    @property
    def grid(self) -> Floats:
        """Evenly from one end of the axis to the other."""
        if self.level_names:
            return np.linspace(-0.499, len(self.level_names) - 0.501, GRID)
        low, high = self.positions.min(), self.positions.max()
        margin = max(0.05 * (high - low), 1e-14 * abs(high)) if high > low else max(0.5, 0.05 * abs(high))
        return np.linspace(low - margin, high + margin, GRID)

    def label(self, axis: Axis) -> None:
        axis.set_label_text(shown(self.feature.name))
        if names := self.level_names:
            label_ticks(axis, names)
        elif self.feature.read_as == "date":
            label_dates(axis, float(np.ptp(self.positions)))


def label_dates(axis: Axis, days: float, ticks: int = 4) -> None:
    axis.set_major_locator(MaxNLocator(ticks if days > ticks else 2, integer=True))
    axis.set_major_formatter(FuncFormatter(lambda day, _: date_text(day) if _FIRST_DAY <= day <= _LAST_DAY else ""))


def label_ticks(axis: Axis, labels: Sequence[object]) -> None:
    texts = [shown(label, 20) for label in labels]
    is_crowded = axis.axis_name == "x" and len(texts) * max(map(len, texts)) > 40  # type: ignore[attr-defined]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    axis.set_ticks(range(len(texts)), texts, **slant)


def dimensions_of(data: PlotData) -> list[Dimension]:
    """One for each column, or none where they do not fit on a page."""
    features, random = list(data.encoding.encoder.inputs.values()), np.random.default_rng(0)
    if (
        len(features) > 2
        or not all(one.variables for one in features)
        or any(len(feature.tick_labels) > MOST_LEVELS for feature in features)
    ):
        return []
    jitters = (random.uniform(-0.3, 0.3, len(data.rows.targets)) if feature.tick_labels else 0 for feature in features)
    dimensions = [
        Dimension(feature, feature.positions(column) + jitter)
        for feature, column, jitter in zip(features, data.columns, jitters, strict=True)
    ]
    try:
        grid_rows(data, dimensions)
    except TrainingError:  # a term such as log(x - z) has no value in some corner
        return []
    return dimensions


def grid_rows(data: PlotData, dimensions: list[Dimension]) -> Block:
    """Every point of the dimensions' grids, the first dimension changing fastest."""
    computes = data.encoding.encoder.computes  # and may have no value beyond the data
    grids = np.meshgrid(
        *(
            one.grid.clip(one.positions.min(), one.positions.max()) if computes and not one.level_names else one.grid
            for one in dimensions
        )
    )
    columns = [one.feature.column_at(grid.ravel()) for one, grid in zip(dimensions, grids, strict=True)]
    return data.encoding.encoder.encode(columns, grids[0].size)
