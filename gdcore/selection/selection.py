"""A whole fit, in small steps: hold rows out, cross-validate what is to be chosen, train, and judge the result."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gdcore import limits, option_checks
from gdcore.effects import describe_terms
from gdcore.errors import Notice, TrainingError
from gdcore.inference.diagnostics import diagnose
from gdcore.inference.summary import resolved_kind
from gdcore.matrix.design import Design, spread_rows
from gdcore.model import LinearModel
from gdcore.options import Options, StartingWeights
from gdcore.selection import shrinkage
from gdcore.selection.additive.choice import Choice, choose
from gdcore.selection.assessment import Assessment
from gdcore.selection.cross_validation import FOLD_TOLERANCE, Candidate, CrossValidation, Search
from gdcore.selection.fits import Fitter, Split, by_name
from gdcore.selection.judges import ByFolds
from gdcore.selection.lasso import lasso_path
from gdcore.selection.rows import FOLDS, Rows
from gdcore.solvers.exact import check_width
from gdcore.solvers.state import EpochResult, State
from gdcore.solvers.training import Training
from gdcore.solvers.warm_start import with_new_slots
from gdcore.storage import storable
from gdcore.terms.drift import Distribution, distributions
from gdcore.terms.encoder import Encoder
from gdcore.terms.source import Source
from gdcore.terms.targets import class_weights

SEARCH_SHARE = 0.75  # of a time limit
DESCRIBED_ROWS, DESCRIBED_CELLS = 5_000, 1_000_000  # of the sample that gives each term its importance


@storable
@dataclass
class Checkpoint:
    """All that a selection needs to go on."""

    choice: Choice | None = None
    ridge: Search | None = None  # of `l2=auto`
    lasso: Search | None = None  # of `l1=auto`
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
        options = source.resolved(options)
        option_checks.check(options, source.validates or options.validation_fraction is not None)
        self.source, self._options, self.parent, self._distribute = source, options, parent, distribute
        self.checkpoint = checkpoint or Checkpoint()
        if options.search and not checkpoint:
            self.checkpoint.search = Search([Candidate(one) for one in options.combinations()])
        self.first_epoch = parent.epoch if parent else 0
        self._clock_zero = time.monotonic() - self.checkpoint.seconds
        self.rows = Rows(source, options)
        choice = self.checkpoint.choice
        self.encoder = Encoder(choice.terms) if choice else encoder or source.learn(self.rows.trained)
        if parent and options.method == "auto":
            self._add_new_levels(parent)
        self._training: Training | None = None
        self._path: CrossValidation | None = None
        self._looked_for_path = self.done = False

    def _add_new_levels(self, parent: State) -> None:
        assert self.source.known
        encoder, origins, is_new = self.encoder.extended(self.source.columns(self.encoder, self.rows.trained))
        if is_new.any():
            self.encoder, self.parent = encoder, with_new_slots(parent, encoder.layout, origins, is_new)
            self.source.known = self.source.known._replace(encoder=encoder)

    @property
    def options(self) -> Options:
        """As far as they are resolved by now."""
        state, choice = self.checkpoint.training, self.checkpoint.choice
        options = self._options.but(formula=choice.formula) if choice else self._options
        return state.options if state else options if options.search else option_checks.with_defaults(options)

    @property
    def trials(self) -> Search | None:
        return self.checkpoint.search or self.checkpoint.lasso

    @cached_property
    def folds(self) -> int:
        """Of each trial."""
        return len(self._lasso.judge) if self._lasso else self._options.folds or FOLDS

    def check(self) -> None:
        """Refuses all that can be refused before training."""
        source, options = self.source, self._options
        self.rows.check()
        self._check_width()
        if source.target.classes and isinstance(options.class_weight, dict):
            class_weights(options, source.target.classes, source.target.numbers, None)
        if options.threshold is not None:
            option_checks.check_threshold(options.loss.link, source.outputs)
        source.check(self.encoder)
        self._fitter  # noqa: B018 (it checks `init`)

    def _check_width(self) -> None:
        options, layout = self._options, self.encoder.layout
        if (count := layout.width * self.source.outputs) > limits.WEIGHTS:
            raise TrainingError("too_many_weights", f"{count:,} weights are over the limit of {limits.WEIGHTS:,}.")
        if "exact" in (options.method, *(options.search or {}).get("method", ())):
            check_width(layout)

    @property
    def trained(self) -> bool:
        return self._training is not None and self._training.done

    def step(self) -> EpochResult | None:
        """Gives the epoch of the last fit that ended, if one did."""
        if (training := self._training) and not training.done and not training.solver.needs_ridge:
            return training.step()
        if self.source.chooses and not self.checkpoint.choice:
            self._choose_terms()
        elif validation := self._undecided():
            self._step_within(validation, SEARCH_SHARE)
        elif not self.training.done:
            return self.training.step()
        elif (refits := self._refits) and not refits.done:
            self._step_within(refits, 1.25 if refits.search.fits_done else np.inf)
        else:
            self.done = True
        return None

    def _choose_terms(self) -> None:
        choice = self.checkpoint.choice = choose(self.source, self.rows.trained, self._options)
        self.encoder, self.checkpoint.seconds = Encoder(choice.terms), time.monotonic() - self._clock_zero
        self._check_width()

    def _step_within(self, validation: CrossValidation, share: float) -> None:
        """Of the time limit."""
        validation.step()
        self.checkpoint.seconds = time.monotonic() - self._clock_zero
        if self.checkpoint.seconds > share * (self._options.time_limit or np.inf):
            validation.cut_short()

    def _undecided(self) -> CrossValidation | None:
        """The cross-validation that has to end before the last fit goes on."""
        if self.checkpoint.training:
            return self._ridge_against_separation() if self.training.solver.needs_ridge else None
        if not self._looked_for_path:
            self._looked_for_path, self._path = (
                True,
                self._ridge_path(shrinkage.needs_ridge(self.encoder)) if self._may_shrink() else None,
            )
        if self._path and not self._path.done:
            return self._path
        self._fitter.chosen_l2 = shrinkage.chosen_l2(self._path.search) if self._path else None
        search = self._search or self._lasso
        return search if search and not search.done else None

    def _may_shrink(self) -> bool:
        options, encoder, choice = self._options, self.encoder, self.checkpoint.choice
        if self.parent or (choice and choice.l2 is not None):
            return False
        if not (
            shrinkage.needs_ridge(encoder) or shrinkage.may_gain(self.source, int(encoder.layout.has_weight.sum()))
        ):
            return False
        return any((options.trial(one) if one else options).chooses_ridge for one in options.combinations())

    def _ridge_path(self, is_needed: bool) -> CrossValidation | None:
        path = shrinkage.ridge_path(
            self.checkpoint.ridge, self.source, self._options, self.rows, self._split, is_needed
        )
        self.checkpoint.ridge = path.search if path else None
        return path

    def _ridge_against_separation(self) -> CrossValidation | None:
        """Where the rows are too few to choose one, the solver adds its own."""
        self._path = self._path or self._ridge_path(is_needed=True)
        if self._path and not self._path.done:
            return self._path
        if self._path and (l2 := shrinkage.best_l2(self._path.search)):
            self.training.solver.add_ridge(l2)
        return None

    @cached_property
    def _fitter(self) -> Fitter:
        init, options = self._options.init, self._options
        if isinstance(init, StartingWeights) and not self.parent:
            encoder = self.encoder.without_baselines if options.l1 or options.l2 not in (0, "auto") else self.encoder
            return Fitter(self.source, None, by_name(init, encoder, self.source.outputs))
        return Fitter(self.source, self.parent)

    @cached_property
    def _search(self) -> CrossValidation | None:
        options, search = self._options.but(time_limit=None), self.checkpoint.search
        if not search:
            return None
        judge = ByFolds(self.source, options, self.rows.numbers, self.rows.splitter.folds(options.folds or FOLDS))
        return CrossValidation(
            search, self._fitter, judge, options.trial, FOLD_TOLERANCE if options.runs_to_the_optimum else None
        )

    @cached_property
    def _lasso(self) -> CrossValidation | None:
        if self._options.l1 != "auto":
            return None
        path = lasso_path(self.checkpoint.lasso, self.source, self._options, self.rows, self._split)
        self.checkpoint.lasso = path.search
        return path

    @cached_property
    def _split(self) -> Split:
        source, encoder, held = self.source, self.encoder, None
        if self.rows.held is not None:
            held = source.encode(encoder, self.rows.held)
        elif source.validates:
            held = source.validation(encoder).encode(encoder)
        return Split(encoder, source.encode(encoder, self.rows.trained), held, self.checkpoint.choice)

    @cached_property
    def training(self) -> Training:
        """The fit whose weights are kept."""
        checkpoint, options = self.checkpoint, self._options
        left = options.time_limit and max(options.time_limit - checkpoint.seconds, 1e-3)
        options = options.trial(checkpoint.search.best.options) if checkpoint.search else options
        options = options.but(**checkpoint.lasso.best.options) if checkpoint.lasso else options
        options = options.but(formula=checkpoint.choice.formula) if checkpoint.choice else options
        options = options.but(time_limit=left) if left else options
        training, _ = self._fitter.prepare(options, self._split, checkpoint.training, distribute=self._distribute)
        self._training, checkpoint.training = training, training.state
        return training

    @cached_property
    def _assessment(self) -> Assessment:
        searched = self.checkpoint.search.best if self.checkpoint.search else None
        return Assessment(self.training, self._fitter, self._split, self.rows, self._options, searched)

    @cached_property
    def _refits(self) -> CrossValidation | None:
        refits = self._assessment.refits(self.checkpoint.refits)
        self.checkpoint.refits = refits.search if refits else None
        return refits

    def finish(self) -> tuple[LinearModel, State]:
        """The state has every `auto` resolved, and the diagnosis among its notices."""
        training, options, search = self.training, self._options, self.checkpoint.search
        state = training.state
        training.keep_best()
        diagnose(training.solver)
        if self.checkpoint.ridge and state.chose_l2:
            state.notices += shrinkage.notices(self.checkpoint.ridge, state)
        state.newton = state.redundancy = None
        epochs = training.epochs_run if state.options.epochs == "auto" else state.options.epochs
        l2 = 0.0 if state.options.l2 == "auto" else state.options.l2
        errors = resolved_kind(training.solver.objective, options.standard_errors, self.source.group is not None)
        state.options = state.options.but(epochs=epochs, l2=l2, standard_errors=errors, time_limit=options.time_limit)
        if search:
            state.options = state.options.but(search=options.search, folds=options.folds or FOLDS)
        if (trials := self.trials) and trials.was_cut_short:
            fits = len(trials.candidates) * self.folds
            message = f"The time limit ended the search after {trials.fits_done} of {fits} fits."
            state.notices.append(Notice(code="search_incomplete", message=message))
        return LinearModel.of(self.encoder, state), state

    def terms(self, model: LinearModel) -> list[dict[str, Any]]:
        """Of the finished model, as its JSON shows them."""
        design = self._split.training
        taken = spread_rows(
            design.rows, max(200, min(DESCRIBED_ROWS, DESCRIBED_CELLS // (design.columns * design.outputs + 1)))
        )
        columns = {column.name: column for column in self.source.columns(self.encoder, self.rows.numbers[taken])}
        return describe_terms(model, columns, design.take(taken).whole)

    def distributions(self) -> list[Distribution] | None:
        """Of the model's columns, with those of the models that it goes on from, unless one of these kept none."""
        if self.parent and not self.parent.distributions:
            return None
        rows = self.rows.numbers
        size = max(1_000, min(2 * DESCRIBED_ROWS, DESCRIBED_CELLS // (self._split.training.columns + 1)))
        sample = self.source.columns(self.encoder, rows[spread_rows(len(rows), size)], with_arrays=True)
        return distributions(self.encoder, sample, len(rows), self.parent.distributions if self.parent else None)

    def judged(self) -> tuple[dict[str, Any] | None, list[Notice]]:
        """The held-out figures, and what they show. It also gives the state what a warm start needs."""
        judgement, notices = self._assessment.finish(self.checkpoint.refits)
        return judgement.shown() if judgement else None, notices
