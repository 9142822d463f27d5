"""Which of a source's rows are trained on, which are held out, and how the former split into folds."""

from functools import cached_property
from typing import Any

import numpy as np

from gdcore.errors import TrainingError, quoted
from gdcore.matrix.layout import Indices
from gdcore.options import Options
from gdcore.selection.splits import Splitter
from gdcore.terms.source import Source

FOLDS = 5  # by default


class Rows:
    def __init__(self, source: Source, options: Options) -> None:
        self._source, self._options = source, options
        self.trained: Indices | None = None  # None for all
        self.held: Indices | None = None
        if options.validation_fraction:
            self.trained, self.held = self._splitter_of_all.holdout(options.validation_fraction)

    @cached_property
    def _splitter_of_all(self) -> Splitter:
        source = self._source
        groups = source.copies[0] if source.groups is None and source.times is None else source.groups
        return Splitter(source.target.numbers, source.classes, self._options.seed, groups, source.times)

    @cached_property
    def splitter(self) -> Splitter:
        """Of the rows that are trained on."""
        return self._splitter_of_all if self.trained is None else self._splitter_of_all.within(self.trained)

    @property
    def numbers(self) -> Indices:
        return np.arange(len(self._source.target.numbers)) if self.trained is None else self.trained

    def of_trained(self, by_row: Indices | None) -> Indices | None:
        return by_row if by_row is None or self.trained is None else by_row[self.trained]

    def packed(self) -> Any:
        """A bit for each row of the table, set for those that are trained on; None where all are."""
        mask = self._source.mask_of(self.trained)
        return None if mask is None else np.packbits(mask)

    def check(self) -> None:
        source, options, held = self._source, self._options, self.held
        count = len(source.target.numbers if self.trained is None else self.trained)
        if held is not None and source.validates:
            raise TrainingError("conflicting_options", "Give validation_fraction or validation rows, not both.")
        if held is not None and not len(held):
            column = source.split_by
            why = f", since those that share a value of {quoted(column.name)} stay together" if column else ""
            raise TrainingError("too_few_rows", f"validation_fraction holds out none of the {count} rows{why}.")
        if held is not None and count < 3:
            raise TrainingError("too_few_rows", f"validation_fraction leaves only {count} of the rows to train on.")
        folds = options.folds or (FOLDS if options.search or options.l1 == "auto" else 0)
        if count < 2 * folds:
            raise TrainingError("too_few_rows", f"{count} rows are too few for {folds} folds.")
        if needed := folds or (0 if source.known else 2 if source.roles.group else 1 if source.roles.time else 0):
            self._check_splits(needed)

    def _check_splits(self, needed: int) -> None:
        if len(self.splitter.folds(needed)) < needed:
            name = column.name if (column := self._source.split_by) else None
            what = f"different values of {quoted(name)}" if name else "different rows"
            raise TrainingError("too_few_rows", f"There are too few {what} to hold some out.", name)
