"""A whole fit, in small steps: hold rows out, cross-validate what is to be chosen, and train on what is left."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdcore import limits, option_checks
from gdcore.errors import Notice, TrainingError
from gdcore.inference.diagnostics import diagnose
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Indices
from gdcore.matrix.moments import measure
from gdcore.matrix.scaling import standardized
from gdcore.model import LinearModel
from gdcore.objective.objective import Objective
from gdcore.objective.penalty import Penalty
from gdcore.options import Label, Options, StartingWeights
from gdcore.selection import splits
from gdcore.selection.cross_validation import Candidate, CrossValidation, Search
from gdcore.selection.fits import Fitter, Split, by_name
from gdcore.solvers import ridge
from gdcore.solvers.exact import check_width
from gdcore.solvers.state import EpochResult, State
from gdcore.solvers.training import Training
from gdcore.storage import storable
from gdcore.terms.encoder import Encoder
from gdcore.terms.source import Source
from gdcore.terms.targets import class_weights

SEARCH_SHARE = 0.75  # of a time limit
RIDGE_FOLDS = 5
RIDGE_PATH = 10 ** np.arange(4, -1.5, -0.5)  # over the rows
_OF_THE_OBJECTIVE = ("family", "standardize", "fit_bias", "huber_delta", "quantile", "class_weight")


@storable
@dataclass
class Checkpoint:
    """All that a selection needs to go on."""

    ridge: Search | None = None  # of `l2=auto`, with more weights than rows
    search: Search | None = None
    seconds: float = 0.0  # that these two took
    training: State | None = None


class ModelSelection:
    """Call `step` until `done`, then `finish`. Between steps, `checkpoint` can be saved, and given to a new one."""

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
        self._source, self._options, self._parent, self._distribute = source, options, parent, distribute
        self._classes = len(source.target.classes or ())
        self._outputs = self._classes if self._classes > 2 else 1
        self.checkpoint = checkpoint or Checkpoint()
        if options.search and not checkpoint:
            self.checkpoint.search = Search([Candidate(one) for one in options.combinations()])
        self._folds = options.folds or 5
        self.fits = len(options.combinations()) * self._folds if options.search else 0
        self.first_epoch = parent.epoch if parent else 0
        self._clock_zero = time.monotonic() - self.checkpoint.seconds
        self._rows: Indices | None = None
        self._held: Indices | None = None
        if fraction := options.validation_fraction:
            self._rows, self._held = splits.holdout(source.target.numbers, self._classes, fraction, options.seed)
        self.encoder = encoder or source.learn(self._rows)
        self._training: Training | None = None

    def check(self) -> None:
        """Refuses all that can be refused before training."""
        source, options, layout = self._source, self._options, self.encoder.layout
        rows, search = len(source.target.numbers if self._rows is None else self._rows), self.checkpoint.search
        if self._held is not None and source.validates:
            raise TrainingError("conflicting_options", "Give validation_fraction or validation rows, not both.")
        if self._held is not None and not len(self._held):
            raise TrainingError("too_few_rows", f"validation_fraction holds out none of the {rows} rows.")
        if self._held is not None and rows < 3:
            raise TrainingError("too_few_rows", f"validation_fraction leaves only {rows} of the rows to train on.")
        if search and rows < 2 * self._folds:
            raise TrainingError("too_few_rows", f"{rows} rows are too few for {self._folds} folds.")
        if (count := layout.width * self._outputs) > limits.WEIGHTS:
            raise TrainingError("too_many_weights", f"{count:,} weights are over the limit of {limits.WEIGHTS:,}.")
        if "exact" in (options.method, *(options.search or {}).get("method", ())):
            check_width(layout)
        if source.target.classes and isinstance(options.class_weight, dict):
            class_weights(options, source.target.classes, source.target.numbers, None)
        source.check(self.encoder)
        self._fitter  # noqa: B018 (it checks `init`)

    @property
    def done(self) -> bool:
        return self._training is not None and self._training.done

    def step(self) -> EpochResult | None:
        """Gives the epoch of the last fit that ended, if one did."""
        if not self.checkpoint.training and (validation := self._undecided()):
            validation.step()
            self.checkpoint.seconds = time.monotonic() - self._clock_zero
            if self.checkpoint.seconds > SEARCH_SHARE * (self._options.time_limit or np.inf):
                validation.choose()
            return None
        return None if self.training.done else self.training.step()

    def _undecided(self) -> CrossValidation | None:
        if path := self._ridge_path:
            if path.search.chosen is None:
                return path
            self._fitter.wide_l2 = float(path.search.best["l2"])
        return self._search if self._search and self._search.search.chosen is None else None

    @cached_property
    def _fitter(self) -> Fitter:
        init = self._options.init
        if isinstance(init, StartingWeights) and not self._parent:
            return Fitter(self._source, None, by_name(init, self.encoder, self._outputs))
        return Fitter(self._source, self._parent)

    @property
    def _row_numbers(self) -> Indices:
        return np.arange(len(self._source.target.numbers)) if self._rows is None else self._rows

    @cached_property
    def _search(self) -> CrossValidation | None:
        if not (search := self.checkpoint.search):
            return None
        rows, options = self._row_numbers, self._options
        assigned = splits.assign_folds(self._source.target.numbers[rows], self._classes, self._folds, options.seed)
        return CrossValidation(search, self._fitter, rows, assigned, options.trial)

    @cached_property
    def _ridge_path(self) -> CrossValidation | None:
        """With more weights than rows, `l2=auto` goes from a strong ridge down until held-out rows stop gaining."""
        options, source, count = self._options, self._source, len(self._source.target.numbers)
        if self._parent or not ridge.may_be_wide(self.encoder.layout.width, count):
            return None
        if not any((options.trial(one) if one else options).chooses_ridge for one in options.combinations()):
            return None
        design = source.encode(self.encoder, self._rows)
        scaling = standardized(design.layout, moments := measure(design), options.fit_bias)
        objective = Objective(design, moments, scaling, options.loss, Penalty(design.layout, scaling))
        if not ridge.is_wide(objective) or (different := ridge.different_rows(objective)) < 2 * RIDGE_FOLDS:
            return None
        path = [Candidate({"l2": float(f"{strength / different:.2g}")}) for strength in RIDGE_PATH]
        self.checkpoint.ridge = self.checkpoint.ridge or Search(path)
        assigned = splits.assign_folds(design.whole.targets, self._classes, RIDGE_FOLDS, 0, ridge.row_keys(objective))
        shared = {name: getattr(options, name) for name in _OF_THE_OBJECTIVE}

        def options_of(penalty: dict[str, Label]) -> Options:
            return Options(**shared, **penalty, epochs=200)

        return CrossValidation(self.checkpoint.ridge, self._fitter, self._row_numbers, assigned, options_of, True)

    @cached_property
    def training(self) -> Training:
        """The fit whose weights are kept."""
        source, checkpoint, options, encoder = self._source, self.checkpoint, self._options, self.encoder
        left = options.time_limit and max(options.time_limit - checkpoint.seconds, 1e-3)
        options = options.trial(checkpoint.search.best) if checkpoint.search else options
        held = None
        if self._held is not None:
            held = source.encode(encoder, self._held)
        elif source.validates:
            held = source.validation(encoder).encode(encoder)
        split = Split(encoder, source.encode(encoder, self._rows), held)
        options = options.but(time_limit=left) if left else options
        training, _ = self._fitter.prepare(options, split, checkpoint.training, distribute=self._distribute)
        self._training, checkpoint.training = training, training.state
        return training

    def finish(self) -> tuple[LinearModel, State]:
        """The state has every `auto` resolved, and the diagnosis among its notices."""
        training, options, search = self.training, self._options, self.checkpoint.search
        state = training.state
        training.keep_best()
        diagnose(training.solver)
        state.newton = None
        epochs = training.epochs_run if state.options.epochs == "auto" else state.options.epochs
        l2 = 0.0 if state.options.l2 == "auto" else state.options.l2
        state.options = state.options.but(epochs=epochs, l2=l2, time_limit=options.time_limit)
        if search:
            state.options = state.options.but(search=options.search, folds=self._folds)
        if search and search.fits_done < self.fits:
            message = f"The time limit ended the search after {search.fits_done} of {self.fits} fits."
            state.notices.append(Notice(code="search_incomplete", message=message))
        return LinearModel.of(self.encoder, state), state
