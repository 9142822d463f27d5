"""What a finished fit learns from its rows for later: how it does on held-out rows, and what a warm start needs."""

from dataclasses import dataclass
from functools import cached_property, partial

from gdcore.errors import Notice
from gdcore.inference import held_out, leave_one_out
from gdcore.inference.held_out import Judgement
from gdcore.inference.leaks import leak_notices
from gdcore.objective.metrics import of_training_rows, variance
from gdcore.objective.quadratic import Hessian
from gdcore.options import TEXTBOOK, Options
from gdcore.selection.cross_validation import Candidate, CrossValidation, Search
from gdcore.selection.fits import Fitter, Split
from gdcore.selection.judges import ByFolds, OneByOne, weights_of
from gdcore.selection.rows import FOLDS, Rows
from gdcore.selection.splits import Folds
from gdcore.solvers.curvature import Curvature
from gdcore.solvers.training import Training
from gdcore.solvers.warm_start import remembered

FEWEST_ROWS = 10
SIDE_SHARE = 0.2  # that one fit on the side holds out
LARGE_CELLS = 5_000_000  # from which that one fit stands in for the folds
REMEMBERED_CELLS = 2**20  # of a curvature


@dataclass
class Assessment:
    training: Training
    fitter: Fitter
    split: Split
    rows: Rows
    options: Options  # as requested
    searched: Candidate | None

    def __post_init__(self) -> None:
        self._objective, self._state = self.training.solver.objective, self.training.state
        self._last = self.training.keep_best()
        self._weights = self._last.weights
        if self._state.constant is None:
            rows = self.split.training
            plain = self._objective.on(rows) if self._state.options.class_weight else self._objective
            self._state.constant = held_out.constant_scores(plain)

    @cached_property
    def _measured(self) -> tuple[Curvature, Hessian]:
        return self.training.solver.sampled_curvature() or leave_one_out.measured(self._objective, self._weights)

    @cached_property
    def _without_refits(self) -> Judgement | None:
        objective, state, (_, rows, held) = self._objective, self._state, self.split
        assert state.constant is not None
        if self.searched and self.searched.judgements:
            return self._pooled(self.searched)
        if self.options.folds:
            return None
        if held:
            return held_out.of_rows("validation", objective, self._weights, state.means, state.constant, held)
        if state.warm:
            return held_out.of_rows("before_update", objective, state.start, state.means, state.constant, rows)
        return self._one_by_one() if self._is_wanted else None

    @property
    def _is_wanted(self) -> bool:
        source = self.fitter.source
        is_asked = self._state.options.method not in TEXTBOOK or source.roles.group or source.roles.time
        return bool(self.options.folds or (is_asked and self.split.training.observations >= FEWEST_ROWS))

    def _one_by_one(self) -> Judgement | None:
        objective, state, source, rows = self._objective, self._state, self.fitter.source, self.split.training
        assert state.constant is not None
        if source.split_by or state.separated or not leave_one_out.applies(self._measured[0]):
            return None
        found = leave_one_out.left_out(*self._measured, state, OneByOne(source, self.rows, self.split).shares)
        if (valid := found.is_valid).mean() < 0.999:
            return None
        targets, row_weights = rows.whole.targets[found.rows][valid], weights_of(found, rows.row_weights)
        row_weights = None if row_weights is None else row_weights[valid]
        judge = partial(held_out.of_scores, "leave_one_out", objective.loss)
        judgement = judge(found.scores[valid], state.constant, targets, row_weights)
        if found.factors is None or state.options.class_weight:
            return judgement
        in_sample = judge(
            objective.scores(self._weights, rows.take(found.rows[valid])), state.constant, targets, row_weights
        )
        (constant := objective.zeros())[:, rows.layout.bias] = state.constant
        baseline = of_training_rows(objective, objective.at(constant, with_gradient=False))
        return held_out.for_all_rows(judgement, in_sample.metrics, self._last.metrics, baseline)

    def refits(self, search: Search | None) -> CrossValidation | None:
        """Where the figures cannot be had from the fit itself."""
        if self._without_refits or not self._is_wanted:
            return None
        design, splitter, state = self.split.training, self.rows.splitter, self._state
        if not self.options.folds and (splitter.times is not None or design.rows * design.columns > LARGE_CELLS):
            folds = Folds.single(splitter.holdout(SIDE_SHARE))
        else:
            folds = splitter.folds(self.options.folds or FOLDS)
        if not len(folds) or not len(folds[0][0]):
            return None
        limit = self.options.time_limit and self.options.time_limit / 4
        chosen = {"l2": state.options.l2} if state.chose_l2 else {}
        options = state.requested.but(time_limit=limit, huber_delta=state.options.huber_delta, **chosen)
        judge = ByFolds(self.fitter.source, self.rows.numbers, folds)
        return CrossValidation(search or Search([Candidate({})]), self.fitter, judge, lambda _: options, 1e-7)

    def _pooled(self, candidate: Candidate) -> Judgement:
        rows = self.split.training
        return held_out.pooled(candidate.judgements, variance(rows.whole.targets, rows.row_weights))

    def finish(self, refits: Search | None) -> tuple[Judgement | None, list[Notice]]:
        objective, state = self._objective, self._state
        judgement = self._pooled(refits.best) if refits and refits.best.judgements else self._without_refits
        if state.options.method not in TEXTBOOK and (hessian := self._measured[1]).matrices.size <= REMEMBERED_CELLS:
            state.learnt = remembered(objective, state, hessian)
        state.earlier = None
        if not judgement:
            return None, []
        loss, baseline = judgement.metrics["loss"], judgement.baseline["loss"]
        is_suspect = not state.warm and loss is not None and baseline and loss < baseline / 2
        return judgement, leak_notices(self.split.training) if is_suspect else held_out.baseline_notices(judgement)
