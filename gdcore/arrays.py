"""The caller's arrays as a source of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gdcore.design import Design, Indices, Layout, new_block
from gdcore.errors import TrainingError, listed
from gdcore.kernels.types import Block, Floats
from gdcore.targets import Target, Values


def as_matrix(X: ArrayLike, columns: int | None = None) -> NDArray[Any]:
    if hasattr(X, "toarray"):
        raise TrainingError("invalid_shape", "X is sparse. Give one-hot columns as one column, listed in categorical.")
    matrix = np.asarray(X)
    if matrix.ndim != 2 or not len(matrix) or columns not in (None, matrix.shape[1]):
        wanted = f"(rows, {'columns' if columns is None else columns})"
        raise TrainingError("invalid_shape", f"X has the shape {matrix.shape}; it should be {wanted}, with rows.")
    return matrix


def column_names(X: Any) -> list[Any] | None:
    return list(X.columns) if hasattr(X, "columns") else None


def check_names(X: Any, trained: list[Any] | None) -> None:
    if trained and (names := column_names(X)) and names != trained:
        raise TrainingError("different_columns", f"X has the columns {listed(names)}; the model has {listed(trained)}.")


def as_column(values: ArrayLike, name: str, rows: int) -> NDArray[Any]:
    column = np.asarray(values)
    if column.dtype.kind == "U" and isinstance(values, list | tuple):  # NumPy would turn a NaN among text into "nan"
        column = np.array(values, object)
    if column.shape not in ((rows,), (rows, 1)):
        raise TrainingError("invalid_shape", f"{name} has the shape {column.shape}, and X has {rows} rows.")
    return column.reshape(rows)


def as_values(y: NDArray[Any]) -> Values:
    y = np.array(y.tolist()) if y.dtype == object and all(isinstance(value, int | float) for value in y) else y
    if y.dtype.kind in "iuf":
        return Values("y", y.astype(float, copy=False))
    if y.dtype == object and not all(isinstance(value, str) for value in y):
        raise TrainingError("missing_target", "y mixes text with other values, or has missing ones.", "y")
    labels, positions = np.unique(y, return_inverse=True)
    return Values("y", positions.astype(float), labels.tolist())


@dataclass(frozen=True)
class ArrayEncoder:
    layout: Layout
    levels: list[NDArray[Any]]  # sorted, for each category

    def block(self, X: NDArray[Any], *targets_and_weights: Any) -> Block:
        codes = np.empty((len(X), len(self.levels)), np.int32)
        for place, (column, levels) in enumerate(zip(self.layout.category_columns, self.levels, strict=True)):
            nearest = levels.searchsorted(X[:, column]).clip(max=len(levels) - 1)
            codes[:, place] = np.where(levels[nearest] == X[:, column], nearest, len(levels))
        try:
            return new_block(
                X.take(self.layout.number_columns, axis=1) if self.levels else X, codes, *targets_and_weights
            )
        except (TypeError, ValueError) as error:
            raise TrainingError(
                "not_a_number", f"X holds more than numbers ({error}). List categories in categorical."
            ) from None


@dataclass
class ArraySource:
    X: NDArray[Any]
    target: Target
    row_weights: Floats | None
    categorical: Sequence[int]
    validation: tuple[NDArray[Any], Floats] | None
    fixed_encoder: ArrayEncoder | None

    def __post_init__(self) -> None:
        self.validates = self.validation is not None
        if wrong := [
            column
            for column in self.categorical
            if isinstance(column, bool | np.bool_) or column not in range(self.X.shape[1])
        ]:
            raise TrainingError("unknown_column", f"categorical takes positions below {self.X.shape[1]}, not {wrong}.")

    def learn(self, rows: Indices | None) -> ArrayEncoder:
        if self.fixed_encoder:
            return self.fixed_encoder
        levels = {
            column: np.unique(self.X[slice(None) if rows is None else rows, column]) for column in self.categorical
        }
        for column, found in levels.items():
            if (found != found).any():
                raise TrainingError("not_finite", f"Column 'c{column + 1}' holds nan.", f"c{column + 1}")
        columns = range(self.X.shape[1])
        layout = Layout([f"c{column + 1}" for column in columns], [len(levels.get(column, ())) for column in columns])
        return ArrayEncoder(layout, [levels[column] for column in sorted(levels)])

    def encode(self, encoder: ArrayEncoder, rows: Indices | None) -> Design:
        parts = (
            part if rows is None or part is None else part[rows] for part in (self.target.numbers, self.row_weights)
        )
        block = encoder.block(self.X if rows is None else self.X[rows], *parts)
        return Design(encoder.layout, block, len(self.target.classes or ()))

    def encode_validation(self, encoder: ArrayEncoder) -> Block:
        assert self.validation
        return finite(encoder.block(*self.validation))


def finite(block: Block) -> Block:
    if not np.isfinite(block.numbers).all():
        raise TrainingError("not_finite", "X holds nan or infinity.")
    return block
