"""A sparse table holds a label and one matrix, which a fit sees as the columns c1, c2 and so on, by their index."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gdcore.errors import quoted
from gdcore.tables.table import Column, Table
from gdserve import limits
from gdserve.errors import Invalid
from gdserve.memory import reserve
from gdserve.reading.request import Expected

LABEL, FEATURES = "label", "features"
DENSE_SHARE = 1 / 4  # of the cells, from which whole columns take little more room than the pairs
FEW_CELLS = 20_000
NAMED_CELLS = 20_000_000  # up to so many, options may name the columns of any sparse table


def is_sparse(table: Table) -> bool:
    return any(column.values.ndim == 2 for column in table.columns)


def for_training(table: Table, names_columns: bool = False) -> Table:
    """Ordinary columns where that costs little. Otherwise one matrix, which is named as its first column."""
    if not is_sparse(table):
        return table
    (label, features), rows = table.columns, table.rows
    matrix, width = features.values, features.values.shape[1]
    first = int(matrix.indices.min(initial=1) > 0)
    if width > limits.COLUMNS or rows * width > max(
        matrix.nnz / DENSE_SHARE, NAMED_CELLS if names_columns else FEW_CELLS
    ):
        return Table((label, Column(f"c{first}", "number", _from_index(matrix, first))), rows)
    return Table((label, *_whole_columns(matrix, range(first, width))), rows)


def _from_index(matrix: Any, first: int) -> Any:
    """There are none before it, so the values need no copy."""
    reserve(indices=8 * matrix.nnz)
    return type(matrix)(
        (matrix.data, matrix.indices - first, matrix.indptr), (matrix.shape[0], matrix.shape[1] - first)
    )


def _whole_columns(matrix: Any, indices: Sequence[int]) -> list[Column]:
    reserve(cells=8 * matrix.shape[0] * len(indices) + 12 * matrix.nnz)
    cells = _widened(matrix, max(indices, default=0) + 1)[:, list(indices)].toarray(order="F")
    return [Column(f"c{index}", "number", own) for index, own in zip(indices, cells.T, strict=True)]


def _widened(matrix: Any, width: int) -> Any:
    return type(matrix)((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], max(width, matrix.shape[1])))


def as_expected(table: Table, expected: Expected) -> Table:
    """An index that a file lacks is 0 throughout, and one that the model lacks is ignored."""
    label, matrix = table.columns[0], table.columns[1].values
    for name in expected.types.keys() - {expected.target}:
        if not re.fullmatch(r"c\d{1,7}", name):
            raise Invalid(
                "missing_column",
                f"The model needs the column {quoted(name)}, and a LIBSVM file has no names.",
                column=name,
            )
    if "c0" not in expected.layout and matrix.indices.min(initial=1) == 0:
        raise Invalid("different_columns", "These rows count their indices from 0, and the model's counted from 1.")
    indices = [int(name[1:]) for name in expected.types if name != expected.target]
    if expected.sparse_width:
        end = (first := indices[0]) + expected.sparse_width
        columns = [Column(f"c{first}", "number", _widened(matrix, end)[:, first:end])]
    else:
        columns = _whole_columns(matrix, indices)
    if expected.target in expected.types:
        columns.append(Column(str(expected.target), "number", label.values))
    return Table(tuple(columns), table.rows)


def stacked(parts: Sequence[Table]) -> tuple[Column, Column]:
    from scipy import sparse

    labels, matrices = ([part.columns[place].values for part in parts] for place in range(2))
    width = max(matrix.shape[1] for matrix in matrices)
    matrix = sparse.vstack([_widened(matrix, width) for matrix in matrices], format="csr")
    return Column(LABEL, "number", np.concatenate(labels)), Column(FEATURES, "number", matrix)


def refuse_other_forms(expected: Expected | None) -> None:
    if expected and expected.sparse_width:
        detail = "This model reads a sparse matrix. Send LIBSVM lines, such as 3:0.5 17:1, with or without a label."
        raise Invalid("different_columns", detail)
