"""What a finished fit learns from its rows for later: how it does on held-out rows, and what a warm start needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gdcore.errors import Notice, TrainingError
from gdcore.inference import held_out, leave_one_out
from gdcore.inference.held_out import Judgement
from gdcore.inference.leaks import leak_notices, sum_notices
from gdcore.matrix.design import spread_rows
from gdcore.objective.curves import Outcomes
from gdcore.objective.intervals import Errors
from gdcore.objective.metrics import of_training_rows, variance
from gdcore.objective.quadratic import Hessian
from gdcore.options import TEXTBOOK, Options
from gdcore.selection.additive.backfitting import Sample
from gdcore.selection.additive.hint import CLEAR_GAIN, hint_notices
from gdcore.selection.cross_validation import FOLD_TOLERANCE, Candidate, CrossValidation, Search
from gdcore.selection.fits import Fitter, Split
from gdcore.selection.judges import LARGE_CELLS, SIDE_SHARE, ByFolds, OneByOne, weights_of
from gdcore.selection.rows import FOLDS, Rows
from gdcore.selection.shrinkage import needs_ridge
from gdcore.selection.splits import Folds
from gdcore.solvers.curvature import Curvature
from gdcore.solvers.ridge import weight_count
from gdcore.solvers.training import Training
from gdcore.solvers.warm_start import remembered

FEWEST_ROWS = 10
MANY_ROWS = 5_000  # from which one choice of terms on the side stands in for those of the folds
ROWS_A_CHOICE = (
    200  # that leave the optimism of a chosen penalty near 1% of the loss. A chosen term takes five times that.
)
HINT_ROWS = 100, 12_000  # the fewest that can show a pattern, and the most that are looked at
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

    @property
    def _folds(self) -> int | None:
        """That the caller asked for."""
        return self.options.folds or (FOLDS if self.searched and self.searched.folds else None)

    @cached_property
    def _without_refits(self) -> Judgement | None:
        objective, state, (_, rows, held, _) = self._objective, self._state, self.split
        assert state.constant is not None
        if self.searched and self.searched.judgements:
            return self._pooled(self.searched)
        if self._folds:
            return None
        if held:
            return held_out.of_rows("validation", objective, self._weights, state, state.constant, held)
        if state.warm:
            return held_out.of_rows("before_update", objective, state.start, state, state.constant, rows)
        return self._one_by_one() if self._is_wanted else None

    @property
    def _is_wanted(self) -> bool:
        source = self.fitter.source
        needs_it = source.roles.group or source.roles.time or self.options.threshold == "f1"
        is_asked = self._state.options.method not in TEXTBOOK or needs_it
        return bool(self._folds or (is_asked and self.split.training.observations >= FEWEST_ROWS))

    @property
    def _was_fitted_to_rows(self) -> bool:
        """Whether its terms or their penalties owe so much to each row that leaving it out of the weights flatters."""
        rows, formula = self.split.training, self.fitter.source.roles.formula
        return rows.rows < len(rows.layout.priors) * ROWS_A_CHOICE * (5 if formula and formula.is_auto else 1)

    def _one_by_one(self) -> Judgement | None:
        objective, state, source, rows = self._objective, self._state, self.fitter.source, self.split.training
        assert state.constant is not None
        if (
            source.split_by
            or state.separated
            or self._was_fitted_to_rows
            or not leave_one_out.applies(self._measured[0])
        ):
            return None
        found = leave_one_out.left_out(*self._measured, state, OneByOne(source, self.rows, self.split).shares)
        if (valid := found.is_valid).mean() < 0.999:
            return None
        judged = rows if found.factors is None and valid.all() else rows.take(found.rows[valid])
        row_weights = None if (of_rows := weights_of(found, rows.row_weights)) is None else of_rows[valid]
        judge = partial(held_out.of_scores, "leave_one_out", objective.loss, threshold=self.options.threshold)
        judgement = judge(found.scores[valid], state.constant, judged.whole, row_weights)
        if found.factors is None or state.options.class_weight or objective.loss.scale:
            return judgement
        in_sample = judge(objective.scores(self._weights, judged), state.constant, judged.whole, row_weights)
        (constant := objective.zeros())[:, rows.layout.bias] = state.constant
        baseline = of_training_rows(objective, objective.at(constant, with_gradient=False))
        return held_out.for_all_rows(judgement, in_sample.metrics, self._last.metrics, baseline)

    def refits(self, search: Search | None) -> CrossValidation | None:
        """Where the figures cannot be had from the fit itself."""
        if self._without_refits or not self._is_wanted:
            return None
        design, splitter, state = self.split.training, self.rows.splitter, self._state
        is_dear = self.split.choice or needs_ridge(self.split.encoder)
        is_large = design.rows * design.columns > LARGE_CELLS or (is_dear and design.rows >= MANY_ROWS)
        if not self._folds and (splitter.times is not None or is_large):
            folds = Folds.single(splitter.holdout(SIDE_SHARE))
        else:
            folds = splitter.folds(self.options.folds or FOLDS)
        if not len(folds) or not len(folds[0][0]):
            return None
        limit = self.options.time_limit and self.options.time_limit / 4
        chosen = {"l2": state.options.l2} if state.chose_l2 else {}
        options = state.requested.but(
            time_limit=limit, huber_delta=state.options.huber_delta, theta=state.options.theta, **chosen
        )
        judge = ByFolds(self.fitter.source, options, self.rows.numbers, folds)
        return CrossValidation(search or Search([Candidate({})]), self.fitter, judge, lambda _: options, FOLD_TOLERANCE)

    def _pooled(self, candidate: Candidate) -> Judgement:
        rows = self.split.training
        targets = self._objective.loss.in_own_units(rows.whole.targets)
        return held_out.pooled(candidate.judgements, variance(targets, rows.row_weights))

    def finish(self, refits: Search | None) -> tuple[Judgement | None, list[Notice]]:
        objective, state = self._objective, self._state
        judgement = self._pooled(refits.best) if refits and refits.best.judgements else self._without_refits
        if state.options.method not in TEXTBOOK and (hessian := self._measured[1]).matrices.size <= REMEMBERED_CELLS:
            state.learnt = remembered(objective, state, hessian)
        state.earlier, state.errors = None, None if objective.design.classes else self._errors(judgement)
        self._keep_threshold(outcomes := judgement.outcomes if judgement else None)
        if not judgement:
            return None, []
        if outcomes:
            kept = replace(outcomes, baseline=None)
            state.outcomes = state.outcomes.plus(kept) if state.warm and state.outcomes else kept
            judgement = (
                judgement.at(threshold) if isinstance(threshold := state.options.threshold, float) else judgement
            )
        loss, baseline = judgement.metrics["loss"], judgement.baseline["loss"]
        is_suspect = not state.warm and loss is not None and baseline and loss < baseline / 2
        if not is_suspect:
            return judgement, held_out.baseline_notices(judgement) + self._hints()
        return judgement, leak_notices(self.split.training) or sum_notices(objective) or self._hints()

    def _keep_threshold(self, outcomes: Outcomes | None) -> None:
        if self.options.threshold != "f1":
            return
        if not (outcomes and outcomes.histogram and outcomes.histogram.has_both_classes):
            message = (
                "threshold=f1 is chosen on held-out rows, and there are not enough of both classes. Give a number."
            )
            raise TrainingError("too_few_rows", message)
        self._state.options = self._state.options.but(threshold=outcomes.histogram.best_f1())

    def _errors(self, judgement: Judgement | None) -> Errors:
        """Without held-out rows, the training errors stand in, enlarged by what least squares takes of them."""
        objective, state = self._objective, self._state
        if not judgement or not (errors := judgement.errors):
            rows, weights = objective.design.sample(10_000), weight_count(objective)
            errors = Errors.of(objective.loss, objective.scores(self._weights, rows), rows.whole.targets)
            enlargement = math.sqrt((state.rows_seen + weights) / max(state.rows_seen - weights, 1))
            errors = replace(errors, values=errors.values * enlargement)
        return Errors.joined([state.errors, errors]) if state.warm and state.errors else errors

    def _cost_of_penalty(self) -> float:
        """About what the loss would gain if each weight were freed of it alone, beyond what noise would give."""
        gradient, heights = self._objective.at(self._weights).gradient, self._measured[1].heights
        gains = (gradient**2 / (heights + 1e-300))[:, self._objective.live] / 2
        return float(gains.sum()) - 2 * gains.size * self._last.value / self._objective.design.rows

    def _hints(self) -> list[Notice]:
        objective, state, source, design = self._objective, self._state, self.fitter.source, self.split.training
        is_default = not (
            self.options.formula or state.warm or state.options.method in TEXTBOOK or objective.family.kinked
        )
        if (
            not is_default
            or design.rows < HINT_ROWS[0]
            or (state.last and (state.last.metrics.get("r2") or 0) > 1 - 1e-9)
        ):
            return []
        if objective.penalty and not state.chose_l2 and self._cost_of_penalty() > CLEAR_GAIN / 2 * self._last.value:
            return []  # the errors then follow the very lines that it holds back
        taken = spread_rows(design.rows, HINT_ROWS[1])
        if source.groups is not None:  # one row of each, since the others repeat its error
            taken = taken[np.unique(source.groups[self.rows.numbers[taken]], return_index=True)[1]]
        rows, columns = design.take(taken), source.columns(self.split.encoder, self.rows.numbers[taken])
        sample = Sample(
            {one.name: one for one in columns}, rows.whole.targets, rows.row_weights, rows.classes, None, None
        )
        return hint_notices(self.split.encoder.terms, sample, objective.loss, objective.scores(self._weights, rows))
