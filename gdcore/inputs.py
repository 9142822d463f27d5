"""What Python's callers give, as the columns and the target of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gdcore.errors import TrainingError, listed, suggestion
from gdcore.options import TableOptions
from gdcore.tables import arrays
from gdcore.tables.table import Column, Table, find_name, fold_name
from gdcore.terms.encoder import Encoder
from gdcore.terms.roles import Roles, assign_roles
from gdcore.terms.targets import Values


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") or hasattr(X, "__arrow_c_stream__")


def _target(y: Any, rows: int) -> Values:
    name = getattr(y, "name", None)
    return Values.of_array(name if isinstance(name, str) and name else "y", arrays.as_vector(y, "y", rows))


def _weights(row_weights: Any, rows: int) -> Column | None:
    if row_weights is None:
        return None
    return Column("row_weights", "number", arrays.as_vector(row_weights, "row_weights", rows).astype(float))


@dataclass(frozen=True)
class ArrayInput:
    """Columns are known by position, and have no empty cells."""

    width: int
    parts: list[arrays.Part]

    @classmethod
    def learn(cls, X: Any, y: Any, row_weights: Any, categorical: Sequence[Any]) -> tuple["ArrayInput", Roles]:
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

    @classmethod
    def learn(
        cls, X: Any, y: Any, row_weights: Any, categorical: Sequence[Any], of_columns: dict[str, Any]
    ) -> tuple["FrameInput", Roles]:
        from gdcore.tables import frames  # Arrow is slow to import

        cells = frames.named_cells(X)
        rows, names = _row_count(cells), list(cells)
        arrays.check_positions([column for column in categorical if not isinstance(column, str)], len(names))
        categories = [column if isinstance(column, str) else names[int(column)] for column in categorical]
        options = TableOptions(**of_columns, categorical=categories)
        values = None if y is None or isinstance(y, str) else _target(y, rows)
        if isinstance(y, str) or (values and values.name in cells and getattr(y, "name", None) == values.name):
            options = options.but(target=y if isinstance(y, str) else y.name)
        if options.weight_column and row_weights is not None:
            raise TrainingError("conflicting_options", "Give weight_column or row_weights, not both.")
        unused = _unused(names, options)
        blank = np.empty(0)
        columns = [
            Column(name, "number", blank) if name in unused else frames.typed_column(name, cells[name])
            for name in names
        ]
        roles = assign_roles(Table(tuple(columns), rows), options, values)
        target, weight = options.target and names[find_name(options.target, names)], roles.weight and roles.weight.name
        known = cls([name for name in names if name not in (target, weight)], roles.target.name, weight or None)
        return known, replace(roles, weight=roles.weight or _weights(row_weights, rows))

    def _cells(self, X: Any) -> dict[str, Any]:
        from gdcore.tables import frames

        if is_frame(X):
            return frames.named_cells(X)
        matrix = arrays.as_matrix(X if hasattr(X, "shape") else np.array(X, object), len(self.names))
        return dict(zip(self.names, (matrix.toarray() if arrays.is_sparse(matrix) else matrix).T, strict=True))

    def table(self, X: Any, encoder: Encoder) -> Table:
        return self._table(self._cells(X), encoder)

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

        cells = self._cells(X)
        table, names = self._table(cells, encoder), list(cells)
        if y is None or isinstance(y, str):
            name = names[find_name(y or self.target, names)]
            target = Values.of_column(frames.typed_column(name, cells[name]))
        else:
            target = _target(y, table.rows)
        weight = _weights(row_weights, table.rows)
        if not weight and self.weight_column in cells:
            weight = frames.typed_column(self.weight_column, cells[self.weight_column], "number")
        return Roles(target, weight, list(table.columns))


def _row_count(cells: dict[str, Any]) -> int:
    if not (rows := len(next(iter(cells.values()), ()))):
        raise TrainingError("invalid_shape", "X has no rows or no columns.")
    return rows


def _unused(names: list[str], options: TableOptions) -> set[str]:
    """Columns that play no part are not converted, so that none of them can be in the way."""

    def found(wanted: Sequence[str | None] | None) -> set[str]:
        known = set(map(fold_name, names))
        return {names[find_name(name, names)] for name in wanted or () if name and fold_name(name) in known}

    unused = set(names) - found(options.features) if options.features else found(options.exclude)
    return unused - found([options.target, options.weight_column, *(options.categorical or ())])
