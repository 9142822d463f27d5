"""A number or a date: one weight."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from gdcore import limits
from gdcore.errors import Notice, TrainingError, counted, quoted
from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Span
from gdcore.tables.table import Column, ColumnType
from gdcore.tables.text import date_text
from gdcore.terms.expressions import Cell, Expression, Table
from gdcore.terms.term import Axis, Columns, Input, TrainingRows


class Number(Input, frozen=True):
    kind: str = "number"
    type: Literal["number", "date"]
    fill: float
    plausible: tuple[float, float] | None = None  # a value outside is more likely a change of unit than a new extreme

    @classmethod
    def suits(cls, column: Column) -> bool:
        return column.type != "category" and column.values.ndim == 1

    @classmethod
    def learn(cls, column: Column, rows: TrainingRows) -> Self:
        values = rows.of(column)
        least, most = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
        # Rounding must not make a constant column vary by its filled cells.
        fill = least if least == most else _mean(values, rows.weights)
        if not abs(fill) <= limits.MAGNITUDE:
            message = f"{quoted(column.name)} holds numbers beyond {limits.MAGNITUDE:g}. Change its unit."
            raise TrainingError("out_of_range", message, column.name)
        margin = 10 * (most - least)
        plausible = (least - margin, most + margin) if column.type == "number" and 0 < margin < np.inf else None
        return cls(name=column.name, type=column.type, fill=fill, plausible=plausible)

    @property
    def read_as(self) -> ColumnType:
        return self.type

    @property
    def span(self) -> Span:
        return Span(self.name)

    @property
    def weight_names(self) -> Sequence[str]:
        return [self.name]

    @property
    def fills(self) -> Sequence[float]:
        return [self.fill]

    def encode(self, columns: Columns) -> Any:
        return columns[self.name].values

    def encode_values(self, values: Sequence[Any]) -> Any:
        return values[0]

    @property
    def cell(self) -> Cell:
        return Cell(self.name, self.fill)

    def values(self, columns: Columns) -> Floats:
        return self.positions(columns[self.name])

    def axis(self, values: Floats) -> Axis:
        ends = np.array([values.min(), values.max()])
        return Axis(self.name, self.type, ends.tolist(), ends)

    def expression(self, weights: Floats) -> Expression:
        return Table((), weights[0]) * self.cell

    def describe(self, _weights: list[Any]) -> dict[str, Any]:
        return {"name": self.name, "type": self.type, "fill": self.fill}

    def positions(self, column: Column) -> Floats:
        return np.where(np.isnan(column.values), self.fill, column.values)

    def column_at(self, positions: Floats) -> Column:
        return Column(self.name, self.type, positions)

    @cached_property
    def _stand_in(self) -> str:
        return "the training mean, " + (date_text(self.fill, "T", 1) if self.type == "date" else f"{self.fill:.6g}")

    def training_notices(self, column: Column, _fit_bias: bool) -> list[Notice]:
        return self._filled_notices(column, self._stand_in)

    def notices(self, column: Column) -> list[Notice]:
        (least, most), values = self.plausible or (-np.inf, np.inf), column.values
        if len(values) > 1:
            is_usual = least <= np.minimum.reduce(values) and np.maximum.reduce(values) <= most
            far: Any = () if is_usual else values[(values < least) | (values > most)]
        else:  # far quicker without NumPy
            is_usual = least <= (value := values.item()) <= most
            far = () if is_usual or value != value else values
        notices = [] if is_usual else self.training_notices(column, True)
        if len(far):
            message = (
                f"{quoted(self.name)} has {counted(len(far), 'value')} far outside the training data, such as "
                f"{far[0]:g}, where the mean was {self.fill:.6g}. Is it in the same unit?"
            )
            notices.append(Notice(code="far_from_training", message=message, column=self.name))
        return notices


def _mean(values: Floats, row_weights: Floats | None) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        if row_weights is None and not np.isnan(mean := float(values.mean())):
            return mean
        present = ~np.isnan(values)
        weights = None if row_weights is None else row_weights[present]
        return float(np.average(values[present], weights=weights)) if present.any() else 0.0
