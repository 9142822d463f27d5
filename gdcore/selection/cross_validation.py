"""Fits that are judged on held-out rows, in small steps: a search's combinations, a path of penalties, or one model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from gdcore.errors import Diverged
from gdcore.inference.held_out import Judgement, with_fold
from gdcore.kernels.types import Floats
from gdcore.objective.metrics import Metrics
from gdcore.options import Label, Options
from gdcore.selection.fits import Fitter, Prepared, Split
from gdcore.solvers.state import NewtonState, State
from gdcore.storage import storable

FOLD_TOLERANCE = 1e-7  # which gives a held-out loss to about five digits
MANY_TRIALS = 6  # along a path, from which refitting the best is cheaper than judging all in full


@storable
@dataclass
class Candidate:
    options: dict[str, Label]
    folds: list[Metrics] = field(default_factory=list)  # on the held-out rows of each
    diverged: bool = False
    judgements: list[Judgement] = field(default_factory=list, repr=False)  # the same in full

    def mean(self, metric: str, folds: int | None = None) -> float | None:
        values = [fold.get(metric) for fold in self.folds[:folds]]
        known = [value for value in values if value is not None and math.isfinite(value)]
        return math.fsum(known) / len(known) if known and len(known) == len(values) and not self.diverged else None


@storable
@dataclass
class Search:
    """The state of a cross-validation."""

    candidates: list[Candidate]
    fits_done: int = 0
    chosen: int | None = None
    was_cut_short: bool = False
    training: State | None = None  # of the fit in progress
    ends: dict[int, NewtonState] = field(default_factory=dict)  # by fold, where the next fit can go on from the last

    @property
    def best(self) -> Candidate:
        assert self.chosen is not None
        return self.candidates[self.chosen]

    @property
    def tried(self) -> list[Candidate]:
        """Without those that a path no longer came to."""
        is_over = self.chosen is not None and not self.was_cut_short
        return [one for one in self.candidates if one.folds or one.diverged or not is_over]

    @property
    def varies_only_penalties(self) -> bool:
        return self.candidates[0].options.keys() <= {"l1", "l2"}

    def losses(self) -> Floats:
        """On the folds that all candidates finished which finished any."""
        folds = min((len(one.folds) for one in self.candidates if one.folds and not one.diverged), default=1)
        return np.array([math.inf if (loss := one.mean("loss", folds)) is None else loss for one in self.candidates])


class Judge(Protocol):
    """A way to hold rows out."""

    def __len__(self) -> int: ...

    def split(self, fold: int) -> Split: ...

    def judge(self, fit: Prepared, fold: int, in_full: bool) -> tuple[Metrics, Judgement | None]: ...


class CrossValidation:
    """A search tries every candidate on one fold, then on the next, so that it can be cut short fairly.

    Along a path, each candidate goes through all folds, from the weights of the one before, while the loss falls.
    """

    def __init__(
        self,
        search: Search,
        fitter: Fitter,
        judge: Judge,
        options_of: Callable[[dict[str, Label]], Options],
        tolerance: float | None = None,
        rise: float | None = None,
    ) -> None:
        """`rise` makes it a path, which ends at so many times the least held-out loss so far."""
        self.search, self._fitter, self.judge, self._options_of = search, fitter, judge, options_of
        self._tolerance, self._rise, self._along_path = tolerance, rise, rise is not None
        self._fit: Prepared | None = None

    @property
    def done(self) -> bool:
        return self.search.chosen is not None

    def step(self) -> None:
        search, folds = self.search, len(self.judge)
        if self._along_path:
            number, fold = divmod(search.fits_done, folds)
        else:
            fold, number = divmod(search.fits_done, len(search.candidates))
        candidate = search.candidates[number]
        try:
            if not candidate.diverged and not self._step_fit(candidate, fold):
                return
        except Diverged:
            candidate.diverged = True
        search.fits_done, search.training, self._fit = search.fits_done + 1, None, None
        has_risen = self._rise and fold == folds - 1 and (losses := search.losses())[number] > self._rise * losses.min()
        if search.fits_done == len(search.candidates) * folds or has_risen:
            self._choose()

    def _step_fit(self, candidate: Candidate, fold: int) -> bool:
        search = self.search
        if self._fit is None:
            options, split = self._options_of(candidate.options), self.judge.split(fold)
            after = search.ends.get(fold) if self._is_on_path(options) else None
            self._fit = self._fitter.prepare(options, split, search.training, after, self._tolerance, watched=False)
            search.training = self._fit.training.state
        training = self._fit.training
        training.step()
        if training.done:
            training.keep_best()
            metrics, judgement = self.judge.judge(self._fit, fold, self._judges_in_full)
            candidate.folds.append(metrics)
            candidate.judgements = with_fold(candidate.judgements, judgement) if judgement else []
            if (end := training.state.newton) and self._is_on_path(training.state.requested):
                search.ends = (search.ends if self._along_path else {}) | {fold: replace(end, pairs=[])}
        return training.done

    @cached_property
    def _judges_in_full(self) -> bool:
        if self._along_path:
            return False
        last = self._options_of((trials := self.search.candidates)[-1].options)
        # A refit would take the constant of the loss from all rows, and each trial finds its own.
        return len(trials) < MANY_TRIALS or not self._is_on_path(last) or last.loss.family.fits_constant

    def _is_on_path(self, options: Options) -> bool:
        """Whether only a penalty sets the fit apart from the others, and its end does not depend on its start."""
        if self._fitter.parent or not (options.l1 or options.l2 not in (0, "auto")):
            return False
        return self._along_path or (self.search.varies_only_penalties and options.runs_to_the_optimum)

    def cut_short(self) -> None:
        if not self.done:
            self.search.was_cut_short = True
            self._choose()

    def _choose(self) -> None:
        """Where all diverged, the first is refitted, and says why."""
        search = self.search
        ranks = [(one.diverged, loss) for one, loss in zip(search.candidates, search.losses().tolist(), strict=True)]
        search.chosen, search.training, search.ends, self._fit = ranks.index(min(ranks)), None, {}, None
