"""`promote=if_better`: a new model against the holder of its name, on the same validation rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gdcore.errors import Notice, TrainingError
from gdcore.matrix.layout import Indices
from gdcore.tables.table import Table
from gdserve.datasets.catalog import Datasets
from gdserve.datasets.conforming import conform
from gdserve.errors import Invalid
from gdserve.jobs.overlap import overlap
from gdserve.jobs.plan import Plan
from gdserve.models import scoring
from gdserve.models.registry import Models, Scorer, Stored
from gdserve.schemas.jobs import Comparison
from gdserve.schemas.options import EvaluateOptions

FEWEST_ROWS = 10
TIE = 1e-9  # of the holder's figure, for rounding


class Verdict(NamedTuple):
    promoted: bool | None
    comparison: Comparison | None
    notices: list[Notice]


def compare(plan: Plan, new: Stored, holder: Stored, models: Models, datasets: Datasets) -> Verdict:
    try:
        if holder.encoding.target != new.encoding.target or bool(holder.encoding.classes) != bool(new.encoding.classes):
            raise Invalid("not_comparable", "The holder predicts something else.")
        table, notices = _unseen(plan, new, holder, models, datasets)
        found = _figures(new.scorer, holder.scorer, table, plan.request.weight_column)
    except (Invalid, TrainingError) as error:
        message = f"The name stays with {holder.model.id}: the validation rows cannot compare the two. {error}"
        return Verdict(False, None, [Notice(code="not_comparable", message=message)])
    ours, theirs = (np.inf if figure is None else figure for figure in (found.model, found.holder))
    if not (is_no_worse := bool(ours <= theirs * (1 + TIE))):
        message = f"The name stays with {found.holder_id}, whose {found.metric} is {theirs:.6g} against {ours:.6g}."
        notices.append(Notice(code="not_promoted", message=message))
    return Verdict(is_no_worse, found, notices)


def _figures(new: Scorer, holder: Scorer, table: Table, weight_column: str | None) -> Comparison:
    """By the new model's loss, where the holder has the same family. Thresholds are left aside."""
    ours, theirs = new.model.loss, holder.model.loss
    metric = "loss" if ours.family is theirs.family else "error_rate" if new.encoding.classes else "rmse"
    if metric == "loss":
        holder = replace(holder, model=replace(holder.model, loss=theirs._replace(constant=ours.constant)))
    weights = tuple(column for column in table.columns if column.name == weight_column)
    figures: list[Any] = []
    for scorer in (new, holder):
        columns = conform(table, scorer.encoding.expected_with_target).columns + weights
        found = scoring.evaluate(
            replace(scorer, model=replace(scorer.model, threshold=None)),
            Table(columns, table.rows),
            EvaluateOptions(),
            [],
        )
        metrics: Any = found.metrics
        figures.append(1 - metrics["accuracy"] if metric == "error_rate" else metrics[metric])
    return Comparison(metric=metric, rows=found.rows, model=figures[0], holder=figures[1], holder_id=holder.id)


def _unseen(plan: Plan, new: Stored, holder: Stored, models: Models, datasets: Datasets) -> tuple[Table, list[Notice]]:
    """The validation rows that neither was trained on, since the others would flatter it."""
    if plan.validation:
        table = plan.validation.table
    else:
        table = _only(plan.data.table, np.flatnonzero(np.asarray(plan.source.mask_of(plan.selection.rows.held))))
    ours, theirs = (overlap(one, table, models, datasets) for one in (new, holder))
    fewest = min(FEWEST_ROWS, table.rows)
    if ours.is_likely_more or len(fresh := np.flatnonzero(~ours.seen)) < fewest:
        raise Invalid("not_comparable", "The new model was trained on them. Give others as validation_dataset_id.")
    if len(unseen := np.flatnonzero(~ours.seen & ~theirs.seen)) < fewest:
        unseen, cause = fresh, "The holder was trained on nearly all the validation rows"
    elif theirs.is_likely_more or (theirs.is_untraced and not plan.validation):
        cause = "The holder may have been trained on some of the validation rows"
    else:
        return _only(table, unseen), []
    message = f"{cause}, which favours it. For a fair comparison, give new rows as validation_dataset_id."
    return _only(table, unseen), [Notice(code="holder_favoured", message=message)]


def _only(table: Table, rows: Indices) -> Table:
    return Table(tuple(column.take(rows) for column in table.columns), len(rows))
