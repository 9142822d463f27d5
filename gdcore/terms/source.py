"""A table as the rows of a fit: which of them count, their target, and their way into a design."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gdcore.errors import Notice, TrainingError, among_rows, counted, listed, quoted
from gdcore.formulas.syntax import Node, call
from gdcore.kernels.types import Floats
from gdcore.matrix.blocks import with_targets
from gdcore.matrix.design import Design, are_counts
from gdcore.matrix.layout import Indices
from gdcore.objective.families import PROPORTIONS
from gdcore.objective.family import Loss
from gdcore.options import Label, MissingPolicy, Options
from gdcore.tables.levels import as_category
from gdcore.tables.table import Column
from gdcore.tables.words import holds_text
from gdcore.terms import screening
from gdcore.terms.building import Builder
from gdcore.terms.category import Category
from gdcore.terms.copies import copies_among, numbered
from gdcore.terms.encoder import Allocate, Encoder
from gdcore.terms.roles import Roles
from gdcore.terms.targets import check_row_weights, known_target, learn_target, on_scale
from gdcore.terms.term import Term, TrainingRows, default_term
from gdcore.terms.variables import Variables

Mask = NDArray[np.bool_]


class Known(NamedTuple):
    """What an earlier fit learnt. Further rows are read by it."""

    encoder: Encoder
    loss: Loss
    classes: list[Label] | None


def refuse_empty_cells(columns: Sequence[Column], kept: Mask | bool = True) -> None:
    for column in columns:
        if (empty := column.missing & kept).any():
            row = int(empty.argmax()) + 1
            message = f"Row {row} has no value of {quoted(column.name)}, and missing is set to error."
            raise TrainingError("missing_value", message, column.name, row)


def _positions(kept: Mask) -> Indices | None:
    """None stands for all rows, which spares copies."""
    return None if kept.all() else np.flatnonzero(kept)


class Source:
    """Arguments called `rows` count the rows that are kept, not those of the table. None stands for all."""

    def __init__(
        self,
        roles: Roles,
        options: Options,
        missing: MissingPolicy = "impute",
        known: Known | None = None,
        validation: Callable[[Known], Source] | None = None,
        allocate: Allocate = np.empty,
    ) -> None:
        """`validation` reads held-out rows that come apart from the table."""
        self.roles, self.known, self._validation, self._allocate = roles, known, validation, allocate
        self.validates, self._fit_bias = (
            validation is not None,
            roles.formula.has_bias if roles.formula else options.fit_bias,
        )
        self._row_notices: list[Notice] = []
        self._column_notices: list[Notice] = []
        self._features = self._without_counters()
        self._rows = _positions(self._with_all_cells(self._with_weight(self._with_target()), missing))
        self.row_weights = self._weights_of(self._rows)
        values = roles.target.take(self._rows)
        if known:
            target = known_target(values, known.loss.family, known.classes)
        else:
            target = learn_target(values, options, roles.weight is not None)
        with among_rows(self._rows):
            self.target = on_scale(target, values.name, scale := known.loss.scale if known else options.scale)
        self._loss = Loss(target.family, scale=scale)
        self.classes = len(self.target.classes or ())
        self.outputs = self.classes if self.classes > 2 else 1
        self.group = self._find_group()
        self.chooses = bool(roles.formula and roles.formula.chooses)  # then `learn` gives only the terms to start from
        self.split_by = roles.time or self.group  # the column that decides which rows are held out

    def resolved[AnyOptions: Options](self, options: AnyOptions) -> AnyOptions:
        """With what the target and the formula say."""
        options = options.but(family=self.target.family.name)
        options = options.but(proportions=True) if self.target.family is PROPORTIONS else options
        return options if options.fit_bias == self._fit_bias else options.but(fit_bias=self._fit_bias)

    def _without_counters(self) -> list[Column]:
        """A lone one is kept: there is nothing else that the caller could have meant."""
        columns = self.roles.features
        if not self.roles.screened or len(self.roles.columns) < 2:
            return columns
        notices = {column.name: notice for column in columns if (notice := screening.counter_notice(column))}
        self._row_notices += notices.values()
        return [column for column in columns if column.name not in notices]

    def _find_group(self) -> Column | None:
        """The caller's, or else the coarsest of the ids that the target hardly varies within, which are left out."""
        if not self.roles.screened or len(self._features) < 2:
            return self.roles.group
        outcome, ids = self._outcome(None, self._counts), []
        for column in self._features:
            if notice := screening.group_notice(column, self._features, outcome, self.roles.time):
                ids.append((column, notice))
        self._row_notices += [notice for _, notice in ids]
        self._features = [column for column in self._features if all(column is not one for one, _ in ids)]
        coarsest = min((column for column, _ in ids), key=lambda column: len(as_category(column).levels), default=None)
        return self.roles.group or coarsest

    def _outcome(self, rows: Indices | None, counts: Callable[[], Floats]) -> screening.Outcome:
        table_rows, own = self._in_table(rows), slice(None) if rows is None else rows
        training = TrainingRows(table_rows, self._weights_of(table_rows), pools=self.roles.screened)
        return screening.Outcome(self.target.numbers[own], self.classes, training, lambda: counts()[own])

    def _counts(self) -> Floats:
        weights = self.row_weights
        return weights if weights is not None and are_counts(weights) else np.ones(len(self.target.numbers))

    def _independent_counts(self) -> Floats:
        """The copies of a row, or the rows of a group, count as one together."""
        groups, is_continuous = self.copies if self.groups is None else (self.groups, True)
        if groups is None:
            return np.ones(len(self.target.numbers)) if is_continuous else self._counts()
        return np.asarray(1 / np.bincount(groups)[groups])

    @cached_property
    def groups(self) -> Indices | None:
        """Of each row, by the group's column. A row without a value is a group of its own."""
        if not self.group:
            return None
        codes = TrainingRows(self._rows).of(as_category(self.group)).astype(np.intp)
        return numbered(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]

    @cached_property
    def times(self) -> Floats | None:
        if not (time := self.roles.time):
            return None
        if (empty := time.missing if (mask := self.mask_of(None)) is None else time.missing & mask).any():
            row = int(empty.argmax()) + 1
            raise TrainingError(
                "missing_value", f"Row {row} has no value of time_column {quoted(time.name)}.", time.name, row
            )
        return np.asarray(TrainingRows(self._rows).of(time))

    @cached_property
    def copies(self) -> tuple[Indices | None, bool]:
        """As `copies_among` gives them."""
        in_use = self._in_use(TrainingRows(self._rows))
        return copies_among((column.take(self._rows) for column in in_use), self.target.numbers)

    def mask_of(self, rows: Indices | None) -> Mask | None:
        """Over the table's rows; None for all."""
        if (table_rows := self._in_table(rows)) is None:
            return None
        mask = np.zeros(len(self.roles.target.numbers), bool)
        mask[table_rows] = True
        return mask

    def rows_in(self, mask: Mask) -> Indices:
        return np.flatnonzero(mask if self._rows is None else mask[self._rows])

    def _with_target(self) -> Mask:
        present, name = ~np.isnan(self.roles.target.numbers), self.roles.target.name
        if not (count := np.count_nonzero(present)):
            raise TrainingError("empty_target", f"The target {quoted(name)} is empty in every row.", name)
        if count < len(present):
            message = f"Left out {counted(len(present) - int(count), 'row')} without a value of {quoted(name)}."
            self._row_notices.append(Notice(code="missing_target", message=message, column=name))
        return present

    def _with_weight(self, kept: Mask) -> Mask:
        if not (weight := self.roles.weight):
            return kept
        row_weights = np.where(kept, weight.values, 0)
        check_row_weights(row_weights, weight.name)
        return row_weights > 0

    def _with_all_cells(self, kept: Mask, missing: MissingPolicy) -> Mask:
        if missing == "impute":
            return kept
        used = self._in_use(TrainingRows(_positions(kept)))
        if missing == "error":
            refuse_empty_cells(used, kept)
        gappy = [column for column in used if (column.missing & kept).any()]
        complete = kept.copy()
        for column in gappy:
            complete &= ~column.missing
        names = listed([column.name for column in gappy])
        if not complete.any():
            raise TrainingError("no_complete_rows", f"Every row has an empty cell in {names}. Use missing=impute.")
        if gappy:
            message = f"Left out {counted(int(kept.sum() - complete.sum()), 'row')} with an empty cell in {names}."
            self._row_notices.append(Notice(code="rows_dropped", message=message))
        return complete

    def _useful(self, rows: TrainingRows) -> tuple[list[Column], list[Notice]]:
        columns = self._features
        if not self.roles.screened:
            return columns, []
        reasons = [screening.reason_to_leave_out(column, rows, self._fit_bias) for column in columns]
        return [column for column, why in zip(columns, reasons, strict=True) if not why], list(filter(None, reasons))

    def _in_use(self, rows: TrainingRows) -> list[Column]:
        """As far as can be told before the terms are learnt."""
        return [*self._useful(rows)[0], *self.roles.named] or self._features

    def _in_table(self, rows: Indices | None) -> Indices | None:
        return rows if self._rows is None else self._rows if rows is None else self._rows[rows]

    def _weights_of(self, table_rows: Indices | None) -> Floats | None:
        return TrainingRows(table_rows).of(self.roles.weight) if self.roles.weight else None

    def learn(self, rows: Indices | None) -> Encoder:
        if self.known:
            return self.known.encoder
        builder, formula = self.builder(rows), self.roles.formula
        defaults = list(builder.variables.defaults.values())
        with among_rows(self._in_table(rows)):
            terms = builder.terms(formula) if formula and not formula.is_auto else defaults or self._texts(builder)
            return Encoder([*terms, *map(builder.standalone, self.roles.offsets)])

    def builder(self, rows: Indices | None) -> Builder:
        outcome, terms, roles = self._outcome(rows, self._independent_counts), [], self.roles
        useful, self._column_notices = self._useful(outcome.rows)
        for column in useful:
            code = screening.as_code(column, outcome) if roles.screened and column is not roles.time else None
            if not code:
                terms.append(default_term(column, outcome.rows))
            elif why := screening.reason_to_leave_out(code[0], outcome.rows, self._fit_bias):
                self._column_notices.append(why)
            else:  # most codes are often rare, and a ridge then serves them better than one shared weight
                terms.append(default_term(code[0], outcome.rows._replace(pools=False)))
                self._column_notices.append(code[1])
        if all(isinstance(one, Category) and one.pooled and one.name in self.text_columns for one in terms):
            terms = []  # only texts, many of them rare: their words tell more
        terms = [
            one.with_baseline(roles.baselines.get(one.name)) if isinstance(one, Category) else one for one in terms
        ]
        read = roles.columns if roles.formula else roles.named if terms else roles.columns
        columns = {column.name: column.take(outcome.rows.positions) for column in read}
        return Builder(Variables(columns, outcome.rows.weights, roles.baselines, terms))

    @cached_property
    def text_columns(self) -> list[str]:
        return [column.name for column in self._features if holds_text(column)]

    def _texts(self, builder: Builder) -> list[Term]:
        """Where no other column is of use."""
        return [builder.standalone(call("text", Node("column", name))) for name in self.text_columns]

    def columns(self, encoder: Encoder, rows: Indices | None = None, with_arrays: bool = False) -> list[Column]:
        """The cells that the encoder reads. Of an array there is seldom anything to tell."""
        by_name = {column.name: column for column in self.roles.columns}
        read = (by_name[name] for name in encoder.inputs)
        return [column.take(self._in_table(rows)) for column in read if with_arrays or column.values.ndim == 1]

    def encode(self, encoder: Encoder, rows: Indices | None = None) -> Design:
        table_rows, targets = self._in_table(rows), self.target.numbers
        block = encoder.encode(self.roles.columns, len(self.roles.target.numbers), table_rows, self._allocate)
        block = with_targets(block, targets if rows is None else targets[rows], self._weights_of(table_rows))
        return Design(encoder.layout, block, self.classes)

    def as_known(self, encoder: Encoder) -> Known:
        return Known(encoder, self._loss, self.target.classes)

    def validation(self, encoder: Encoder) -> Source:
        assert self._validation
        try:
            return self._validation(self.as_known(encoder))
        except TrainingError as error:
            raise error.within("In the validation dataset") from None

    def check(self, encoder: Encoder) -> None:
        """After `learn` gave `encoder`."""
        for column in self.roles.features:
            if column.fault and (column.name in encoder.inputs or column is self.group):
                column.checked()
        if len(encoder.terms) == len(encoder.offsets):
            reasons = " ".join(notice.message for notice in (*self._column_notices, *self._row_notices)[:5])
            message = f"No column is left to learn {quoted(self.roles.target.name)} from. {reasons}"
            raise TrainingError("no_features", message.strip())
        if all(column.values.ndim == 1 for column in self.roles.features):  # the names of an array differ
            encoder.check_names()
        self._check_roles(encoder)
        if encoder.computes:
            with among_rows(self._rows):
                encoder.check_values(self.columns(encoder))
        if self.validates:
            self.validation(encoder)

    def _check_roles(self, encoder: Encoder) -> None:
        categories = {one.name for term in encoder.terms for one in term.variables if isinstance(one, Category)}
        shrunk = {term.name for term in encoder.terms if isinstance(term, Category) and term.strength}
        for name in self.roles.baselines.keys() - (categories - shrunk):
            message = f"baselines names {quoted(name)}, which is no category with a baseline in this model."
            raise TrainingError("conflicting_options", message, name)
        if len({term.title for term in encoder.offsets}) < len(encoder.offsets):
            raise TrainingError("conflicting_options", "The formula and an option add the same offset. Give it once.")
        if encoder.offsets and self.outputs > 1:
            raise TrainingError(
                "conflicting_options", "An offset is added to one score, and more than two classes have several."
            )
        if self._loss.link.name == "identity" and any(node.parts[0].calls("log") for node in self.roles.offsets):
            message = (
                "An exposure multiplies a prediction only under a log link. Set family to poisson, tweedie or the like."
            )
            raise TrainingError("conflicting_options", message)

    def notices(self, encoder: Encoder) -> list[Notice]:
        """About the rows and columns, after `learn` gave `encoder`."""
        columns = self.columns(encoder)
        if self.known:
            return [*self._row_notices, *encoder.notices(columns)]
        is_meant = self._fit_bias or self.roles.formula is not None
        cells = (encoder.inputs[column.name].training_notices(column, is_meant) for column in columns)
        left = [
            one for one in self._column_notices if one.column not in encoder.inputs or one.code == "codes_as_category"
        ]
        return [*self._row_notices, *left, *(notice for own in cells for notice in own), *self._date_notices(encoder)]

    def _date_notices(self, encoder: Encoder) -> Iterator[Notice]:
        if self.roles.time or not (self.roles.formula and self.roles.formula.is_auto):
            return
        for name, one in encoder.inputs.items():
            if one.read_as == "date" and any(term.title == f"s({name})" for term in encoder.terms):
                message = (
                    f"The curve of {quoted(name)}, and so held_out, holds only between its first and last date. "
                    "To predict later dates, set time_column."
                )
                yield Notice(code="no_forecast", message=message, column=name)
