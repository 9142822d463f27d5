"""`gdcore.fit`, on tables of each kind."""

import subprocess
import sys

import numpy as np
import pandas as pd

from bench import data, report
from bench.peer_solvers import race
from tests.tables import PUBLIC


def logistic():
    ratios = []
    for rows, columns, name in ((10**6, 10, "1M × 10"), (10**6, 50, "1M × 50"), (10**5, 500, "100k × 500")):
        for kind in ("independent", "correlated"):
            ratios.append(race(f"Fit, logistic, {name}, {kind}", 3, *data.table(rows, columns, kind=kind)))
    report.geometric_mean("Their geometric mean", ratios, 10)


def awkward():
    rng = np.random.default_rng(report.SEED)
    for kind in ("unequal scales", "rare class", "sorted"):
        rows, columns = int(rng.integers(200, 800)) * 1000, int(rng.integers(15, 80))
        race(f"Fit, logistic, {rows // 1000}k × {columns}, {kind}", 4, *data.table(rows, columns, kind=kind))


def layouts():
    X, y = data.table(300_000, 40)
    race("Fit, logistic, 300k × 40, float32", 4, X.astype(np.float32), y)
    race("Fit, logistic, 300k × 40, column-major", 4, np.asfortranarray(X), y)


def hinge():
    for kind, l2 in (("independent", 1e-3), ("correlated", 1e-4)):
        race(f"Fit, hinge, 40k × 30, {kind}, `l2={l2:g}`", 2, *data.table(40_000, 30, kind=kind), "hinge", l2=l2)


def many_classes():
    race("Fit, 1,000 classes, 20k × 20", 2, *data.table(20_000, 20, classes=1000), classes=1000, l2=1 / 20_000)


def others():
    shape, kind = (10**6, 50), "correlated"
    race("Fit, linear, 1M × 50", 3, *data.table(*shape, "linear", kind), "linear")
    race("Fit, 10 classes, 300k × 50", 3, *data.table(300_000, 50, kind=kind, classes=10), classes=10)
    race("Fit, poisson, 1M × 50", 3, *data.table(*shape, "poisson", kind), "poisson")
    race("Fit, elastic net, 1M × 50", 3, *data.table(*shape, "linear", kind), "linear", l1=0.1, l2=0.1)
    X, level, y = data.with_category(10**6, 10_000)
    race("Fit, logistic, 1M × 10 and 10,000 levels", 3, X, y, l2=1e-6, level=level)


def lasso():
    """The penalty is a share of the least that leaves no weight."""
    for rows, columns, correlation, share in (
        (500, 4000, 0.9, 0.02),
        (8000, 600, 0.9, 0.002),
        (8000, 600, 0.9999, 5e-4),
    ):
        X, y = data.chained(rows, columns, correlation)
        l1 = share * abs((y - y.mean()) @ X).max() / rows
        race(f"Fit, lasso, {rows:,} × {columns:,}, neighbours correlated by {correlation}", 2, X, y, "linear", l1=l1)


def sparse_matrix():
    X, y = data.sparse_table(10**6, 10**6, 30)
    for l2 in (1e-6, 1e-5):
        race(f"Fit, logistic, sparse 1M × 1M, 30 a row, `l2={l2:g}`", 2, X, y, l2=l2)
    script = "import gdcore, bench.data as d; gdcore.fit(*d.sparse_table(10**6, 10**6, 30), l2=1e-6, standardize=False)"
    with subprocess.Popen([sys.executable, "-c", script]) as child, report.PeakMemory(child.pid) as memory:
        assert child.wait() == 0
    met = report.goal("1.5 GB", memory.resident < 1.5e9)
    report.line("Its peak resident memory, with the matrix", report.megabytes(memory.resident), "", "", met)


def small():
    for family in ("logistic", "linear", "poisson"):
        race(f"Fit, {family}, 1,000 × 10", 2, *data.table(1000, 10, family, "correlated"), family)
    for name, target, family in (
        ("default.csv", "default", "logistic"),
        ("california_housing.csv", "median_house_value", "linear"),
    ):
        if PUBLIC.exists():
            frame = pd.get_dummies(pd.read_csv(PUBLIC / name).dropna(), drop_first=True).astype(float)
            y = frame.pop(next(column for column in frame if column.startswith(target))).to_numpy()
            X = np.ascontiguousarray(frame.drop(columns="rownames", errors="ignore"))
            race(f"Fit, {family}, `{name}`", 2, X, y, family)


PARTS = [logistic, awkward, layouts, others, hinge, many_classes, lasso, sparse_matrix, small]
