"""Predictions and metrics for a table whose columns are the model's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdcore.errors import Notice, grouped
from gdcore.kernels.types import Floats
from gdcore.objective.intervals import intervals
from gdcore.options import Options
from gdcore.tables.table import Table
from gdcore.terms.roles import Roles
from gdcore.terms.source import Known, Source, refuse_empty_cells
from gdcore.terms.targets import Values
from gdserve import limits
from gdserve.errors import Invalid, TooLarge
from gdserve.memory import large_array
from gdserve.models.registry import Scorer
from gdserve.schemas.models import Evaluation
from gdserve.schemas.options import PredictOptions, ScoringOptions

LARGEST_LOG = 709.0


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

    def explained(self) -> dict[str, Any]:
        if not self.explanation:
            return {}
        (base, parts), scores = self.explanation, self.scores
        if len(base) == 1:
            base, parts, scores = base[0], parts[:, :, 0], scores[:, 0]
        contributions = [dict(zip(self.scorer.model.encoder.layout.names, row, strict=True)) for row in parts.tolist()]
        return {"scores": scores, "base_value": base.tolist(), "contributions": contributions}


def predict(scorer: Scorer, table: Table, options: PredictOptions, notices: list[Notice]) -> Scored:
    encoding, model = scorer.encoding, scorer.model
    if encoding.missing == "error":
        refuse_empty_cells(table.columns)
    if options.explain and table.rows * len(model.encoder.layout.names) * len(model.table) > limits.EXPLAINED_CELLS:
        detail = f"explain gives up to {limits.EXPLAINED_CELLS:,} contributions a request. Send fewer rows."
        raise TooLarge("too_large", detail, limit=limits.EXPLAINED_CELLS)
    model.check_threshold(options.threshold)
    error_bounds = None if options.interval is None else model.error_bounds(options.interval)
    block = model.encoder.encode(table.columns, table.rows, None, large_array)
    scores = model.scores(block, out=large_array((table.rows, len(model.table)), np.float64))
    _check_size(scorer, scores)
    notices = grouped([*notices, *model.encoder.notices(table.columns)])
    explanation = model.contributions(block, table.columns) if options.explain else None
    return Scored(scorer, scores, options.threshold, notices, explanation, error_bounds)


def _check_size(scorer: Scorer, scores: Floats) -> None:
    bound = LARGEST_LOG if scorer.model.link.name in ("log", "log1p") else np.inf
    least, most = (scores.item(),) * 2 if scores.size == 1 else (scores.min(), scores.max())
    if not -np.inf < least <= most < bound:
        row = int(((scores > -np.inf) & (scores < bound)).all(axis=1).argmin()) + 1
        raise Invalid("out_of_range", f"The prediction for row {row} is too large to hold. Check its values.", row=row)


def evaluate(scorer: Scorer, table: Table, options: ScoringOptions, notices: list[Notice]) -> Evaluation:
    """After the model's columns, the table has the target, and then perhaps the rows' weights."""
    encoding, model = scorer.encoding, scorer.model
    columns, (target, *weights) = table.columns[: len(model.encoder.inputs)], table.columns[len(model.encoder.inputs) :]
    known = Known(model.encoder, model.loss, encoding.classes)
    roles = Roles(Values.of_column(target), weights[0] if weights else None, list(columns))
    source = Source(roles, Options(), "error" if encoding.missing == "error" else "impute", known, None, large_array)
    rows = source.encode(model.encoder)
    metrics = model.evaluate(rows, options.threshold)
    if metrics["loss"] is None:
        _check_size(scorer, model.scores(rows.whole))
    notices = grouped([*notices, *source.notices(model.encoder)])
    return Evaluation(model_id=scorer.id, rows=rows.rows, classes=encoding.classes, metrics=metrics, notices=notices)
