"""An array or a sparse matrix as a table. Adjacent columns of numbers stay together, so that none is copied."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gdcore.errors import TrainingError
from gdcore.tables.levels import as_category, from_texts
from gdcore.tables.table import Column, Table
from gdcore.tables.text import LARGEST_EXACT

DENSE, SPARSE, CATEGORY = range(3)


class Part(NamedTuple):
    """Adjacent columns that become one column of the table."""

    start: int
    stop: int
    form: int


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")


def as_matrix(X: Any, columns: int | None = None) -> Any:
    try:
        matrix = X if is_sparse(X) else np.asarray(X)
    except ValueError:
        raise TrainingError("invalid_shape", "The rows of X differ in length.") from None
    if matrix.ndim != 2 or not matrix.shape[0] or columns not in (None, matrix.shape[1]):
        wanted = f"(rows, {'columns' if columns is None else columns})"
        raise TrainingError("invalid_shape", f"X has the shape {matrix.shape}; it should be {wanted}, with rows.")
    return _canonical(matrix) if is_sparse(X) else matrix


def _canonical(matrix: Any) -> Any:
    """Compressed rows without repeated entries. Kernels trust their positions, so those are checked."""
    from scipy import sparse

    matrix = sparse.csr_array(matrix, dtype=float)
    matrix.check_format()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def as_vector(values: ArrayLike, name: str, rows: int) -> NDArray[Any]:
    vector = np.asarray(values)
    if vector.dtype.kind == "U" and isinstance(values, list | tuple):  # NumPy would turn a NaN among text into "nan"
        vector = np.array(values, object)
    if vector.shape not in ((rows,), (rows, 1)):
        raise TrainingError("invalid_shape", f"{name} has the shape {vector.shape}, and X has {rows} rows.")
    return vector.reshape(rows)


def check_positions(categorical: Sequence[Any], width: int) -> None:
    if wrong := [column for column in categorical if isinstance(column, bool | np.bool_) or column not in range(width)]:
        raise TrainingError("unknown_column", f"categorical takes positions below {width}, not {wrong}.")


def parts_of(matrix: Any, categorical: Sequence[Any]) -> list[Part]:
    check_positions(categorical, width := matrix.shape[1])
    if not is_sparse(matrix) and not len(categorical):
        return [Part(0, width, DENSE)]
    forms = np.where(_far_from_zero(matrix), DENSE, SPARSE) if is_sparse(matrix) else np.full(width, DENSE)
    forms[list(map(int, categorical))] = CATEGORY
    bounds = [*np.flatnonzero((np.diff(forms, prepend=-1) != 0) | (forms == CATEGORY)).tolist(), width]
    return [Part(start, stop, int(forms[start])) for start, stop in pairwise(bounds)]


def _far_from_zero(matrix: Any) -> NDArray[np.bool_]:
    """For their spread, as years are. Only the dense block centres such columns without losing digits."""
    sample = matrix[np.unique(np.linspace(0, matrix.shape[0] - 1, 64).astype(int))]
    far, filled = np.zeros(matrix.shape[1], bool), np.bincount(sample.indices) > 0.75 * sample.shape[0]
    if len(columns := np.flatnonzero(filled)):
        low, high = np.quantile(sample[:, columns].toarray(), [0.25, 0.75], axis=0)
        far[columns] = abs(low) > 10 * (high - low)
    return far


def array_table(matrix: Any, parts: Sequence[Part]) -> Table:
    return Table(tuple(_columns(matrix, parts)), matrix.shape[0])


def _columns(matrix: Any, parts: Sequence[Part]) -> Iterator[Column]:
    by_column = matrix.tocsc() if is_sparse(matrix) and len(parts) > 20 else matrix  # else each slice reads all
    for start, stop, form in parts:
        name, cells = f"c{start + 1}", by_column[:, start:stop] if len(parts) > 1 else matrix
        if form == SPARSE:
            yield Column(name, "number", cells.tocsr() if is_sparse(cells) else _canonical(_numbers(cells)))
            continue
        cells = cells.toarray() if is_sparse(cells) else cells
        yield _category(name, cells[:, 0]) if form == CATEGORY else Column(name, "number", _dense(cells))


def _dense(cells: NDArray[Any]) -> NDArray[Any]:
    return cells if cells.dtype == np.float32 else _numbers(cells)


def _numbers(cells: NDArray[Any]) -> NDArray[np.float64]:
    try:
        return np.asarray(cells, float)
    except (TypeError, ValueError) as error:
        message = f"X holds more than numbers ({error}). List categories in categorical."
        raise TrainingError("not_a_number", message) from None


def _category(name: str, cells: NDArray[Any]) -> Column:
    is_long = cells.dtype.kind in "iu" and abs(cells).max() >= LARGEST_EXACT
    if not is_long and (cells.dtype.kind in "biuf" or not any(isinstance(cell, str) for cell in cells)):
        return as_category(Column(name, "number", np.ascontiguousarray(_numbers(cells))))
    texts, codes = np.unique(cells.astype(str), return_inverse=True)
    return from_texts(name, texts.tolist(), codes)
