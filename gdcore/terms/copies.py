"""Rows that are copies of each other. One that is held out must take its copies along, or it would be seen."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Indices
from gdcore.tables.arrays import is_sparse
from gdcore.tables.table import Column
from gdcore.tables.words import holds_text

_ODD = np.uint64(0x9E3779B97F4A7C15)
SAMPLE_ROWS = 5_000


def numbered(keys: Any) -> tuple[Indices, Indices]:
    """The group of each row, numbered as they first appear, and the first row of each group."""
    order = keys.argsort()  # as `np.unique` would, in half its memory
    starts = np.append(0, np.flatnonzero(np.diff(keys[order])) + 1)
    firsts, groups = np.minimum.reduceat(order, starts), np.empty(len(keys), np.intp)
    groups[order] = firsts.argsort().argsort().astype(np.int32).repeat(np.diff(starts, append=len(keys)))
    return groups, np.sort(firsts)


def fingerprints(columns: Sequence[Any]) -> Any:
    keys = np.zeros(columns[0].shape[0], np.uint64)
    for values in columns:
        if values.ndim == 2:  # einsum sums every row in the same order, as a sparse product does
            factors = np.random.RandomState(0).normal(size=values.shape[1])
            values = values @ factors if is_sparse(values) else np.einsum("ij,j->i", values, factors)
        keys ^= values.view(np.uint64) if values.dtype == np.float64 else values.astype(np.uint64)
        keys *= _ODD
        keys ^= keys >> np.uint64(32)
    return keys


def copies_among(table: Iterable[Column], targets: Floats) -> tuple[Indices | None, bool]:
    """The group of each row, or None without copies; and whether rows have continuous values, unlike counted cells.

    Rows of few possible values coincide by chance, and are no copies. Texts vary as freely as measurements do.
    """
    columns = [column.values.astype(float) if holds_text(column) else column.values for column in table]
    keys = fingerprints([*columns, np.ascontiguousarray(targets)])
    groups, firsts = (None, np.arange(len(keys))) if np.diff(np.sort(keys)).all() else numbered(keys)
    is_continuous = _is_continuous([*columns, targets], firsts)
    if groups is None or not is_continuous:
        return None, is_continuous
    # The rows that coincide may have few values although the others have many, as where an amount is mostly 0.
    return groups if _is_continuous([*columns, targets], firsts[np.bincount(groups) > 1]) else None, True


def _is_continuous(columns: Sequence[Any], different: Indices) -> bool:
    sample, possible = different[:: len(different) // SAMPLE_ROWS + 1], 1
    for line in (line for values in columns if values.dtype.kind == "f" for line in _lines(values[sample])):
        possible *= (count := len(np.unique(line)))
        if possible >= 10 * len(different) or count >= max(10, 0.9 * len(sample)):
            return True
    return False


def _lines(values: Any) -> Iterable[Floats]:
    """Its columns; of a sparse matrix, those that hold anything."""
    if not is_sparse(values):
        return list(np.atleast_2d(values.T))
    by_column = values.tocsc()
    return (by_column[:, [column]].toarray() for column in np.flatnonzero(np.diff(by_column.indptr)))
