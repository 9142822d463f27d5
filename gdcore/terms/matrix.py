"""Adjacent columns of an array or a sparse matrix: a weight for each."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from gdcore.matrix.layout import Indices, Span
from gdcore.tables.arrays import is_sparse
from gdcore.tables.table import Column
from gdcore.terms.term import Columns, Input, TrainingRows


class Matrix(Input, frozen=True):
    """It is named as its first column, such as `c1`. Only Python's callers have one, and it is not exported."""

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

    def encode(self, columns: Columns) -> Any:
        return columns[self.name].values
