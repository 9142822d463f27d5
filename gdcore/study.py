"""A whole fit, in small steps: hold rows out, cross-validate a search, and train on what is left."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Protocol, TypeVar

import numpy as np

from gdcore import limits, rules, splits, verdict
from gdcore.design import Design, Indices, Layout
from gdcore.errors import Diverged, Notice, TrainingError
from gdcore.kernels.types import Block, Floats
from gdcore.methods.exact import check_width
from gdcore.metrics import Gauge
from gdcore.model import Model
from gdcore.moments import measure
from gdcore.options import Label, Options
from gdcore.start import continued_state, first_state, objective_of
from gdcore.state import Metrics, State, storable
from gdcore.targets import Target, class_weights
from gdcore.training import Epoch, Training

SEARCH_SHARE = 0.75  # of a time limit


class Encoder(Protocol):
    @property
    def layout(self) -> Layout: ...


E = TypeVar("E", bound=Encoder)


class Source(Protocol[E]):
    """Rows before their encoding, which is learnt from training rows alone. `None` stands for all rows."""

    target: Target
    row_weights: Floats | None
    validates: bool  # it has validation rows of its own

    def learn(self, rows: Indices | None) -> E: ...

    def encode(self, encoder: E, rows: Indices | None) -> Design: ...

    def encode_validation(self, encoder: E) -> Block: ...


@storable
@dataclass
class Trial:
    options: dict[str, Label]
    folds: list[Metrics] = field(default_factory=list)  # on the held-out rows of each
    diverged: bool = False

    def mean(self, metric: str, folds: int | None = None) -> float | None:
        values = [fold.get(metric) for fold in self.folds[:folds]]
        known = [value for value in values if value is not None and math.isfinite(value)]
        return math.fsum(known) / len(known) if known and len(known) == len(values) and not self.diverged else None


@storable
@dataclass
class Progress:
    """All that a study needs to go on."""

    trials: list[Trial]
    fits_done: int = 0  # of the search: every trial on the first fold, then on the second
    chosen: int | None = None
    seconds: float = 0.0  # that the search took
    training: State | None = None


class Study(Generic[E]):
    """Call `step` until `done`, then `finish`. Between steps, `progress` can be saved, and given to a new Study."""

    def __init__(
        self,
        source: Source[E],
        options: Options,
        parent: State | None = None,
        progress: Progress | None = None,
        spread: Callable[[Design], Design] | None = None,
    ) -> None:
        """`spread` may move the passes of the final fit to other machines."""
        self._spread = spread
        rules.check(options, source.validates or options.validation_fraction is not None)
        self._source, self._options, self._parent = source, options, parent
        self._classes = len(source.target.classes or ())
        self._folds = options.folds or 5
        trials = [Trial(combination) for combination in options.combinations()] if options.search else []
        self.progress = progress or Progress(trials)
        self.first_epoch = parent.epoch if parent else 0
        self.fits = len(trials) * self._folds
        self._fold: tuple[int, Design, Design] | None = None
        self._training: Training | None = None
        self._clock_zero = time.monotonic() - self.progress.seconds
        self._rows: Indices | None = None
        self._held: Indices | None = None
        if fraction := options.validation_fraction:
            self._rows, self._held = splits.holdout(source.target.numbers, self._classes, fraction, options.seed)

    def check(self) -> None:
        """Refuses all that can be refused before training."""
        source, options, layout = self._source, self._options, self.encoder.layout
        rows = len(source.target.numbers if self._rows is None else self._rows)
        if self._held is not None and source.validates:
            raise TrainingError("conflicting_options", "Give validation_fraction or validation rows, not both.")
        if self._held is not None and not len(self._held):
            raise TrainingError("too_few_rows", f"validation_fraction holds out none of the {rows} rows.")
        if self._held is not None and rows < 3:
            raise TrainingError("too_few_rows", f"validation_fraction leaves only {rows} of the rows to train on.")
        if options.search and rows < 2 * self._folds:
            raise TrainingError("too_few_rows", f"{rows} rows are too few for {self._folds} folds.")
        if (count := layout.width * (self._classes if self._classes > 2 else 1)) > limits.WEIGHTS:
            raise TrainingError("too_many_weights", f"{count:,} weights are over the limit of {limits.WEIGHTS:,}.")
        if "exact" in (options.method, *(options.search or {}).get("method", ())):
            check_width(layout)
        if source.target.classes and isinstance(options.class_weight, dict):
            class_weights(options, source.target.classes, source.target.numbers, None)

    @property
    def searching(self) -> bool:
        return bool(self.progress.trials) and self.progress.chosen is None

    @property
    def done(self) -> bool:
        return not self.searching and self._training is not None and self._training.done

    @cached_property
    def encoder(self) -> E:
        return self._source.learn(self._rows)

    @cached_property
    def training(self) -> Training:
        """The fit whose weights are kept."""
        source, progress, options = self._source, self.progress, self._options
        if progress.chosen is not None:
            left = options.time_limit and max(options.time_limit - progress.seconds, 1e-3)
            options = options.trial(progress.trials[progress.chosen].options).but(time_limit=left)
        design, validation = source.encode(self.encoder, self._rows), None
        if self._held is not None:
            validation = source.encode(self.encoder, self._held)
        elif source.validates:
            validation = Design(design.layout, source.encode_validation(self.encoder), self._classes)
        self._training = self._begin(options, design, validation)
        return self._training

    def step(self) -> Epoch | None:
        """Gives the epoch of the final fit that ended, if one did."""
        if self.searching:
            self._search()
            return None
        return None if self.training.done else self.training.step()

    def _begin(self, options: Options, design: Design, validation: Design | None) -> Training:
        classes = self._source.target.classes
        if classes and options.class_weight:
            factors = class_weights(options, classes, design.whole.targets, design.row_weights)
            options = options.but(class_weight=factors)
            design = design.weighted_by_class(list(factors.values()))
            validation = validation and validation.weighted_by_class(list(factors.values()))
        if self._spread and not self.searching and options.implied_method in ("auto", "batch", "exact"):
            design = self._spread(design)
        moments, state = measure(design), self.progress.training
        if state is None:
            parent = self._parent
            state = (
                continued_state(design, moments, options, parent) if parent else first_state(design, moments, options)
            )
            self.progress.training = state
        self._validation = validation
        return Training(
            objective_of(design, moments, state),
            state,
            validation if options.patience or not self.searching else None,
        )

    def _search(self) -> None:
        progress, limit = self.progress, self._options.time_limit
        fold, number = divmod(progress.fits_done, len(progress.trials))
        trial = progress.trials[number]
        try:
            finished = trial.diverged or self._step_trial(trial, fold)
        except Diverged:
            finished = trial.diverged = True
        progress.seconds = time.monotonic() - self._clock_zero
        late = limit is not None and progress.seconds > SEARCH_SHARE * limit
        if finished or late:
            progress.fits_done += finished
            progress.training = self._training = None
        if progress.fits_done == self.fits or late:
            progress.chosen, self._fold = self._best_trial(), None

    def _step_trial(self, trial: Trial, fold: int) -> bool:
        if self._training is None:
            options = self._options.trial(trial.options).but(time_limit=None)
            self._training = self._begin(options, *self._fold_designs(fold))
        training, state = self._training, self._training.state
        training.step()
        if training.done:
            state.last = state.best or state.last
            assert state.last
            verdict.check_end(training.objective, state)
            trial.folds.append(Gauge(training.objective, state.shares, self._validation).held_out(state.last.weights))
        return training.done

    def _fold_designs(self, fold: int) -> tuple[Design, Design]:
        if self._fold is None or self._fold[0] != fold:
            source, self._fold = self._source, None
            rows = np.arange(len(source.target.numbers)) if self._rows is None else self._rows
            parts = splits.folds(source.target.numbers[rows], self._classes, self._folds, self._options.seed)
            kept, held = (rows[part] for part in next(part for number, part in enumerate(parts) if number == fold))
            encoder = source.learn(kept)
            self._fold = fold, source.encode(encoder, kept), source.encode(encoder, held)
        return self._fold[1:]

    def _best_trial(self) -> int:
        """On the folds that all trials finished. Where all diverged, the first is refitted, and says why."""
        trials = self.progress.trials
        losses = [trial.mean("loss", max(1, self.progress.fits_done // len(trials))) for trial in trials]
        ranks = [
            (trial.diverged, math.inf if loss is None else loss) for trial, loss in zip(trials, losses, strict=True)
        ]
        return ranks.index(min(ranks))

    def finish(self) -> tuple[Model, State]:
        state, options = self.training.finish(), self._options
        if self.progress.trials:
            state.options = state.options.but(search=options.search, folds=self._folds, time_limit=options.time_limit)
        if self.progress.fits_done < self.fits:
            message = f"The time limit ended the search after {self.progress.fits_done} of {self.fits} fits."
            state.notices.append(Notice("search_incomplete", message))
        return Model.of(self.encoder.layout, state), state
