"""How well a model does on rows that its weights did not see, beside a model of the bias alone."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from gdcore.errors import Notice
from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import new_block
from gdcore.matrix.design import Design
from gdcore.matrix.layout import Layout
from gdcore.matrix.moments import measure
from gdcore.matrix.scaling import unscaled
from gdcore.objective import metrics
from gdcore.objective.curves import Histogram, Outcomes, Pairs
from gdcore.objective.family import Loss
from gdcore.objective.intervals import Errors
from gdcore.objective.metrics import Metrics
from gdcore.objective.objective import Objective
from gdcore.objective.penalty import Penalty
from gdcore.solvers.newton import QuasiNewton
from gdcore.solvers.state import State
from gdcore.storage import storable

Method = Literal["leave_one_out", "folds", "validation", "before_update"]

MOST_CELLS = 4_000_000  # of scores; beyond, a sample of the held-out rows is judged
HARDLY_BETTER = 0.99  # of the baseline's loss
_NO_TERMS = Layout([])


@storable
@dataclass(frozen=True)
class Judgement:
    method: Method
    rows: int
    weight: float  # of those rows
    metrics: Metrics
    baseline: Metrics
    errors: Errors | None = None  # of a number target
    outcomes: Outcomes | None = None

    def at(self, threshold: float) -> Judgement:
        assert self.outcomes
        (model, _, baseline), figures = vars(self.outcomes).values(), self.metrics
        return replace(self, metrics=figures | model.at(threshold), baseline=self.baseline | baseline.at(threshold))

    def shown(self) -> dict[str, Any]:
        return {"method": self.method, "rows": self.rows, "metrics": self.metrics, "baseline": self.baseline}


def constant_scores(objective: Objective) -> Floats:
    """Of the best model that has nothing but a bias."""
    design = objective.design
    if objective.family.newton and not len(design.whole.offsets):
        return objective.constant_bias()
    design = design if objective.family.newton else design.sample(20_000)
    block = new_block(np.empty((design.rows, 0)), None, None, None, *design.whole[4:])
    rows, scaling = Design(_NO_TERMS, block, design.classes), unscaled(_NO_TERMS)
    alone = Objective(rows, measure(rows), scaling, objective.loss, Penalty(_NO_TERMS, scaling))
    return QuasiNewton(alone, None if objective.family.newton else 1e-6).run().point.weights[:, 0]


def of_scores(
    method: Method,
    loss: Loss,
    scores: Floats,
    constant: Floats,
    rows: Block,
    row_weights: Floats | None,
    threshold: object = None,
) -> Judgement:
    """`threshold` is the option. The figures heed it only once `Judgement.at` is called."""

    def figures(of: Floats) -> Metrics:
        found = metrics.in_full(loss, of, rows.targets, row_weights)
        return {name: value for name, value in found.items() if name != "confusion_matrix"}

    count, errors = len(scores), None if loss.link.classifies else Errors.of(loss, scores, rows.targets)
    baseline = np.tile(constant, (count, 1)) + (rows.offsets[:, None] if len(rows.offsets) else 0)
    weight = count if row_weights is None else float(row_weights.sum())
    link, classes = loss.link, loss.link.classifies and max(2, scores.shape[1])
    outcomes = Outcomes(
        Histogram.of(link, scores, rows.targets, row_weights, threshold) if classes else None,
        Pairs.of(link, scores, loss.in_own_units(rows.targets)) if classes != 2 else None,
        Histogram.of(link, baseline, rows.targets, row_weights, threshold) if threshold is not None else None,
    )
    return Judgement(method, count, weight, figures(scores), figures(baseline), errors, outcomes)


def of_rows(
    method: Method, objective: Objective, weights: Floats, state: State, constant: Floats, rows: Design
) -> Judgement:
    """`constant` comes from the training rows."""
    rows = rows.sample(max(2_000, MOST_CELLS // rows.outputs**2 * min(rows.outputs, 20)))
    scores = objective.scores(rows.layout.with_unseen(weights, state.means, objective.scaling.scale), rows)
    return of_scores(method, objective.loss, scores, constant, rows.whole, rows.row_weights, state.options.threshold)


def for_all_rows(of_sample: Judgement, seen: Metrics, all_seen: Metrics, baseline: Metrics) -> Judgement:
    """The training figures are known for all rows, so the sample need only tell by how much they flatter."""
    figures = dict(of_sample.metrics)
    for name, whole in all_seen.items():
        if whole is not None and (left_out := figures.get(name)) is not None and (sampled := seen[name]) is not None:
            figures[name] = whole + left_out - sampled
    return replace(of_sample, metrics=figures, baseline=of_sample.baseline | baseline)


def with_fold(folds: list[Judgement], new: Judgement) -> list[Judgement]:
    """The last holds the outcomes of all, which keeps the checkpoint of a search small."""
    if not (folds and folds[-1].outcomes and new.outcomes):
        return [*folds, new]
    return [
        *folds[:-1],
        replace(folds[-1], outcomes=None),
        replace(new, outcomes=folds[-1].outcomes.plus(new.outcomes)),
    ]


def pooled(folds: list[Judgement], variance: float) -> Judgement:
    """`variance` is the target's."""

    def mean(of_folds: list[Metrics]) -> Metrics:
        def of(name: str, power: int = 1) -> float | None:
            known = [
                (one[name], fold.weight) for one, fold in zip(of_folds, folds, strict=True) if one[name] is not None
            ]
            if not known or (len(known) < len(folds) and name != "auc"):
                return None
            values, weights = np.array(known, float).T
            return float(np.average(values**power, weights=weights))

        means = {name: of(name) for name in of_folds[0]}
        if "rmse" in means and (square := of("rmse", 2)) is not None:
            means |= {"rmse": math.sqrt(square), "r2": 1 - square / variance if variance else None}
        return means

    if len(folds) == 1:
        return replace(folds[0], method="validation")
    rows, weight = sum(fold.rows for fold in folds), sum(fold.weight for fold in folds)
    figures = mean([one.metrics for one in folds]), mean([one.baseline for one in folds])
    errors = [fold.errors for fold in folds if fold.errors]
    return Judgement("folds", rows, weight, *figures, Errors.joined(errors) if errors else None, folds[-1].outcomes)


def baseline_notices(judgement: Judgement) -> list[Notice]:
    loss, baseline = judgement.metrics["loss"], judgement.baseline["loss"]
    if judgement.method == "before_update" or not baseline or (loss is not None and loss < HARDLY_BETTER * baseline):
        return []
    message = (
        f"On held-out rows the model is no better than one that ignores all columns: its loss is "
        f"{'too large to compute' if loss is None else f'{loss:.4g}'}, against {baseline:.4g}."
    )
    if (accuracy := judgement.baseline.get("accuracy")) is not None:
        message += f" Such a model, which always predicts one class, has an accuracy of {accuracy:.1%}."
    return [Notice(code="no_better_than_baseline", message=message)]
