"""`promote=if_better`: a new model against the holder of its name, on the same validation rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gdcore.errors import Notice, TrainingError
from gdcore.matrix.layout import Indices
from gdcore.tables.table import Table
from gdcore.terms.copies import fingerprints
from gdserve.datasets.catalog import Datasets
from gdserve.datasets.conforming import conform
from gdserve.errors import Conflict, Invalid, NotFound
from gdserve.jobs.plan import Plan
from gdserve.models import scoring
from gdserve.models.registry import Scorer, Stored
from gdserve.schemas.jobs import Comparison
from gdserve.schemas.options import EvaluateOptions

FEWEST_ROWS = 10
TIE = 1e-9  # of the holder's figure, for rounding


class Verdict(NamedTuple):
    promoted: bool | None
    comparison: Comparison | None
    notices: list[Notice]


def compare(plan: Plan, new: Scorer, holder: Stored, datasets: Datasets) -> Verdict:
    try:
        if holder.encoding.target != new.encoding.target or bool(holder.encoding.classes) != bool(new.encoding.classes):
            raise Invalid("not_comparable", "It predicts something else.")
        table, notices = (plan.validation.table, []) if plan.validation else _new_to(holder, plan, datasets)
        found = _figures(new, holder.scorer, table, plan.request.weight_column)
    except (Invalid, TrainingError) as error:
        message = f"The name stays with {holder.model.id}, which cannot be judged on the validation rows. {error}"
        return Verdict(False, None, [Notice(code="not_comparable", message=message)])
    ours, theirs = (np.inf if figure is None else figure for figure in (found.model, found.holder))
    if not (is_no_worse := bool(ours <= theirs * (1 + TIE))):
        message = f"The name stays with {found.holder_id}, whose {found.metric} is {theirs:.6g} against {ours:.6g}."
        notices.append(Notice(code="not_promoted", message=message))
    return Verdict(is_no_worse, found, notices)


def _figures(new: Scorer, holder: Scorer, table: Table, weight_column: str | None) -> Comparison:
    """By the new model's loss, where the holder has the same family."""
    ours, theirs = new.model.loss, holder.model.loss
    metric = "loss" if ours.family is theirs.family else "error_rate" if new.encoding.classes else "rmse"
    if metric == "loss":
        holder = replace(holder, model=replace(holder.model, loss=theirs._replace(constant=ours.constant)))
    weights = tuple(column for column in table.columns if column.name == weight_column)
    figures: list[Any] = []
    for scorer in (new, holder):
        columns = conform(table, scorer.encoding.expected_with_target).columns + weights
        found = scoring.evaluate(scorer, Table(columns, table.rows), EvaluateOptions(), [])
        metrics: Any = found.metrics
        figures.append(1 - metrics["accuracy"] if metric == "error_rate" else metrics[metric])
    return Comparison(metric=metric, rows=found.rows, model=figures[0], holder=figures[1], holder_id=holder.id)


def _new_to(holder: Stored, plan: Plan, datasets: Datasets) -> tuple[Table, list[Notice]]:
    """The held-out rows that the holder was not trained on, since the others would flatter it."""
    held = _only(plan.data.table, np.flatnonzero(np.asarray(plan.source.mask_of(plan.selection.rows.held))))
    try:
        trained = _keys(holder, datasets.load(holder.model.dataset_id, even_if_deleted=True).table)
    except (NotFound, Conflict, FileNotFoundError):
        cause = "The holder's dataset is gone, so it may have been trained on the validation rows"
    else:
        if (mask := holder.state.trained_on) is not None:
            trained = trained[np.unpackbits(mask, count=len(trained)).astype(bool)]
        if len(distinct := np.unique(trained)) < len(trained) / 2:  # rows coincide by chance, and none stands out
            return held, []
        if len(unseen := np.flatnonzero(~np.isin(_keys(holder, held), distinct))) >= min(FEWEST_ROWS, held.rows):
            return _only(held, unseen), []
        cause = "The holder was trained on nearly all the validation rows"
    message = f"{cause}, which favours it. For a fair comparison, give validation_dataset_id."
    return held, [Notice(code="holder_favoured", message=message)]


def _keys(holder: Stored, table: Table) -> Any:
    """The same for rows that the holder cannot tell apart, in any table."""
    columns = conform(table, holder.encoding.expected_with_target).columns
    return fingerprints(
        [np.array([*map(hash, one.levels), 0])[one.values] if one.type == "category" else one.values for one in columns]
    )


def _only(table: Table, rows: Indices) -> Table:
    return Table(tuple(column.take(rows) for column in table.columns), len(rows))
