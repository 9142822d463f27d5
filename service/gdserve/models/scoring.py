"""Predictions and metrics for a table whose columns are the model's."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gdcore.errors import Notice, grouped
from gdcore.kernels.types import Block, Floats
from gdcore.matrix.blocks import take
from gdcore.model import LinearModel
from gdcore.objective.intervals import intervals
from gdcore.options import Options
from gdcore.tables.table import Table
from gdcore.terms.drift import drift
from gdcore.terms.roles import Roles
from gdcore.terms.source import Known, Source, refuse_empty_cells
from gdcore.terms.targets import Values
from gdserve import limits
from gdserve.errors import Invalid, NotFound, TooLarge
from gdserve.json_output import stretches
from gdserve.memory import large_array, reserve
from gdserve.models.registry import Scorer, Stored
from gdserve.schemas.models import Drift, Evaluation
from gdserve.schemas.options import EvaluateOptions, PredictOptions

LARGEST_LOG = 709.0
EXPLAINED_AT_ONCE, EXPLAINED_BYTES = 2**18, 40  # contributions, and the memory of each
FEW_FOR_DRIFT = 100  # rows


@dataclass(frozen=True)
class Scored:
    scorer: Scorer
    scores: Floats
    threshold: float | None
    notices: list[Notice]
    explanation: tuple[Floats, Floats] | None
    error_bounds: Floats | None

    def intervals(self, rows: slice) -> Floats:
        assert self.error_bounds is not None
        return intervals(self.scorer.model.loss, self.error_bounds, self.scores[rows])

    def predictions(self, rows: slice) -> Any:
        found: Any = self.scorer.model.predictions(self.scores[rows], self.threshold)
        classes = self.scorer.encoding.classes
        return list(map(classes.__getitem__, found.tolist())) if classes else found

    def probabilities(self, rows: slice) -> Floats | None:
        return self.scorer.model.probabilities(self.scores[rows])


def predict(scorer: Scorer, table: Table, options: PredictOptions, notices: list[Notice]) -> Scored:
    encoding, model = scorer.encoding, scorer.model
    if encoding.missing == "error":
        refuse_empty_cells(table.columns)
    if options.explain and table.rows * len(model.encoder.layout.names) * len(model.table) > limits.EXPLAINED_CELLS:
        detail = f"explain gives up to {limits.EXPLAINED_CELLS:,} contributions a request. Send fewer rows."
        raise TooLarge("too_large", detail, limit=limits.EXPLAINED_CELLS)
    model.chosen_threshold(options.threshold)  # refuses now, and not within the reply
    error_bounds = None if options.interval is None else model.error_bounds(options.interval)
    block = model.encoder.encode(table.columns, table.rows, None, large_array)
    scores = model.scores(block, out=large_array((table.rows, len(model.table)), np.float64))
    _check_size(scorer, scores)
    notices = grouped([*notices, *model.encoder.notices(table.columns)])
    explanation = _explained(model, block, table) if options.explain else None
    return Scored(scorer, scores, options.threshold, notices, explanation, error_bounds)


def _explained(model: LinearModel, block: Block, table: Table) -> tuple[Floats, Floats]:
    shape = table.rows, len(model.encoder.layout.names), len(model.table)
    reserve(explanation=EXPLAINED_BYTES * math.prod(shape))
    if math.prod(shape) <= EXPLAINED_AT_ONCE:
        return model.contributions(block, table.columns)
    parts = np.empty(shape)
    for rows in stretches(table.rows, min(shape[1] * shape[2], 2**10), EXPLAINED_AT_ONCE):
        some = take(block, np.arange(*rows.indices(table.rows)))
        base, parts[rows] = model.contributions(some, [column.take(rows) for column in table.columns])
    return base, parts


def _check_size(scorer: Scorer, scores: Floats) -> None:
    bound = LARGEST_LOG if scorer.model.link.name in ("log", "log1p") else np.inf
    least, most = (scores.item(),) * 2 if scores.size == 1 else (scores.min(), scores.max())
    if not -np.inf < least <= most < bound:
        row = int(((scores > -np.inf) & (scores < bound)).all(axis=1).argmin()) + 1
        raise Invalid("out_of_range", f"The prediction for row {row} is too large to hold. Check its values.", row=row)


def evaluate(scorer: Scorer, table: Table, options: EvaluateOptions, notices: list[Notice]) -> Evaluation:
    """After the model's columns, the table has the target, and then perhaps the rows' weights."""
    encoding, model = scorer.encoding, scorer.model
    reserve(rows=table.rows * (40 + 24 * len(model.table) * (1 + options.curves)))
    columns, (target, *weights) = table.columns[: len(model.encoder.inputs)], table.columns[len(model.encoder.inputs) :]
    known = Known(model.encoder, model.loss, encoding.classes)
    roles = Roles(Values.of_column(target), weights[0] if weights else None, list(columns))
    source = Source(roles, Options(), "error" if encoding.missing == "error" else "impute", known, None, large_array)
    rows = source.encode(model.encoder)
    metrics = model.evaluate(rows, options.threshold, options.curves)
    if metrics["loss"] is None:
        _check_size(scorer, model.scores(rows.whole))
    notices = grouped([*notices, *source.notices(model.encoder)])
    found = {"curves": metrics.pop("curves", None), "metrics": metrics}
    return Evaluation(model_id=scorer.id, rows=rows.rows, classes=encoding.classes, notices=notices, **found)


def drift_of(stored: Stored, table: Table, notices: list[Notice]) -> Drift:
    if not (trained := stored.state.distributions):
        raise NotFound("drift_unavailable", "This model has kept nothing of its training rows. Train it again.")
    encoder = stored.encoding.encoder
    notices = [*notices, *(one for one in encoder.notices(table.columns) if one.code != "missing_filled")]
    if table.rows < FEW_FOR_DRIFT:
        message = f"With under {FEW_FOR_DRIFT} rows, chance alone gives a psi of over 0.1. Send more."
        notices.append(Notice(code="few_rows", message=message))
    columns = drift(encoder, trained, table.columns)
    return Drift(model_id=stored.model.id, rows=table.rows, columns=columns, notices=grouped(notices))
