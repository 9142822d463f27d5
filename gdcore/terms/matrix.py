"""Adjacent columns of an array or a sparse matrix: a weight for each."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from gdcore.errors import TrainingError
from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Indices, Span
from gdcore.tables.arrays import is_sparse
from gdcore.tables.table import Column, ColumnType
from gdcore.terms.expressions import Expression
from gdcore.terms.term import Columns, Input, Term, TrainingRows


class Matrix(Input, frozen=True):
    """It is named as its first column, such as `c1`."""

    kind: str = "matrix"
    columns: int
    sparse: bool

    @classmethod
    def suits(cls, column: Column) -> bool:
        return bool(column.values.ndim == 2)

    @classmethod
    def learn(cls, column: Column, _rows: TrainingRows) -> Self:
        return cls(name=column.name, columns=column.values.shape[1], sparse=is_sparse(column.values))

    @property
    def span(self) -> Span:
        return Span(self.name, self.columns, "sparse" if self.sparse else "dense", first_column=int(self.name[1:]) - 1)

    @property
    def weight_names(self) -> Sequence[str]:
        return self.span.names

    @property
    def named_slots(self) -> Indices:
        return np.arange(self.columns)

    @property
    def variables(self) -> Sequence[Term]:
        return []

    @property
    def entry_count(self) -> None:
        return None

    def encode(self, columns: Columns) -> Any:
        return columns[self.name].values

    @property
    def read_as(self) -> ColumnType:
        return "number"

    def describe(self, _weights: list[Any]) -> dict[str, Any]:
        return {"name": self.name, "type": "sparse", "width": self.columns}

    def expression(self, _weights: Floats) -> Expression:
        message = "An export takes one input for each column, and this model reads a sparse matrix. Use its weights."
        raise TrainingError("not_exportable", message)
