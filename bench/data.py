"""Tables to time on."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from bench.report import SEED
from tests.tables import columns_csv, draw_target


def table(rows, columns, family="logistic", kind="independent", classes=2):
    """`kind` is independent, correlated, unequal scales, rare class, or sorted."""
    rng = np.random.default_rng([SEED, rows, columns])
    X = rng.standard_normal((rows, columns))
    if kind != "independent":
        X = X @ np.linalg.cholesky(0.8 ** abs(np.subtract.outer(range(columns), range(columns)))).T
    scores = X @ rng.standard_normal((columns, classes))
    scores *= 2 / scores.std(axis=0)
    if classes > 2:
        return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1).astype(float)
    y = draw_target(rng, family, scores[:, 0] - 6.5 * (kind == "rare class"))
    if kind == "unequal scales":
        X = X * 10 ** rng.uniform(-2, 3, columns) + rng.normal(0, 10, columns)
    return (X[y.argsort()], np.sort(y)) if kind == "sorted" else (X, y)


def with_category(rows, levels):
    rng = np.random.default_rng([SEED, levels])
    X, level = rng.standard_normal((rows, 10)), rng.integers(0, levels, rows)
    scores = X @ rng.standard_normal(10) / 3 + rng.normal(0, 0.5, levels)[level]
    return X, level, draw_target(rng, "logistic", scores)


def csv(X, y, **more):
    return columns_csv({f"x{number}": values.round(5) for number, values in enumerate(X.T)} | more | {"y": y})


def sparse_table(rows, columns, entries, skewed=False):
    """With `skewed`, columns are as unevenly common as words are."""
    rng = np.random.default_rng([SEED, rows, columns])
    slots = np.empty((rows, entries), np.int32)
    for piece in np.array_split(slots, 100):  # in pieces, so that making it does not set the peak of memory
        uniform = rng.random(piece.shape)
        piece[:] = columns**uniform - 1 if skewed else columns * uniform
    starts = np.arange(0, slots.size + 1, entries, dtype=np.int32)
    X = sparse.csr_array((rng.random(slots.size), slots.ravel(), starts), (rows, columns))
    X.sum_duplicates()
    scores = X @ rng.standard_normal(columns)
    return X, draw_target(rng, "logistic", (scores - scores.mean()) * (2 / scores.std()))


def chained(rows, columns, correlation):
    """Each column has that correlation with the next, and thirty of them count."""
    rng = np.random.default_rng(SEED)
    X = rng.normal(size=(columns, rows))
    for before, column in pairwise(X):
        column[:] = correlation * before + (1 - correlation**2) ** 0.5 * column
    return X.T.copy(), rng.normal(size=30) @ X[rng.choice(columns, 30, replace=False)] + rng.normal(size=rows)
