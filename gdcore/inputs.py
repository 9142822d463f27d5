"""What Python's callers give, as the columns and the target of a fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gdcore.errors import Notice, TrainingError, listed, suggestion
from gdcore.formulas.syntax import parse
from gdcore.options import TableOptions
from gdcore.tables import arrays
from gdcore.tables.doubts import doubt_about
from gdcore.tables.table import Column, Table, find_name, fold_name
from gdcore.tables.text import trimmed
from gdcore.terms.encoder import Encoder
from gdcore.terms.roles import Roles, assign_roles
from gdcore.terms.targets import Values


def is_frame(X: Any) -> bool:
    """A series too can be an Arrow stream."""
    return hasattr(type(X), "columns") or (hasattr(X, "__arrow_c_stream__") and not hasattr(X, "dtype"))


def _name_of(series: Any) -> str | None:
    """Or of a frame's one column."""
    name = next(iter(series.columns), None) if hasattr(type(series), "columns") else getattr(series, "name", None)
    return trimmed(name) if isinstance(name, str) else None


def _target(y: Any, rows: int) -> Values:
    return Values.of_array(_name_of(y) or "y", arrays.as_vector(y, "y", rows))


def _frame_target(y: Any, rows: int) -> Values:
    """Read as a column is, except that labels stay as written, so that predictions compare equal to them."""
    from gdcore.tables import frames

    name, cells = _name_of(y) or "y", arrays.as_vector(y, "y", rows)
    if cells.dtype.kind in "biuf":
        return Values.of_array(name, cells)
    if not any(isinstance(cell, str) for cell in cells):
        return Values.of_column(frames.typed_column(name, cells))
    labels = [None if isinstance(cell, str) and not cell.strip() else cell for cell in cells.tolist()]
    return Values.of_array(name, np.array(labels, object))


def _weights(row_weights: Any, rows: int) -> Column | None:
    if row_weights is None:
        return None
    cells = arrays.as_vector(row_weights, "row_weights", rows)
    try:
        return Column("row_weights", "number", cells.astype(float))
    except (TypeError, ValueError) as error:
        raise TrainingError("invalid_weight", f"row_weights holds more than numbers ({error}).") from None


@dataclass(frozen=True)
class ArrayInput:
    """Columns are known by position, and have no empty cells."""

    width: int
    parts: list[arrays.Part]
    notices: Sequence[Notice] = ()

    @classmethod
    def learn(cls, X: Any, y: Any, row_weights: Any, categorical: Sequence[Any]) -> tuple[ArrayInput, Roles]:
        matrix = arrays.as_matrix(X)
        known = cls(matrix.shape[1], arrays.parts_of(matrix, categorical))
        roles = known._roles(arrays.array_table(matrix, known.parts), y, row_weights)
        for column in roles.features:
            if column.type == "category" and column.missing.any():
                raise TrainingError("not_finite", f"Column '{column.name}' holds nan.", column.name)
        return known, roles

    def table(self, X: Any, _encoder: Encoder) -> Table:
        return arrays.array_table(arrays.as_matrix(X, self.width), self.parts)

    def roles(self, X: Any, y: Any, encoder: Encoder, row_weights: Any = None) -> Roles:
        return self._roles(self.table(X, encoder), y, row_weights)

    def _roles(self, table: Table, y: Any, row_weights: Any) -> Roles:
        if y is None or isinstance(y, str):
            raise TrainingError("target_required", "X has no names, so y should hold the target of each row.")
        target, weight = _target(y, table.rows), _weights(row_weights, table.rows)
        if (absent := np.isnan(target.numbers)).any() and (not weight or weight.values[absent].any()):
            raise TrainingError("missing_target", "y should hold values, and has missing ones: None or nan.", "y")
        return Roles(target, weight, list(table.columns))


