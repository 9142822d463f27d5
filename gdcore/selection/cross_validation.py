"""Fits that are judged on held-out rows, in small steps: a search's combinations, a path of penalties, or one model."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from gdcore.errors import Diverged
from gdcore.inference.held_out import Judgement, with_fold
from gdcore.kernels.types import Floats
from gdcore.matrix.scaling import in_own_units
from gdcore.objective.metrics import Metrics
from gdcore.options import Label, Options
from gdcore.selection.fits import Fitter, Prepared, Split
from gdcore.solvers.state import State
from gdcore.storage import Array, storable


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
    starts: dict[int, Array] = field(default_factory=dict)  # along a path: each fold's last weights

    @property
    def best(self) -> Candidate:
        assert self.chosen is not None
        return self.candidates[self.chosen]

    @property
    def tried(self) -> list[Candidate]:
        """Without those that a path no longer came to."""
        is_over = self.chosen is not None and not self.was_cut_short
        return [one for one in self.candidates if one.folds or one.diverged or not is_over]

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
            start = None if options.l2 == "auto" else search.starts.get(fold)
            self._fit = self._fitter.prepare(options, split, search.training, start, self._tolerance, watched=False)
            search.training = self._fit.training.state
        training = self._fit.training
        training.step()
        if training.done:
            objective, weights = training.solver.objective, training.keep_best().weights
            metrics, judgement = self.judge.judge(self._fit, fold, in_full=not self._along_path)
            candidate.folds.append(metrics)
            candidate.judgements = with_fold(candidate.judgements, judgement) if judgement else []
            if self._along_path:
                search.starts[fold] = in_own_units(weights, objective.scaling, objective.design.layout.bias)
        return training.done

    def cut_short(self) -> None:
        if not self.done:
            self.search.was_cut_short = True
            self._choose()

    def _choose(self) -> None:
        """Where all diverged, the first is refitted, and says why."""
        search = self.search
        ranks = [(one.diverged, loss) for one, loss in zip(search.candidates, search.losses().tolist(), strict=True)]
        search.chosen, search.training, search.starts, self._fit = ranks.index(min(ranks)), None, {}, None
