"""`gdcore.fit` against the fastest peer to come within 1e-6 of the optimal loss, at its loosest such tolerance."""

import math
import subprocess
import sys
import time
import warnings

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn import linear_model

import gdcore
from bench import data, report
from tests.tables import PUBLIC

TOLERANCES = [10.0**-digits for digits in range(1, 11)]
HOPELESS = 3  # times the best peer so far: a tighter tolerance would only take longer


def objective(family, X, y, weights, bias, l1=0.0, l2=0.0):
    z = X @ weights + bias
    if z.ndim > 1:
        losses = -special.log_softmax(z, axis=1)[np.arange(len(y)), y.astype(int)]
    elif family == "poisson":
        losses = np.exp(z) - y + special.xlogy(y, y) - y * z
    else:
        losses = (z - y) ** 2 / 2 if family == "linear" else np.logaddexp(0, (1 - 2 * y) * z)
    return losses.mean() + l1 * abs(weights).sum() + l2 / 2 * (weights**2).sum()


def peers(family, rows, classes, l1, l2):
    """Each makes an estimator from a tolerance."""
    import skglm
    from glum import GeneralizedLinearRegressor

    found, alpha, long = {}, l1 + l2, {"max_iter": 2000}
    if family == "logistic":
        for solver in ("newton-cholesky", "lbfgs", "newton-cg"):
            found[solver] = lambda tol, solver=solver: linear_model.LogisticRegression(
                C=1 / (rows * l2) if l2 else np.inf, solver=solver, tol=tol, **long
            )
    elif family == "poisson":
        for solver in ("newton-cholesky", "lbfgs"):
            found[solver] = lambda tol, solver=solver: linear_model.PoissonRegressor(
                alpha=0, solver=solver, tol=tol, **long
            )
    elif l1:
        for name, gram in (("ElasticNet with a Gram matrix", True), ("ElasticNet", False)):
            found[name] = lambda tol, gram=gram: linear_model.ElasticNet(
                alpha, l1_ratio=l1 / alpha, precompute=gram, tol=tol, max_iter=20_000
            )
        found["skglm"] = lambda tol: skglm.ElasticNet(alpha, l1_ratio=l1 / alpha, tol=tol)
    else:
        for solver in ("cholesky", "lsqr", "sparse_cg"):
            found[f"Ridge, {solver}"] = lambda tol, solver=solver: linear_model.Ridge(0.0, solver=solver, tol=tol)
        found["LinearRegression"] = lambda _: linear_model.LinearRegression()
    name = {"logistic": "binomial", "linear": "normal"}.get(family, family)
    for solver in ["irls-cd"] if l1 else ["irls-ls", "lbfgs"] * (classes == 2):
        found[f"glum, {solver}"] = lambda tol, solver=solver: GeneralizedLinearRegressor(
            family=name, alpha=alpha, l1_ratio=l1 / (alpha or 1), solver=solver, gradient_tol=tol, **long
        )
    return found


def fastest_peer(solvers, family, X, y, optimum, l1, l2):
    fastest = "none got there", math.inf
    for name, make in solvers.items():
        if name == "skglm":
            make(0.1).fit(X, y)  # compiles
        for tolerance in TOLERANCES:
            started = time.perf_counter()
            peer = make(tolerance).fit(X, y)
            if time.perf_counter() - started > HOPELESS * fastest[1] + 0.05:
                break
            reached = objective(family, X, y, peer.coef_.T.squeeze(), np.squeeze(peer.intercept_), l1, l2)
            assert reached > optimum * (1 - 1e-8), f"{name} found a lower loss"
            if reached <= optimum * (1 + 1e-6):
                seconds, _ = report.best(lambda: make(tolerance).fit(X, y), 0.5, 2)  # noqa: B023
                fastest = min(fastest, (name, seconds), key=lambda entry: entry[1])
                break
    return fastest


def race(work, wanted, X, y, family="logistic", classes=2, l1=0.0, l2=0.0, level=None):
    ours, theirs, options, skipped = X, X, {"l1": l1, "l2": l2, "standardize": False}, ()
    if level is not None:
        one_hot = sparse.csr_matrix((np.ones(len(y)), (np.arange(len(y)), level)))
        ours, theirs, options["categorical"] = np.c_[X, level], sparse.hstack([X, one_hot], format="csr"), [X.shape[1]]
        skipped = ("newton-cholesky", "glum, irls-ls")  # each factors a dense matrix of all levels, for minutes
    seconds, fit = report.best(lambda: gdcore.fit(ours, y, family=family, **options))
    optimum = objective(family, theirs, y, fit.weights, fit.bias, l1, l2)
    solvers = {name: make for name, make in peers(family, len(y), classes, l1, l2).items() if name not in skipped}
    return report.compare(work, seconds, *fastest_peer(solvers, family, theirs, y, optimum, l1, l2), wanted)


def logistic():
    ratios = []
    for rows, columns, name in ((10**6, 10, "1M × 10"), (10**6, 50, "1M × 50"), (10**5, 500, "100k × 500")):
        for kind in ("independent", "correlated"):
            ratios.append(race(f"Fit, logistic, {name}, {kind}", 4, *data.table(rows, columns, kind=kind)))
    report.geometric_mean("Their geometric mean", ratios, 10)


def awkward():
    rng = np.random.default_rng(report.SEED)
    for kind in ("unequal scales", "rare class", "sorted"):
        rows, columns = int(rng.integers(200, 800)) * 1000, int(rng.integers(15, 80))
        race(f"Fit, logistic, {rows // 1000}k × {columns}, {kind}", 4, *data.table(rows, columns, kind=kind))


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
        seconds, fit = report.best(lambda: gdcore.fit(X, y, l2=l2, standardize=False))  # noqa: B023
        optimum = objective("logistic", X, y, fit.weights, fit.bias, l2=l2)
        solvers = {
            f"liblinear, {'dual' if dual else 'primal'}": lambda tol, dual=dual, l2=l2: linear_model.LogisticRegression(
                C=1 / (len(y) * l2), solver="liblinear", dual=dual, tol=tol * (10 if dual else 1), max_iter=2000
            )
            for dual in (False, True)
        }
        peer = fastest_peer(solvers, "logistic", X, y, optimum, 0.0, l2)
        report.compare(f"Fit, logistic, sparse 1M × 1M, 30 a row, `l2={l2:g}`", seconds, *peer, 2)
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


PARTS = [logistic, awkward, others, lasso, sparse_matrix, small]
warnings.simplefilter("ignore")  # the peers warn at each tolerance that is too loose