@dataclass(frozen=True)
class FrameInput:
    """Columns are known by name, as in an upload."""

    names: list[str]  # of the training frame, without its target and weights
    target: str
    weight_column: str | None
    notices: Sequence[Notice]  # about how the training frame was read

    @classmethod
    def learn(
        cls, X: Any, y: Any, row_weights: Any, categorical: Sequence[Any], of_columns: dict[str, Any]
    ) -> tuple[FrameInput, Roles]:

        cells = _named_cells(X)
        rows, names = _row_count(cells), list(cells)
        arrays.check_positions([column for column in categorical if not isinstance(column, str)], len(names))
        categories = [column if isinstance(column, str) else names[int(column)] for column in categorical]
        options = TableOptions(**of_columns, categorical=categories)
        values = None if y is None or isinstance(y, str) else _frame_target(y, rows)
        if isinstance(y, str) or _name_of(y) in cells:
            options = options.but(target=y if isinstance(y, str) else _name_of(y))
        if options.weight_column and row_weights is not None:
            raise TrainingError("conflicting_options", "Give weight_column or row_weights, not both.")
        unused, meant = _unused(names, options), _found(categories, names)
        columns = [
            Column(name, "number", np.empty(0)) if name in unused else _first_typed(name, cells[name], name in meant)
            for name in names
        ]
        roles = assign_roles(Table(tuple(columns), rows), options, values)
        target = roles.target.name if values is None else options.target and names[find_name(options.target, names)]
        weight, read = roles.weight and roles.weight.name, {column.name for column in roles.columns}
        doubts = [doubt_about(column) for column in roles.columns if column.name not in meant]
        others = [
            name for name in names if name in read or name not in (target, weight, roles.group and roles.group.name)
        ]
        known = cls(others, roles.target.name, weight or None, list(filter(None, doubts)))
        return known, replace(roles, weight=roles.weight or _weights(row_weights, rows))

    def table(self, X: Any, encoder: Encoder) -> Table:
        return self._table(_named_cells(X, self.names), encoder)

    def _table(self, cells: dict[str, Any], encoder: Encoder) -> Table:
        from gdcore.tables import frames

        names, folded = list(cells), set(map(fold_name, cells))
        if absent := [name for name in encoder.inputs if fold_name(name) not in folded]:
            message = f"X lacks {listed(absent)}; the model has {listed(list(encoder.inputs))}."
            raise TrainingError("different_columns", message + suggestion(absent[0], names), absent[0])
        columns = (
            frames.typed_column(name, cells[name if name in cells else names[find_name(name, names)]], one.read_as)
            for name, one in encoder.inputs.items()
        )
        return Table(tuple(columns), _row_count(cells))

    def roles(self, X: Any, y: Any, encoder: Encoder, row_weights: Any = None) -> Roles:
        from gdcore.tables import frames

        cells = _named_cells(X, self.names)
        table, names = self._table(cells, encoder), list(cells)
        if y is None or isinstance(y, str):
            name = names[find_name(y or self.target, names)]
            target = Values.of_column(frames.typed_column(name, cells[name]))
        else:
            target = _frame_target(y, table.rows)
        weight = _weights(row_weights, table.rows)
        if not weight and self.weight_column in cells:
            weight = frames.typed_column(self.weight_column, cells[self.weight_column], "number")
        return Roles(target, weight, list(table.columns))


def _named_cells(X: Any, names: list[str] | None = None) -> dict[str, Any]:
    """The columns of an array have the names of the training frame, or else c1, c2 and so on."""
    from gdcore.tables import frames

    if is_frame(X):
        return frames.named_cells(X)
    matrix = arrays.as_matrix(X if hasattr(X, "shape") else np.array(X, object), (names and len(names)) or None)
    if arrays.is_sparse(matrix) and math.prod(matrix.shape) > max(100 * matrix.nnz, 10**7):
        raise TrainingError("conflicting_options", "A formula needs each column whole, and X is too sparse for that.")
    names = names or [f"c{position + 1}" for position in range(matrix.shape[1])]
    return dict(zip(names, (matrix.toarray() if arrays.is_sparse(matrix) else matrix).T, strict=True))


def _first_typed(name: str, cells: Any, categorical: bool) -> Column:
    """Dates that are to be levels are read as text, as an upload's are by `types`."""
    from gdcore.tables import frames

    column = frames.typed_column(name, cells)
    return frames.typed_column(name, cells, "category") if categorical and column.type == "date" else column


def _row_count(cells: dict[str, Any]) -> int:
    if not (rows := len(next(iter(cells.values()), ()))):
        raise TrainingError("invalid_shape", "X has no rows or no columns.")
    return rows


def _found(wanted: Sequence[str | None] | None, names: list[str]) -> set[str]:
    known = set(map(fold_name, names))
    return {names[find_name(name, names)] for name in wanted or () if name is not None and fold_name(name) in known}


def _unused(names: list[str], options: TableOptions) -> set[str]:
    """Columns that play no part are not converted, so that none of them can be in the way."""
    unused = set(names) - _found(options.features, names) if options.features else _found(options.exclude, names)
    left, _, right = parse(options.formula) if options.formula else (None, None, None)
    if right and all(node.kind != "dot" for node in right.walk()):
        unused = set(names) - _found(right.columns, names)
    parts = [getattr(options, name) for name in TableOptions.model_fields if name.endswith("_column")]
    return unused - _found([options.target, left.text if left else None, *parts, *(options.categorical or ())], names)
