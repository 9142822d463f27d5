"""The ways to hold rows out of a fit: by folds, or one row at a time without refitting."""

import numpy as np

from gdcore.inference import held_out, leave_one_out
from gdcore.inference.held_out import Judgement
from gdcore.inference.leave_one_out import LeftOut
from gdcore.kernels.types import Floats
from gdcore.matrix.design import are_counts
from gdcore.matrix.layout import Indices
from gdcore.objective.metrics import Metrics, mean_loss
from gdcore.options import Options
from gdcore.selection.additive.choice import Choice, choose
from gdcore.selection.fits import Prepared, Split
from gdcore.selection.rows import FOLDS, Rows
from gdcore.selection.splits import Folds, Splitter
from gdcore.terms.encoder import Encoder
from gdcore.terms.source import Source

LARGE_CELLS = 5_000_000  # from which one fit on the side stands in for the folds
SIDE_SHARE = 0.2  # that it holds out


class _Folded:
    def split(self, fold: int) -> Split:
        raise NotImplementedError

    def judge(self, fit: Prepared, fold: int, in_full: bool) -> tuple[Metrics, Judgement | None]:
        objective, state, (_, kept, held, _) = fit.training.solver.objective, fit.training.state, self.split(fold)
        assert state.last
        assert fit.held_out
        assert held
        metrics = fit.held_out.metrics(objective, state.last.weights)
        if not in_full:
            return metrics, None
        constant = held_out.constant_scores(objective if kept is objective.design else objective.on(kept))
        return metrics, held_out.of_rows("folds", objective, state.last.weights, state, constant, held)


class ByFolds(_Folded):
    """Each fold learns its terms afresh, so that nothing comes from its held-out rows. One is in memory at a time."""

    def __init__(self, source: Source, options: Options, rows: Indices, folds: Folds) -> None:
        self._source, self._options, self._rows, self._folds, self._count = source, options, rows, folds, len(folds)
        self._learnt: dict[int, tuple[Encoder, Choice | None]] = {}
        self._split: tuple[int, Split] | None = None

    def __len__(self) -> int:
        return self._count

    def split(self, fold: int) -> Split:
        if self._split is None or self._split[0] != fold:
            source, self._split = self._source, None
            kept, held = (self._rows[part] for part in self._folds[fold])
            encoder, choice = self._learnt[fold] = self._learnt.get(fold) or self._learn(kept)
            self._split = fold, Split(encoder, source.encode(encoder, kept), source.encode(encoder, held), choice)
        return self._split[1]

    def _learn(self, rows: Indices) -> tuple[Encoder, Choice | None]:
        choice = choose(self._source, rows, self._options) if self._source.chooses else None
        return Encoder(choice.terms) if choice else self._source.learn(rows), choice


class InDesign(_Folded):
    """Folds of rows that are encoded already, for the many fits along a path of penalties."""

    def __init__(self, whole: Split, splitter: Splitter, count: int | None = None) -> None:
        is_large = whole.training.rows * whole.training.columns > LARGE_CELLS
        count = count or (1 if is_large else FOLDS)
        self._folds = splitter.folds(count) if count > 1 else Folds.single(splitter.holdout(SIDE_SHARE))
        self._whole, self._count, self._keeps_all = whole, len(self._folds), not is_large
        self._splits: dict[int, Split] = {}

    def __len__(self) -> int:
        return self._count

    def split(self, fold: int) -> Split:
        if fold not in self._splits:
            self._splits = self._splits if self._keeps_all else {}
            kept, held = map(self._whole.training.take, self._folds[fold])
            self._splits[fold] = self._whole._replace(training=kept, held_out=held)
        return self._splits[fold]


class OneByOne:
    def __init__(self, source: Source, rows: Rows, split: Split) -> None:
        self._source, self._rows, self._split = source, rows, split

    def __len__(self) -> int:
        return 1

    def split(self, _fold: int) -> Split:
        return self._split

    def shares(self) -> Floats | None:
        """What leaves with each row, as a multiple of its weight: its copies too, or one of the rows that it counts."""
        (groups, is_continuous), design = self._source.copies, self._split.training
        weights = design.row_weights
        if (groups := self._rows.of_trained(groups)) is None:
            return 1 / weights if weights is not None and not is_continuous and are_counts(weights) else None
        return np.asarray(np.bincount(groups, weights)[groups] / (1 if weights is None else weights))

    def judge(self, fit: Prepared, _fold: int, in_full: bool) -> tuple[Metrics, Judgement | None]:  # noqa: ARG002
        objective, state = fit.training.solver.objective, fit.training.state
        assert state.last
        found = leave_one_out.left_out(*leave_one_out.measured(objective, state.last.weights), state, self.shares)
        scores, targets = found.scores, objective.design.whole.targets[found.rows]
        if not objective.penalty and state.bounds is None:
            leave_one_out.refit_farthest(found, objective, state.last.weights, self.shares)
        scores[~found.is_valid] = objective.constant_bias()
        return {
            "loss": mean_loss(objective.loss, scores, targets, weights_of(found, objective.design.row_weights))
        }, None


def weights_of(found: LeftOut, row_weights: Floats | None) -> Floats | None:
    if row_weights is None:
        return found.factors
    return row_weights[found.rows] * (1 if found.factors is None else found.factors)
