"""A table as the source of a job's rows."""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gdcore.design import Design, Indices, new_block
from gdcore.kernels.types import Block
from gdcore.targets import check_row_weights, known_target, learn_target
from gdserve.datasets.catalog import Loaded
from gdserve.datasets.cells import cell_notices, filled_notice
from gdserve.datasets.encoding import Encoding
from gdserve.datasets.learning import (
    baseline_notice,
    learn_feature,
    pooling_notice,
    reason_to_leave_out,
    with_plausible_range,
)
from gdserve.datasets.levels import as_category
from gdserve.datasets.roles import Roles, assign_roles, weight_column
from gdserve.datasets.rows import counted, indices, refuse_empty_cells, target_values, with_target
from gdserve.datasets.table import Column
from gdserve.errors import Invalid, listed, quoted
from gdserve.reading import conform
from gdserve.schemas.notices import Notice
from gdserve.schemas.options import Hyperparameters


class TableSource:
    """With `encoding`, the table is read as that model reads it, and nothing is learnt.

    Arguments called `rows` count the rows that are kept, not those of the table.
    """

    def __init__(
        self, data: Loaded, options: Hyperparameters, validation: Loaded | None = None, encoding: Encoding | None = None
    ) -> None:
        self._data, self._options, self._validation, self._encoding = data, options, validation, encoding
        self.validates = validation is not None
        self.roles = roles = (
            self._known_roles(encoding) if encoding else assign_roles(data.table, data.dataset.reading, options)
        )
        self._columns = {c.name: as_category(c) if c.name in roles.categorical else c for c in roles.candidates}
        self._chooses = not encoding and not options.features
        kept, self._row_notices = with_target(roles.target)
        self._rows = indices(self._with_all_cells(self._with_weight(kept)))
        self.row_weights = roles.weight.values[self._table_rows(None)] if roles.weight else None
        values = target_values(roles.target, self._rows)
        self.target = (
            known_target(values, options.family, encoding.classes) if encoding else learn_target(values, options)
        )
        self._column_notices: list[Notice] = []

    def _known_roles(self, encoding: Encoding) -> Roles:
        *features, target = conform(self._data.table, encoding.expected_with_target).columns
        return Roles(target, weight_column(self._data.table, self._options), features, set())

    def _with_weight(self, kept: NDArray[np.bool_]) -> NDArray[np.bool_]:
        if not (weight := self.roles.weight):
            return kept
        row_weights = np.where(kept, weight.values, 0)
        check_row_weights(row_weights, weight.name)
        return row_weights > 0

    def _with_all_cells(self, kept: NDArray[np.bool_]) -> NDArray[np.bool_]:
        if self._options.missing == "impute":
            return kept
        used, _ = self._useful(indices(kept))
        if self._options.missing == "error":
            refuse_empty_cells(used, kept)
        gappy = [column for column in used if (column.missing & kept).any()]
        complete = kept.copy()
        for column in gappy:
            complete &= ~column.missing
        names = listed([column.name for column in gappy])
        if not complete.any():
            raise Invalid("no_complete_rows", f"Every row has an empty cell in {names}. Use missing=impute.")
        if gappy:
            message = f"Left out {counted(int(kept.sum() - complete.sum()), 'row')} with an empty cell in {names}."
            self._row_notices.append(Notice(code="rows_dropped", message=message))
        return complete

    def _useful(self, table_rows: Indices | None) -> tuple[list[Column], list[Notice]]:
        if not self._chooses:
            return list(self._columns.values()), []
        reasons = [reason_to_leave_out(column, table_rows, self._options.fit_bias) for column in self._columns.values()]
        useful = [column for column, reason in zip(self._columns.values(), reasons, strict=True) if not reason]
        return useful, [reason for reason in reasons if reason]

    def _table_rows(self, rows: Indices | None) -> Indices | slice:
        if self._rows is None:
            return slice(None) if rows is None else rows
        return self._rows if rows is None else self._rows[rows]

    def learn(self, rows: Indices | None) -> Encoding:
        if self._encoding:
            return self._encoding
        taken = self._table_rows(rows)
        table_rows = None if isinstance(taken, slice) else taken
        useful, self._column_notices = self._useful(table_rows)
        row_weights = self.roles.weight.values[taken] if self.roles.weight else None
        read_as = {column.name: column.type for column in self.roles.candidates}
        features = [learn_feature(c, read_as[c.name], table_rows, row_weights, self._chooses) for c in useful]
        profiles = {profile.name: profile for profile in self._data.dataset.columns}
        return Encoding(
            features=[with_plausible_range(feature, profiles[feature.name]) for feature in features],
            target=self.roles.target.name,
            target_type=self.roles.target.type,
            classes=self.target.classes,
            missing=self._options.missing,
            file_columns=self._data.table.names,
            reading=self._data.dataset.reading,
        )

    def encode(self, encoder: Encoding, rows: Indices | None) -> Design:
        taken, own = self._table_rows(rows), slice(None) if rows is None else rows
        columns = [self._columns[feature.name] for feature in encoder.features]
        matrix = encoder.encode(columns, self._data.table.rows, None if isinstance(taken, slice) else taken)
        row_weights = None if self.row_weights is None else self.row_weights[own]
        return Design(
            encoder.layout, new_block(*matrix, self.target.numbers[own], row_weights), len(encoder.classes or ())
        )

    def validation_source(self, encoder: Encoding) -> "TableSource":
        assert self._validation
        weighs = self.roles.weight is not None and self.roles.weight.name in self._validation.table.names
        options = self._options.but(
            family=self.target.family, weight_column=self._options.weight_column if weighs else None
        )
        try:
            return TableSource(self._validation, options, encoding=encoder)
        except Invalid as problem:
            raise Invalid(problem.code, f"In the validation dataset: {problem.detail}", **problem.members) from None

    def encode_validation(self, encoder: Encoding) -> Block:
        return self.validation_source(encoder).encode(encoder, None).whole

    def check(self, encoder: Encoding) -> None:
        if not encoder.features:
            reasons = " ".join(notice.message for notice in self._column_notices[:5])
            raise Invalid("no_features", f"No column is left to learn {quoted(encoder.target)} from. {reasons}".strip())
        for name, count in Counter(name for name, _ in encoder.named_slots()).most_common(1):
            if count > 1:
                raise Invalid("duplicate_weight_name", f"Two weights would be called {quoted(name)}. Rename a column.")
        if self.validates:
            self.validation_source(encoder)

    def notices(self, encoder: Encoding) -> list[Notice]:
        """About the rows and columns, after `learn` gave `encoder`."""
        taken, columns = self._table_rows(None), (self._columns[feature.name] for feature in encoder.features)
        if self._encoding:
            cells = cell_notices(encoder, [replace(column, values=column.values[taken]) for column in columns])
        else:
            gappy = {column.name for column in self._data.dataset.columns if column.missing}
            pairs = list(zip(encoder.features, columns, strict=True))
            found = [filled_notice(feature, column.missing[taken]) for feature, column in pairs if column.name in gappy]
            found += [] if self._options.fit_bias else map(baseline_notice, encoder.features)
            cells = [notice for notice in (*found, *map(pooling_notice, encoder.features)) if notice]
        return [*self._data.dataset.notices, *self._row_notices, *self._column_notices, *cells]
