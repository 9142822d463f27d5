"""A model's summary. It needs the training rows, and is made when first asked for, so that no fit waits for it."""

import math
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa

from gdcore import limits
from gdcore.inference.summary import summarize
from gdcore.matrix.layout import Indices
from gdcore.matrix.threads import computing
from gdcore.model import LinearModel, by_slot
from gdcore.selection.fits import Fitter, Split
from gdcore.selection.splits import Splitter
from gdcore.solvers.state import State
from gdcore.terms.source import Source
from gdserve import telemetry
from gdserve.datasets.catalog import Datasets
from gdserve.datasets.source import known_source
from gdserve.errors import NotFound, StorageFull, Unavailable
from gdserve.memory import MemoryBudget, Reservation, reserve
from gdserve.models.documents import long_weights, weights_of
from gdserve.models.registry import Models, Scorer, Stored, resolve
from gdserve.schemas.models import Estimate, Summary
from gdserve.store import records
from gdserve.store.compression import compressed
from gdserve.store.database import Database
from gdserve.store.faults import as_problem
from gdserve.store.tables import dataset_members, datasets, models


class Summaries:
    def __init__(self, database: Database, stored: Datasets, registry: Models) -> None:
        self._database, self._datasets, self._models = database, stored, registry

    def get(self, model: str) -> Summary:
        if made := self._made(model):
            return made
        stored = self._models.stored(model)
        try:
            summary = self._compute(stored)
        except NotFound:
            if made := self._made(model):  # its dataset was deleted meanwhile
                return made
            raise
        self._keep(stored.model.id, compressed(summary.model_dump_json().encode()))
        return summary

    def _keep(self, model_id: str, summary: bytes) -> None:
        with self._database.write_even_if_full() as connection:
            connection.execute(models.update().where(models.c.id == model_id), {"summary": summary})

    def whole(self, summary: Summary) -> dict[str, Any]:
        """For a reply. Weights without standard errors are not stored twice."""
        if summary.weights:
            return dict(summary)
        fitted = self._models.scorer(summary.model_id).model
        blank = dict.fromkeys(Estimate.model_fields)
        return dict(summary) | {
            "weights": long_weights(fitted.encoder, fitted.table, lambda one: blank | {"estimate": one})
        }

    def make_outstanding(self, memory: MemoryBudget) -> None:
        """Those whose dataset has been deleted, and waits for nothing else."""
        deleted = sa.select(datasets.c.id).where(datasets.c.deleted == sa.true())
        is_joined = sa.exists().where(dataset_members.c.member_id == datasets.c.id)
        outstanding = models.c.dataset_id.in_(deleted.where(~is_joined)), models.c.summary.is_(None)
        with self._database.read() as connection:
            ids = connection.scalars(sa.select(models.c.id).where(*outstanding)).all()
        for model_id in ids:
            reservation = Reservation(memory)
            try:
                reservation.run(partial(self.get, model_id))
            except Exception as error:
                if isinstance(problem := as_problem(error), Unavailable | StorageFull):
                    raise
                if not problem:
                    telemetry.log_fault(f"model_id={model_id}", error)
                self._keep(model_id, b"")
            finally:
                reservation.release()

    def _made(self, model: str) -> Summary | None:
        with self._database.read() as connection:
            row = records.find(connection, sa.select(models.c.summary), models, resolve(connection, model))
        return Summary.model_validate_json(row.summary) if row.summary else None

    def _compute(self, stored: Stored) -> Summary:
        model, encoding, state = stored.model, stored.encoding, stored.state
        options, fitted = model.hyperparameters, LinearModel.of(encoding.encoder, state)
        data, encoder, table = (
            self._datasets.load(model.dataset_id, even_if_deleted=True).table,
            fitted.encoder,
            fitted.table,
        )
        side = min(table.size, limits.DECOMPOSED_WEIGHTS)
        reserve(rows=data.rows * (40 + 16 * len(table)), matrices=8 * (10 * side**2 + 30 * table.size))
        source = known_source(
            data, options.but(missing="impute") if state.trained_on is not None else options, encoding
        )
        rows = _training_rows(source, state, data.rows)
        groups = source.groups if source.groups is None or rows is None else source.groups[rows]
        with computing():
            split = Split(encoder, source.encode(encoder, rows), None)
            objective = Fitter(source).prepare(state.options.but(patience=None), split, state).training.solver.objective
            found = summarize(objective, state, table, groups)
        figures = (table, found.standard_errors, found.p_values, found.margins)
        named = encoder.weight_slots.tolist() if np.isfinite(found.standard_errors).any() else []
        *estimates, bias = map(
            _estimate, *(by_slot(figure[:, [*named, encoder.layout.bias]]) for figure in figures), strict=False
        )
        weights = dict(zip(encoder.weight_names, estimates, strict=True)) if named else {}
        return Summary(
            model_id=model.id,
            weights=weights,
            bias=bias,
            reason=found.reason,
            standard_errors=found.kind,
            **found.statistics,
        )


