"""How far the columns of new rows are from those that a model was trained on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.tables.arrays import is_sparse
from gdcore.tables.table import Column
from gdcore.terms.category import Category
from gdcore.terms.encoder import Encoder

OWN_LEVELS, LEVEL_GROUPS = 15, 10  # the commonest levels have a bin each, and the others share a few
_DECILES = np.arange(1, 10) / 10
Variable = tuple[str, Category | None, Column]


@dataclass(frozen=True)
class Distribution:
    """Rows by bin. The last two bins are for unseen levels and empty cells."""

    edges: list[float]  # the upper ends of a number's bins, or the codes of a category's commonest levels
    counts: list[float]
    unseen_by_chance: float = 0.0  # the share of further rows from the same source that would have a new level


def _variables(encoder: Encoder, columns: Iterable[Column]) -> Iterator[Variable]:
    """A text counts by its length, and a row of a sparse matrix by its entries."""
    for column in columns:
        name, values, term = column.name, column.values, encoder.inputs[column.name]
        if isinstance(term, Category):
            yield name, term, column
        elif column.type == "category":
            yield name, None, Column(name, "number", np.array([*map(len, column.levels), np.nan])[values])
        elif is_sparse(values):
            yield name, None, Column(name, "number", np.diff(values.indptr).astype(float))
        elif values.ndim == 2:
            for own, line in zip(term.weight_names, values.T, strict=True):
                yield str(own), None, Column(name, "number", line)
        else:
            yield name, None, column


def _edges(category: Category | None, column: Column) -> list[float]:
    if category:
        counts = np.bincount(category.codes(column), minlength=len(category.levels))[: len(category.levels)]
        return list(np.argsort(-counts, kind="stable")[:OWN_LEVELS].tolist())
    if not len(values := np.sort(column.values)[: np.count_nonzero(~column.missing)]):
        return []
    edges = sorted(set(values[(_DECILES * (len(values) - 1)).astype(np.intp)].tolist()))
    # Where an end value is common, its bin would hide the values next to it.
    ends = {float(np.nextafter(end, -np.inf)) for end in values[[0, -1]].tolist() if end in edges}
    return sorted({*edges, *ends})


def _unseen_by_chance(category: Category | None, column: Column, rows: int) -> float:
    """Good and Turing's estimate, the share of levels that occur once. A sample has more of those than all rows do."""
    if not category:
        return 0.0
    counts = np.unique(column.values[~column.missing], return_counts=True)[1]
    return min(np.count_nonzero(counts == 1) / len(column.values), len(category.pooled or category.levels) / rows)


def _counts(category: Category | None, column: Column, edges: list[float]) -> Floats:
    if category:
        known, size = len(category.levels), len(edges) + LEVEL_GROUPS + 3
        of_codes = np.full(category.unseen_code + 1, size - 3)  # the pooled levels
        of_codes[:known], of_codes[-1] = len(edges) + np.arange(known) % LEVEL_GROUPS, size - 2
        of_codes[np.array(edges, np.intp)] = range(len(edges))
        bins = of_codes[category.codes(column)]
    else:
        bins, size = np.searchsorted(edges, column.values), len(edges) + 3
    bins[column.missing] = size - 1
    return np.bincount(bins, minlength=size).astype(float)


def distributions(
    encoder: Encoder, sample: Iterable[Column], rows: int, earlier: Sequence[Distribution] | None = None
) -> list[Distribution]:
    """From a sample of so many rows. A warm start adds them to the `earlier` ones, in the same bins."""
    found = []
    for place, (_, category, column) in enumerate(_variables(encoder, sample)):
        if earlier:
            before = earlier[place]
        else:
            before = Distribution(_edges(category, column), [0.0], float(_unseen_by_chance(category, column, rows)))
        counts = _counts(category, column, before.edges) * (rows / column.values.shape[0]) + before.counts
        found.append(replace(before, counts=counts.round(1).tolist()))
    return found


def drift(encoder: Encoder, trained: Sequence[Distribution], columns: Iterable[Column]) -> list[dict[str, Any]]:
    """The worst first."""
    found: list[dict[str, Any]] = []
    for (name, category, column), before in zip(_variables(encoder, columns), trained, strict=True):
        counts = _counts(category, column, before.edges)
        unseen, empty = (counts[-2:] / counts.sum()).tolist()
        shares = {"missing": empty, "training_missing": before.counts[-1] / sum(before.counts), "unseen": unseen}
        found.append({"name": name, "psi": _stability_index(*_beyond_chance(before, counts)), **shares})
    return sorted(found, key=lambda column: -column["psi"])


def _beyond_chance(trained: Distribution, now: Floats) -> tuple[Floats, Floats]:
    """Both counts, where the unseen levels that chance explains count as the rare ones of training."""
    before, rare = np.array(trained.counts), slice(len(trained.edges), -2)
    usual = min(now[-2], (trained.unseen_by_chance - before[-2] / before.sum()) * now.sum())
    if usual > 0 and before[rare].any():
        now[rare] += usual * before[rare] / before[rare].sum()
        now[-2] -= usual
    return before, now


def _stability_index(before: Floats, now: Floats) -> float:
    """An empty bin counts as half a row, or as the other side's share if that is less."""
    shares = np.array([before / before.sum(), now / now.sum()])
    least = np.minimum([[0.5 / before.sum()], [0.5 / now.sum()]], shares[::-1])
    one, other = np.where(shares > 0, shares, least)[:, shares.any(axis=0)]
    return float((other - one) @ np.log(other / one))
