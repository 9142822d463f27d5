"""Which rows of a table a model has been trained on, itself or in the models that it went on from."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gdcore.tables.table import Column, Table
from gdcore.terms.copies import fingerprints
from gdserve.datasets.catalog import Datasets
from gdserve.datasets.conforming import conform
from gdserve.errors import Conflict, NotFound
from gdserve.models.registry import Models, Stored

MOST_WARM_STARTS = 200  # that are followed back
FEW_REPEATS, MANY_REPEATS = 0.1, 0.5  # the share of training rows that have an equal


class Overlap(NamedTuple):
    seen: Any  # a mask
    is_likely_more: bool  # rows repeat too often to be told apart, yet more of them match than chance explains
    is_untraced: bool  # some training rows are gone


def overlap(model: Stored, table: Table, models: Models, datasets: Datasets) -> Overlap:
    seen, is_likely_more = np.zeros(table.rows, bool), False
    try:
        for one in _lineage(model, models):
            if one is None:
                return Overlap(seen, is_likely_more, True)
            matches, chance = _matches(one, datasets.load(one.model.dataset_id, even_if_deleted=True).table, table)
            if chance < MANY_REPEATS:
                seen |= matches
            else:
                is_likely_more |= bool(matches.mean() > chance + 1.5 / np.sqrt(table.rows))  # three standard errors
    except NotFound, Conflict, FileNotFoundError:
        return Overlap(seen, is_likely_more, True)
    return Overlap(seen, is_likely_more, False)


def _lineage(model: Stored, models: Models) -> Iterator[Stored | None]:
    """Ends with None where it is too long."""
    for _ in range(MOST_WARM_STARTS):
        yield model
        if not (parent := model.model.hyperparameters.warm_start):
            return
        model = models.stored(parent)
    yield None


def _matches(model: Stored, trained: Table, table: Table) -> tuple[Any, float]:
    """The rows that equal a training row, and the share that would by chance.

    The model's own columns come first, since another, such as an export date, can differ between copies of a row.
    """
    mask = model.state.trained_on
    rows = slice(None) if mask is None else np.unpackbits(mask, count=trained.rows).astype(bool)
    own = [conform(one, model.encoding.expected_with_target).columns for one in (trained, table)]
    kinds = [{(column.name, column.type): column for column in one.columns} for one in (trained, table)]
    shared = [key for key, column in kinds[0].items() if key in kinds[1] and column.values.ndim == 1]
    for others in ([], shared):
        before, now = (_keys([*first, *map(rest.__getitem__, others)]) for first, rest in zip(own, kinds, strict=True))
        distinct, counts = np.unique(before[rows], return_counts=True)
        if (chance := float(counts[counts > 1].sum() / counts.sum())) < FEW_REPEATS:
            break
    return np.isin(now, distinct), chance


def _keys(columns: Sequence[Column]) -> Any:
    """The same for equal rows, in any table."""
    return fingerprints(
        [np.array([*map(hash, one.levels), 0])[one.values] if one.type == "category" else one.values for one in columns]
    )
