"""Cross-validated penalties. Both sides have five folds and the same candidates, and must choose about alike."""

from functools import partial

import numpy as np
from sklearn import linear_model

import gdcore
from bench import data, report
from bench.peer_solvers import objective

FOLDS = 5


def _race(work, wanted, family, X, y, options, peers):
    """The last fifth of the rows judges the models that the two sides choose."""
    (X, new_X), (y, new_y) = (np.split(part, [len(y) * 4 // 5]) for part in (X, y))
    fit = (ours := partial(gdcore.fit, X, y, family=family, folds=FOLDS, standardize=False, **options))()
    loss, estimators = objective(family, new_X, new_y, fit.weights, fit.bias), peers(fit, len(y))
    seconds, *theirs = report.in_turns(ours, *(partial(peer.fit, X, y) for peer in estimators.values()))
    for name, peer in estimators.items():
        assert loss < 1.01 * objective(family, new_X, new_y, peer.coef_.squeeze(), np.squeeze(peer.intercept_)), name
    report.compare(work, seconds, list(estimators)[np.argmin(theirs)], min(theirs), wanted)


def search():
    penalties = np.logspace(-6, 0, 10)

    def peers(_, rows):
        shared = {"Cs": 1 / (penalties[::-1] * rows), "cv": FOLDS, "scoring": "neg_log_loss", "max_iter": 2000}
        return {
            f"`LogisticRegressionCV`, {solver}": linear_model.LogisticRegressionCV(solver=solver, **shared)
            for solver in ("lbfgs", "newton-cholesky")
        }

    for rows, columns, kind in ((20_000, 20, "independent"), (100_000, 50, "correlated")):
        work = f"Search of 10 penalties in 5 folds, logistic, {rows // 1000}k × {columns}, {kind}"
        table = data.table(rows * 5 // 4, columns, kind=kind)
        _race(work, 5, "logistic", *table, {"search": {"l2": penalties.tolist()}}, peers)


def lasso_path():
    def peers(fit, _):
        penalties = [trial.options["l1"] for trial in fit.trials]
        return {
            "`LassoCV`" + ", in threads" * (jobs < 0): linear_model.LassoCV(alphas=penalties, cv=FOLDS, n_jobs=jobs)
            for jobs in (1, -1)
        }

    for rows, columns in ((8000, 600), (500, 4000)):
        table = data.chained(rows * 5 // 4, columns, 0.9)
        _race(f"`l1=auto`, {rows:,} × {columns:,}", 2, "linear", *table, {"l1": "auto"}, peers)


PARTS = [search, lasso_path]
