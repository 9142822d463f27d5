"""A race of `gdcore.fit` against the fastest peer that comes near the optimal loss, at its loosest such tolerance."""

import math
from functools import partial

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special
from sklearn import linear_model, svm

import gdcore
from bench import report

TOLERANCES = [10.0**-digits for digits in range(2, 11)]
HOPELESS = 1.5  # times the best peer so far: a tighter tolerance would only take longer
LONG = {"max_iter": 2000}


def objective(family, X, y, weights, bias, l1=0.0, l2=0.0):
    z = X @ (weights := np.asarray(weights, float)) + bias
    if z.ndim > 1:
        losses = special.logsumexp(z, axis=1) - z[np.arange(len(y)), y.astype(int)]
    elif family == "poisson":
        losses = np.exp(z) - y + special.xlogy(y, y) - y * z
    elif family == "hinge":
        losses = np.maximum(0, 1 - (2 * y - 1) * z)
    else:
        losses = (z - y) ** 2 / 2 if family == "linear" else np.logaddexp(0, (1 - 2 * y) * z)
    return losses.mean() + l1 * abs(weights).sum() + l2 / 2 * (weights**2).sum()


def peers(family, X, classes, l1, l2):
    """Each makes an estimator from a tolerance."""
    import skglm
    from glum import GeneralizedLinearRegressor, _solvers

    # glum 3.4 still passes an argument that SciPy 1.18 has dropped.
    _solvers.fmin_l_bfgs_b = lambda *given, iprint, **options: optimize.fmin_l_bfgs_b(*given, **options)  # noqa: ARG005

    found, alpha, C = {}, l1 + l2, 1 / (X.shape[0] * l2) if l2 else np.inf
    if family == "hinge":  # it penalises the bias, but hardly so with a long column for that
        return {
            f"liblinear, bias column of {size}": lambda tol, size=size: svm.LinearSVC(
                C=C, loss="hinge", tol=tol * 10, intercept_scaling=size, max_iter=10**5
            )
            for size in (1, 3)
        }
    if family == "logistic":
        for solver in ("newton-cholesky", "lbfgs", "newton-cg") if classes < 100 else ("newton-cg", "lbfgs"):
            found[solver] = lambda tol, solver=solver: linear_model.LogisticRegression(
                alpha=1 / C, solver=solver, tol=tol, **LONG
            )
        is_suited = classes == 2 and (sparse.issparse(X) or X.size < 1e6)  # else it takes many times as long
        for dual in (False, True)[: is_suited + (X.shape[1] >= X.shape[0])]:
            found["liblinear, dual" if dual else "liblinear"] = lambda tol, dual=dual: linear_model.LogisticRegression(
                alpha=max(1 / C, 1e-9), solver="liblinear", dual=dual, tol=tol * (10 if dual else 1), **LONG
            )
    elif family == "poisson":
        for solver in ("newton-cholesky", "lbfgs"):
            found[solver] = lambda tol, solver=solver: linear_model.PoissonRegressor(
                alpha=0, solver=solver, tol=tol, **LONG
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
            family=name, alpha=alpha, l1_ratio=l1 / (alpha or 1), solver=solver, gradient_tol=tol, **LONG
        )
    return found


def fastest(solvers, fit, excess, within, promised):
    """Its name, and a call of it. `excess` gives by what share an estimator's loss is above gdcore's."""
    least, best = math.inf, None
    for name, make in solvers.items():
        if name == "skglm":
            fit(name, make, 0.1)  # compiles
        for tolerance in TOLERANCES:
            seconds, peer = report.median(call := partial(fit, name, make, tolerance), 1)
            if seconds > HOPELESS * least + 0.05:
                break
            above = excess(peer)
            assert above > -promised, f"{name} found a lower loss"
            if above <= within:
                seconds = report.best(call, 0.3)[0] if seconds < 0.3 else seconds
                least, best = (seconds, (name, call)) if seconds < least else (least, best)
                break
    return best


def race(work, wanted, X, y, family="logistic", classes=2, l1=0.0, l2=0.0, level=None):
    ours, matrix, frame, options = X, X, X, {"l1": l1, "l2": l2, "standardize": False}
    if level is not None:
        one_hot = sparse.csr_matrix((np.ones(len(y)), (np.arange(len(y)), level)))
        ours, matrix, options["categorical"] = np.c_[X, level], sparse.hstack([X, one_hot], format="csr"), [X.shape[1]]
        frame = pd.DataFrame(X).add_prefix("x").assign(level=pd.Categorical(level))
    fit = (fit_ours := partial(gdcore.fit, ours, y, family=family, **options))()
    optimum, solvers = (
        objective(family, matrix, y, fit.weights, fit.bias, l1, l2),
        peers(family, matrix, classes, l1, l2),
    )
    if sparse.issparse(matrix):  # these factor a dense matrix of all columns, for minutes
        solvers = {name: make for name, make in solvers.items() if name not in ("newton-cholesky", "glum, irls-ls")}

    def excess(peer):
        return objective(family, matrix, y, peer.coef_.T.squeeze(), np.squeeze(peer.intercept_), l1, l2) / optimum - 1

    def train(name, make, tolerance):
        return make(tolerance).fit(frame if name.startswith("glum") else matrix, y)

    name, again = fastest(solvers, train, excess, *((1e-4, 1e-4) if family == "hinge" else (1e-6, 1e-8)))
    seconds, theirs = report.in_turns(fit_ours, again)
    return report.compare(work, seconds, name, theirs, wanted)
