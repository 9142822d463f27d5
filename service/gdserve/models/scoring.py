"""Predictions and metrics for a table whose columns are the model's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gdcore.design import new_block
from gdcore.families import FAMILIES
from gdcore.kernels.types import Block, Floats
from gdcore.targets import known_target
from gdserve import limits
from gdserve.datasets.cells import cell_notices
from gdserve.datasets.rows import indices, refuse_empty_cells, target_values, with_target
from gdserve.datasets.table import Column, Table
from gdserve.errors import Invalid, TooLarge
from gdserve.memory import large_array
from gdserve.models.registry import Scorer
from gdserve.schemas.models import Evaluation
from gdserve.schemas.notices import Notice
from gdserve.schemas.options import PredictOptions, ScoringOptions

LARGEST_LOG = 709.0


def _block(scorer: Scorer, columns: Sequence[Column], rows: int, *targets: Floats) -> Block:
    return new_block(*scorer.encoding.encode(columns, rows), *targets)


@dataclass(frozen=True)
class Scored:
    scorer: Scorer
    scores: Floats
    threshold: float | None
    notices: list[Notice]
    explanation: tuple[Floats, Floats] | None

    def predictions(self, rows: slice) -> Any:
        found: Any = self.scorer.weights.predictions(self.scores[rows], self.threshold)
        classes = self.scorer.encoding.classes
        return list(map(classes.__getitem__, found.tolist())) if classes else found

    def probabilities(self, rows: slice) -> Floats | None:
        return self.scorer.weights.probabilities(self.scores[rows])

    def explained(self) -> dict[str, Any]:
        if not self.explanation:
            return {}
        (base, parts), scores = self.explanation, self.scores
        if len(base) == 1:
            base, parts, scores = base[0], parts[:, :, 0], scores[:, 0]
        contributions = [dict(zip(self.scorer.encoding.layout.names, row, strict=True)) for row in parts.tolist()]
        return {"scores": scores, "base_value": base.tolist(), "contributions": contributions}


def predict(scorer: Scorer, table: Table, options: PredictOptions, notices: list[Notice]) -> Scored:
    encoding, weights = scorer.encoding, scorer.weights
    if encoding.missing == "error":
        refuse_empty_cells(table.columns)
    if options.explain and table.rows * len(table.columns) * len(weights.table) > limits.EXPLAINED_CELLS:
        detail = f"explain gives up to {limits.EXPLAINED_CELLS:,} contributions a request. Send fewer rows."
        raise TooLarge("too_large", detail, limit=limits.EXPLAINED_CELLS)
    weights.check_threshold(options.threshold)
    block = _block(scorer, table.columns, table.rows)
    scores = weights.scores(block, out=large_array((table.rows, len(weights.table)), np.float64))
    _check_size(scorer, scores)
    notices = [*notices, *cell_notices(encoding, table.columns)]
    return Scored(scorer, scores, options.threshold, notices, weights.contributions(block) if options.explain else None)


def _check_size(scorer: Scorer, scores: Floats) -> None:
    bound = LARGEST_LOG if FAMILIES[scorer.weights.family].link == "log" else np.inf
    least, most = (scores.item(),) * 2 if scores.size == 1 else (scores.min(), scores.max())
    if not -np.inf < least <= most < bound:
        row = int(((scores > -np.inf) & (scores < bound)).all(axis=1).argmin()) + 1
        raise Invalid("out_of_range", f"The prediction for row {row} is too large to hold. Check its values.", row=row)


def evaluate(scorer: Scorer, table: Table, options: ScoringOptions, notices: list[Notice]) -> Evaluation:
    """The table's last column is the target."""
    encoding, (*columns, target) = scorer.encoding, table.columns
    kept, left_out = with_target(target)
    if encoding.missing == "error":
        refuse_empty_cells(columns, kept)
    if (rows := indices(kept)) is not None:
        columns = [replace(column, values=column.values[rows]) for column in columns]
    targets = known_target(target_values(target, rows), scorer.weights.family, encoding.classes).numbers
    block = _block(scorer, columns, len(targets), targets)
    metrics = scorer.weights.evaluate(block, options.threshold)
    if metrics["loss"] is None:
        _check_size(scorer, scorer.weights.scores(block))
    return Evaluation(
        model_id=scorer.id,
        rows=len(targets),
        classes=encoding.classes,
        metrics=metrics,
        notices=[*notices, *left_out, *cell_notices(encoding, columns)],
    )
