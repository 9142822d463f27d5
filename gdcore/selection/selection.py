"""A whole fit, in small steps: hold rows out, cross-validate what is to be chosen, train, and judge the result."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gdcore import limits, option_checks
from gdcore.errors import Notice, TrainingError, quoted
from gdcore.inference.diagnostics import diagnose
from gdcore.inference.summary import resolved_kind
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Indices
from gdcore.model import LinearModel
from gdcore.options import Options, StartingWeights
from gdcore.selection import shrinkage
from gdcore.selection.assessment import Assessment
from gdcore.selection.cross_validation import Candidate, CrossValidation, Search
from gdcore.selection.fits import Fitter, Split, by_name
from gdcore.selection.judges import ByFolds
from gdcore.selection.splits import Splitter
from gdcore.solvers import ridge
from gdcore.solvers.exact import check_width
from gdcore.solvers.state import EpochResult, State
from gdcore.solvers.training import Training
from gdcore.solvers.warm_start import with_new_slots
from gdcore.storage import storable
from gdcore.terms.encoder import Encoder
from gdcore.terms.source import Source
from gdcore.terms.targets import class_weights

SEARCH_SHARE = 0.75  # of a time limit


@storable
@dataclass
class Checkpoint:
    """All that a selection needs to go on."""

    ridge: Search | None = None  # of `l2=auto`
    search: Search | None = None
    seconds: float = 0.0  # that the cross-validations took
    training: State | None = None
    refits: Search | None = None  # for the held-out figures


class ModelSelection:
    """Call `step` until `trained` for `finish`, and until `done` for `judged`.

    Between steps, `checkpoint` can be saved, and given to a new selection.
    """

    def __init__(
        self,
        source: Source,
        options: Options,
        parent: State | None = None,
        checkpoint: Checkpoint | None = None,
        encoder: Encoder | None = None,
        distribute: Callable[[Design], Design] | None = None,
    ) -> None:
        """`encoder` is what an earlier selection learnt. `distribute` may move the last fit to other machines."""
        option_checks.check(options, source.validates or options.validation_fraction is not None)
        self.source, self._options, self.parent, self._distribute = source, options, parent, distribute
        self._outputs = source.classes if source.classes > 2 else 1
        self.checkpoint = checkpoint or Checkpoint()
        if options.search and not checkpoint:
            self.checkpoint.search = Search([Candidate(one) for one in options.combinations()])
        self.first_epoch = parent.epoch if parent else 0
        self._clock_zero = time.monotonic() - self.checkpoint.seconds
        self._rows: Indices | None = None
        self._held: Indices | None = None
        if options.validation_fraction:
            self._rows, self._held = self._splitter_of_all.holdout(options.validation_fraction)
        self.encoder = encoder or source.learn(self._rows)
        if parent and options.method == "auto":
            self._add_new_levels(parent)
        self._training: Training | None = None
        self._path: CrossValidation | None = None
        self._looked_for_path = self.done = False

    def _add_new_levels(self, parent: State) -> None:
        encoder, origins, is_new = self.encoder.extended(self.source.columns(self.encoder, self._rows))
        if is_new.any():
            self.encoder, self.parent = encoder, with_new_slots(parent, encoder.layout, origins, is_new)

    @cached_property
    def _splitter_of_all(self) -> Splitter:
        source = self.source
        groups = source.copies[0] if source.groups is None and source.times is None else source.groups
        return Splitter(source.target.numbers, source.classes, self._options.seed, groups, source.times)

    def _splitter(self) -> Splitter:
        """Of the rows that are trained on."""
        return self._splitter_of_all if self._rows is None else self._splitter_of_all.within(self._rows)

    @cached_property
    def fits(self) -> int:
        """Of the search."""
        return len(self._options.combinations()) * len(self._search_judge) if self._options.search else 0

    @cached_property
    def _search_judge(self) -> ByFolds:
        rows = np.arange(len(self.source.target.numbers)) if self._rows is None else self._rows
        return ByFolds(self.source, rows, self._splitter().folds(self._options.folds or 5))

    def check(self) -> None:
        """Refuses all that can be refused before training."""
        source, options, layout = self.source, self._options, self.encoder.layout
        rows = len(source.target.numbers if self._rows is None else self._rows)
        if self._held is not None and source.validates:
            raise TrainingError("conflicting_options", "Give validation_fraction or validation rows, not both.")
        if self._held is not None and not len(self._held):
            raise TrainingError("too_few_rows", f"validation_fraction holds out none of the {rows} rows.")
        if self._held is not None and rows < 3:
            raise TrainingError("too_few_rows", f"validation_fraction leaves only {rows} of the rows to train on.")
        if options.search or options.folds or source.roles.group or source.roles.time:
            self._check_folds(rows)
        if (count := layout.width * self._outputs) > limits.WEIGHTS:
            raise TrainingError("too_many_weights", f"{count:,} weights are over the limit of {limits.WEIGHTS:,}.")
        if "exact" in (options.method, *(options.search or {}).get("method", ())):
            check_width(layout)
        if source.target.classes and isinstance(options.class_weight, dict):
            class_weights(options, source.target.classes, source.target.numbers, None)
        source.check(self.encoder)
        self._fitter  # noqa: B018 (it checks `init`)

    def _check_folds(self, rows: int) -> None:
        folds, column = (
            self._options.folds or (5 if self._options.search else 0),
            self.source.group or self.source.roles.time,
        )
        if rows < 2 * folds:
            raise TrainingError("too_few_rows", f"{rows} rows are too few for {folds} folds.")
        needed = folds or (0 if self.parent else 2 if self.source.group else 1)
        if len(self._splitter().folds(folds or 5)) < needed:
            what = f"different values of {quoted(column.name)}" if column else "different rows"
            raise TrainingError(
                "too_few_rows", f"There are too few {what} to hold some out.", column.name if column else None
            )

    def packed_rows(self) -> Any:
        """A bit for each row of the table, set for those that are trained on; None where all are."""
        mask = self.source.mask_of(self._rows)
        return None if mask is None else np.packbits(mask)

    @property
    def training_groups(self) -> Indices | None:
        groups = self.source.groups
        return groups if groups is None or self._rows is None else groups[self._rows]

    @property
    def trained(self) -> bool:
        return self._training is not None and self._training.done

    def step(self) -> EpochResult | None:
        """Gives the epoch of the last fit that ended, if one did."""
        if (training := self._training) and not training.done and not training.solver.needs_ridge:
            return training.step()
        if validation := self._undecided():
            self._step_within(validation, SEARCH_SHARE)
        elif not self.training.done:
            return self.training.step()
        elif (refits := self._refits) and not refits.done:
            self._step_within(refits, 1.25 if refits.search.fits_done else np.inf)
        else:
            self.done = True
        return None

    def _step_within(self, validation: CrossValidation, share: float) -> None:
        """Of the time limit."""
        validation.step()
        self.checkpoint.seconds = time.monotonic() - self._clock_zero
        if self.checkpoint.seconds > share * (self._options.time_limit or np.inf):
            validation.choose()

    def _undecided(self) -> CrossValidation | None:
        """The cross-validation that has to end before the last fit goes on."""
        if self.checkpoint.training:
            return self._ridge_against_separation() if self.training.solver.needs_ridge else None
        if not self._looked_for_path:
            self._looked_for_path, self._path = True, self._ridge_path() if self._may_shrink() else None
        if self._path and not self._path.done:
            return self._path
        self._fitter.chosen_l2 = shrinkage.chosen_l2(self._path.search) if self._path else None
        return self._search if self._search and not self._search.done else None

    def _may_shrink(self) -> bool:
        options, layout = self._options, self.encoder.layout
        if self.parent or not shrinkage.may_gain(self.source, int(layout.has_weight.sum())):
            return False
        return any((options.trial(one) if one else options).chooses_ridge for one in options.combinations())

    def _ridge_path(self, is_needed: bool = False) -> CrossValidation | None:
        arguments = self._fitter, self._options, self._rows, self._split, self._splitter(), is_needed
        path = shrinkage.ridge_path(self.checkpoint.ridge, *arguments)
        self.checkpoint.ridge = path.search if path else None
        return path

    def _ridge_against_separation(self) -> CrossValidation | None:
        """Where the rows are too few to choose one, the solver adds its own."""
        self._path = self._path or self._ridge_path(is_needed=True)
        if self._path and self._path.done:
            self.training.solver.add_ridge(shrinkage.best_l2(self._path.search))
            return None
        return self._path

    @cached_property
    def _fitter(self) -> Fitter:
        init, options = self._options.init, self._options
        if isinstance(init, StartingWeights) and not self.parent:
            encoder = self.encoder.without_baselines if options.l1 or options.l2 not in (0, "auto") else self.encoder
            return Fitter(self.source, None, by_name(init, encoder, self._outputs))
        return Fitter(self.source, self.parent)

    @cached_property
    def _search(self) -> CrossValidation | None:
        options, search = self._options.but(time_limit=None), self.checkpoint.search
        return CrossValidation(search, self._fitter, self._search_judge, options.trial) if search else None

    @cached_property
    def _split(self) -> Split:
        source, encoder, held = self.source, self.encoder, None
        if self._held is not None:
            held = source.encode(encoder, self._held)
        elif source.validates:
            held = source.validation(encoder).encode(encoder)
        return Split(encoder, source.encode(encoder, self._rows), held)

    @cached_property
    def training(self) -> Training:
        """The fit whose weights are kept."""
        checkpoint, options = self.checkpoint, self._options
        left = options.time_limit and max(options.time_limit - checkpoint.seconds, 1e-3)
        options = options.trial(checkpoint.search.best.options) if checkpoint.search else options
        options = options.but(time_limit=left) if left else options
        training, _ = self._fitter.prepare(options, self._split, checkpoint.training, distribute=self._distribute)
        state = training.state
        if (
            not checkpoint.training
            and checkpoint.ridge
            and state.chose_l2
            and not ridge.is_wide(training.solver.objective)
        ):
            state.notices.append(shrinkage.shrunk_notice(checkpoint.ridge, float(state.options.l2)))
        self._training, checkpoint.training = training, state
        return training

    @cached_property
    def _assessment(self) -> Assessment:
        searched = self.checkpoint.search.best if self.checkpoint.search else None
        return Assessment(self.training, self._fitter, self._split, self._rows, self._options, searched)

    @cached_property
    def _refits(self) -> CrossValidation | None:
        refits = self._assessment.refits(self.checkpoint.refits, self._splitter)
        self.checkpoint.refits = refits.search if refits else None
        return refits

    def finish(self) -> tuple[LinearModel, State]:
        """The state has every `auto` resolved, and the diagnosis among its notices."""
        training, options, search = self.training, self._options, self.checkpoint.search
        state = training.state
        training.keep_best()
        diagnose(training.solver)
        state.newton = state.redundancy = None
        epochs = training.epochs_run if state.options.epochs == "auto" else state.options.epochs
        l2 = 0.0 if state.options.l2 == "auto" else state.options.l2
        errors = resolved_kind(training.solver.objective, options.standard_errors, self.source.group is not None)
        state.options = state.options.but(epochs=epochs, l2=l2, standard_errors=errors, time_limit=options.time_limit)
        if search:
            state.options = state.options.but(search=options.search, folds=options.folds or 5)
        if search and search.fits_done < self.fits:
            message = f"The time limit ended the search after {search.fits_done} of {self.fits} fits."
            state.notices.append(Notice(code="search_incomplete", message=message))
        return LinearModel.of(self.encoder, state), state

    def judged(self) -> tuple[dict[str, Any] | None, list[Notice]]:
        """The held-out figures, and what they show. It also gives the state what a warm start needs."""
        judgement, notices = self._assessment.finish(self.checkpoint.refits)
        return judgement.shown() if judgement else None, notices
