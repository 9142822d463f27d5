"""Predictions and metrics for a table whose columns are the model's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gdcore.design import new_block
from gdcore.kernels.types import Block, Floats
from gdcore.targets import known_target
from service import limits
from service.datasets.cells import cell_notices
from service.datasets.rows import indices, refuse_empty_cells, target_values, with_target
from service.datasets.table import Column, Table
from service.errors import Invalid, TooLarge
from service.models.registry import Scorer
from service.schemas.models import Evaluation
from service.schemas.notices import Notice
from service.schemas.options import PredictOptions, ScoringOptions


def _block(scorer: Scorer, columns: Sequence[Column], rows: int, *targets: Floats) -> Block:
    return new_block(*scorer.encoding.encode(columns, rows), *targets)


def _check_finite(values: Any) -> None:
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).reshape(len(values), -1).all(axis=1).argmin()) + 1
        raise Invalid("out_of_range", f"The prediction for row {row} is too large to hold. Check its values.", row=row)


def predict(scorer: Scorer, table: Table, options: PredictOptions, notices: list[Notice]) -> dict[str, Any]:
    """The fields of `Predictions`, with arrays in place of long lists."""
    encoding, weights = scorer.encoding, scorer.weights
    if encoding.missing == "error":
        refuse_empty_cells(table.columns)
    block = _block(scorer, table.columns, table.rows)
    scores = weights.scores(block)
    _check_finite(scores)
    predictions: Any = weights.predictions(scores, options.threshold)
    if encoding.classes:
        predictions = np.array(encoding.classes, object)[predictions].tolist()
    else:
        _check_finite(predictions)
    reply = {
        "model_id": scorer.id,
        "predictions": predictions,
        "probabilities": weights.probabilities(scores),
        "classes": encoding.classes,
        "notices": [notice.model_dump() for notice in (*notices, *cell_notices(encoding, table.columns))],
    }
    return reply | _explanation(scorer, block, scores) if options.explain else reply


def _explanation(scorer: Scorer, block: Block, scores: Floats) -> dict[str, Any]:
    names = scorer.encoding.layout.names
    if scores.size * len(names) > limits.EXPLAINED_CELLS:
        detail = f"explain gives up to {limits.EXPLAINED_CELLS:,} contributions a request. Send fewer rows."
        raise TooLarge("too_large", detail, limit=limits.EXPLAINED_CELLS)
    base, parts = scorer.weights.contributions(block)
    if len(base) == 1:
        base, parts, scores = base[0], parts[:, :, 0], scores[:, 0]
    contributions = [dict(zip(names, row, strict=True)) for row in parts.tolist()]
    return {"scores": scores, "base_value": base.tolist(), "contributions": contributions}


def evaluate(scorer: Scorer, table: Table, options: ScoringOptions, notices: list[Notice]) -> Evaluation:
    """The table's last column is the target."""
    encoding, (*columns, target) = scorer.encoding, table.columns
    kept, left_out = with_target(target)
    if encoding.missing == "error":
        refuse_empty_cells(columns, kept)
    if (rows := indices(kept)) is not None:
        columns = [replace(column, values=column.values[rows]) for column in columns]
    targets = known_target(target_values(target, rows), scorer.weights.family, encoding.classes).numbers
    return Evaluation(
        model_id=scorer.id,
        rows=len(targets),
        classes=encoding.classes,
        metrics=scorer.weights.evaluate(_block(scorer, columns, len(targets), targets), options.threshold),
        notices=[*notices, *left_out, *cell_notices(encoding, columns)],
    )