def _training_rows(source: Source, state: State, table_rows: int) -> Indices | None:
    """The models of 0.1.0 did not keep them, and held rows out without regard to copies."""
    if state.trained_on is not None:
        return source.rows_in(np.unpackbits(state.trained_on, count=table_rows).astype(bool))
    fraction, seed = state.options.validation_fraction, state.options.seed
    return Splitter(source.target.numbers, source.classes, seed).holdout(fraction)[0] if fraction else None


def _figures(estimate: float, error: float, p_value: float, margin: float) -> tuple[Any, Any, Any]:
    if not math.isfinite(error):
        return None, None, None
    return error, None if math.isnan(p_value) else p_value, [estimate - margin, estimate + margin]


def _estimate(estimate: Any, *others: Any) -> Estimate:
    if isinstance(estimate, list):
        by_class = zip(*map(_figures, estimate, *others, strict=False), strict=True)
        figures: Any = (list(values) if any(value is not None for value in values) else None for values in by_class)
    else:
        figures = _figures(estimate, *others)
    error, p_value, interval = figures
    return Estimate(estimate=estimate, standard_error=error, p_value=p_value, interval=interval)


def as_text(summary: Summary, scorer: Scorer) -> str:
    lines, classes = [["", "estimate", "std. error", "p-value", "2.5%", "97.5%"]], scorer.encoding.classes
    reserve(lines=1000 * scorer.model.table.size)
    bare = (
        (name, _estimate(one, *[np.full(np.shape(one), np.nan)] * 3))
        for name, one in weights_of(scorer.model.encoder, scorer.model.table).items()
    )
    for name, entry in chain([("(bias)", summary.bias)], summary.weights.items() or bare):
        label = name if name.isprintable() else repr(name)
        fields: list[Any] = [entry.estimate, entry.standard_error, entry.p_value, entry.interval]
        if isinstance(entry.estimate, list):
            for k, own in enumerate(classes or ()):
                lines.append(_line(f"{label} [{own!r}]", *(field and field[k] for field in fields)))
        else:
            lines.append(_line(label, *fields))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=False)]) for first, *rest in lines
    ]
    statistics = summary.model_dump(exclude={"model_id", "weights", "bias", "reason"}, exclude_none=True)
    notes = [
        f"{name.replace('_', ' ')}: {value if isinstance(value, str) else f'{value:.7g}'}"
        for name, value in statistics.items()
    ]
    return (
        "\n".join([*table, "", *notes, *([f"Standard errors are missing: {summary.reason}"] if summary.reason else [])])
        + "\n"
    )


def _line(label: str, estimate: float, error: float | None, p_value: float | None, interval: Any) -> list[str]:
    cells = zip((estimate, error, p_value, *(interval or (None, None))), (7, 6, 3, 6, 6), strict=True)
    return [label, *("-" if value is None else f"{value:.{digits}g}" for value, digits in cells)]
