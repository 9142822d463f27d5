"""Which rows are held out. Classes keep their shares."""

import numpy as np

from gdcore.kernels.types import Floats
from gdcore.matrix.layout import Indices


def _dealt(targets: Floats, classes: int, seed: int) -> Indices:
    """The rows at random, one class after another."""
    rows = np.random.RandomState(seed).permutation(len(targets))
    return rows[targets[rows].astype(np.int16).argsort(kind="stable")] if classes else rows


def _parted(rows: int, held: Indices) -> tuple[Indices, Indices]:
    is_held = np.zeros(rows, bool)
    is_held[held] = True
    return np.flatnonzero(~is_held), np.flatnonzero(is_held)


def holdout(targets: Floats, classes: int, fraction: float, seed: int) -> tuple[Indices, Indices]:
    """The rows to train on and the rows held out. Every class keeps a row to train on."""
    rows = _dealt(targets, classes, seed)
    sizes = np.bincount(targets.astype(np.intp)) if classes else np.array([len(targets)])
    groups = np.split(rows, sizes.cumsum()[:-1])
    return _parted(
        len(rows),
        np.concatenate([group[: min(round(fraction * len(group)), len(group) - 1)] for group in groups]),
    )


def assign_folds(targets: Floats, classes: int, count: int, seed: int, keys: Floats | None = None) -> Indices:
    """The fold of each row. Rows with the same key stay together, and where keys are given, they alone decide."""
    if keys is not None:
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        return np.asarray(assign_folds(targets[firsts], classes, count, seed)[groups])
    assigned = np.empty(len(targets), np.intp)
    assigned[_dealt(targets, classes, seed)] = np.arange(len(targets)) % count
    return assigned
