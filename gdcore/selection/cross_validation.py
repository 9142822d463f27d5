"""Cross-validation in small steps: of a search's combinations, or along a path of penalties."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gdcore.errors import Diverged
from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Indices
from gdcore.matrix.scaling import in_own_units
from gdcore.objective.metrics import Metrics
from gdcore.options import Label, Options
from gdcore.selection.fits import Fitter, Prepared, Split
from gdcore.solvers.state import State
from gdcore.storage import Array, storable
from gdcore.terms.encoder import Encoder

PATH_TOLERANCE = 1e-5
PATH_RISE = 1.02  # times the least held-out loss so far: weaker penalties will do no better


@storable
@dataclass
class Candidate:
    options: dict[str, Label]
    folds: list[Metrics] = field(default_factory=list)  # on the held-out rows of each
    diverged: bool = False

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
    training: State | None = None  # of the fit in progress
    starts: dict[int, Array] = field(default_factory=dict)  # along a path: each fold's last weights

    @property
    def best(self) -> dict[str, Label]:
        assert self.chosen is not None
        return self.candidates[self.chosen].options


class CrossValidation:
    """A search tries every candidate on one fold, then on the next, so that it can be cut short fairly.

    Along a path, each candidate goes through all folds, from the weights of the one before, while the loss falls.
    """

    def __init__(
        self,
        search: Search,
        fitter: Fitter,
        rows: Indices,
        assigned: Indices,
        options_of: Callable[[dict[str, Label]], Options],
        along_path: bool = False,
    ) -> None:
        """`assigned` holds the fold of each of `rows`."""
        self.search, self._fitter, self._rows, self._assigned = search, fitter, rows, assigned
        self._options_of, self._along_path, self._folds = options_of, along_path, int(assigned.max()) + 1
        self._encoders: dict[int, Encoder] = {}
        self._split: tuple[int, Split] | None = None
        self._fit: Prepared | None = None

    def step(self) -> None:
        search = self.search
        if self._along_path:
            number, fold = divmod(search.fits_done, self._folds)
        else:
            fold, number = divmod(search.fits_done, len(search.candidates))
        candidate = search.candidates[number]
        try:
            if not candidate.diverged and not self._step_fit(candidate, fold):
                return
        except Diverged:
            candidate.diverged = True
        search.fits_done, search.training, self._fit = search.fits_done + 1, None, None
        if search.fits_done == len(search.candidates) * self._folds or (self._along_path and self._has_risen(number)):
            self.choose()

    def _step_fit(self, candidate: Candidate, fold: int) -> bool:
        search = self.search
        if self._fit is None:
            options = self._options_of(candidate.options).but(time_limit=None)
            tolerance = PATH_TOLERANCE if self._along_path else None
            split, start = self._split_of(fold), search.starts.get(fold)
            self._fit = self._fitter.prepare(options, split, search.training, start, tolerance, watched=False)
            search.training = self._fit.training.state
        training, held_out = self._fit
        training.step()
        if training.done:
            assert held_out
            objective, weights = training.solver.objective, training.keep_best().weights
            candidate.folds.append(held_out.metrics(objective, weights))
            if self._along_path:
                search.starts[fold] = in_own_units(weights, objective.scaling, objective.design.layout.bias)
        return training.done

    def _split_of(self, fold: int) -> Split:
        """Encoded afresh, so that nothing is learnt from the held-out rows. One fold is in memory at a time."""
        if self._split is None or self._split[0] != fold:
            source, self._split = self._fitter.source, None
            kept, held = self._rows[self._assigned != fold], self._rows[self._assigned == fold]
            encoder = self._encoders[fold] = self._encoders.get(fold) or source.learn(kept)
            self._split = fold, Split(encoder, source.encode(encoder, kept), source.encode(encoder, held))
        return self._split[1]

    def _losses(self) -> Floats:
        """On the folds that all candidates finished which finished any."""
        candidates = self.search.candidates
        folds = min((len(one.folds) for one in candidates if one.folds and not one.diverged), default=1)
        return np.array([math.inf if (loss := one.mean("loss", folds)) is None else loss for one in candidates])

    def _has_risen(self, number: int) -> bool:
        losses = self._losses()
        return self.search.fits_done % self._folds == 0 and bool(losses[number] > PATH_RISE * losses.min())

    def choose(self) -> None:
        """Where all diverged, the first is refitted, and says why."""
        search = self.search
        ranks = [(one.diverged, loss) for one, loss in zip(search.candidates, self._losses().tolist(), strict=True)]
        search.chosen, search.training, search.starts = ranks.index(min(ranks)), None, {}
        self._split = self._fit = None
