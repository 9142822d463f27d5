"""Where a large fit saves work, it still ends where a plain solver does."""

import numpy as np
import pytest
from scipy import special
from sklearn import linear_model, metrics, svm

import gdcore
from gdcore.selection.splits import Splitter
from gdcore.solvers import stopping
from tests.tables import draw_target, problem


def wide(correlation, rows=14_000, columns=220):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, columns)) + correlation * rng.normal(size=(rows, 1))
    return X, draw_target(rng, "logistic", X @ rng.normal(size=columns) / 12)


def least_log_loss(X, y):
    peer = linear_model.LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-10).fit(X, y)
    return metrics.log_loss(y, peer.predict_proba(X))


@pytest.mark.parametrize(("correlation", "twin"), [(0, None), (0.03, None), (1, None), (0, 1e-2), (1, 1e-4)])
def test_many_columns_end_at_the_optimum_however_they_are_correlated(correlation, twin):
    X, y = wide(correlation)
    if twin:
        X[:, 7] = X[:, 100] + twin * X[:, 7]
    assert gdcore.fit(X, y, l2=0).metrics["loss"] == pytest.approx(least_log_loss(X, y), rel=1e-8)


@pytest.mark.parametrize("correlation", [0, 1])
def test_a_copy_among_many_columns_is_named(correlation):
    X, y = wide(correlation)
    X[:, 7] = X[:, 100] - X[:, 3]
    assert "collinear" in [notice.code for notice in gdcore.fit(X, y).notices]


def test_a_separating_column_among_many_uncorrelated_ones_is_named():
    X, y = wide(0)
    X[:, 7] = (X[:, 7] > 1.8) & (y == 1)
    assert [notice.column for notice in gdcore.fit(X, y).notices if notice.code == "separable"] == ["c8"]


@pytest.mark.parametrize("options", [{}, {"l1": 0.01}, {"method": "stochastic", "epochs": 2}, {"categorical": [1]}])
@pytest.mark.parametrize("laid_out", [lambda X: X.astype(np.float32), np.asfortranarray], ids=["float32", "by column"])
def test_an_array_in_another_form_gives_the_model_of_its_numbers(laid_out, options):
    X, y = problem("logistic", 70_000)
    X[:, 1] = X[:, 1].round()
    given = laid_out(X)
    fit, plain = (gdcore.fit(one, y, **options) for one in (given, np.array(given, float, order="C")))
    assert fit.weights == pytest.approx(plain.weights, rel=1e-9)
    assert fit.explain(given[:5])[1] == pytest.approx(plain.explain(given[:5].astype(float))[1], rel=1e-9)
    assert fit.notices == plain.notices
    assert fit.drift(given[:500]) == plain.drift(given[:500].astype(float))


@pytest.mark.parametrize("classes", [12, 60])
def test_many_classes_end_at_the_optimum(classes):
    X, y = problem("logistic", 3000, 3, classes=classes)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    peer = linear_model.LogisticRegression(alpha=30, solver="newton-cg", tol=1e-10).fit(X, y)
    assert gdcore.fit(X, y, family="logistic", l2=0.01).probabilities(X) == pytest.approx(
        peer.predict_proba(X), abs=1e-6
    )


def test_kinked_losses_on_many_rows_end_near_the_optimum(monkeypatch):
    monkeypatch.setattr(stopping, "SMALL_CELLS", 0)  # the peers would take too long over a million cells
    X, y = problem("hinge", 5000)
    X, signs = (X - X.mean(axis=0)) / X.std(axis=0), 2 * y - 1
    fit, peer = gdcore.fit(X, y, family="hinge", l2=0.01), svm.SVC(C=1 / 50, kernel="linear", tol=1e-6).fit(X, y)
    ours, theirs = (
        np.maximum(0, 1 - signs * (X @ w + b)).mean() + 0.005 * w @ w
        for w, b in ((fit.weights, fit.bias), (peer.coef_[0], peer.intercept_[0]))
    )
    assert ours == pytest.approx(theirs, rel=1e-5)
    X, y = problem("quantile", 3000)
    errors = y - linear_model.QuantileRegressor(quantile=0.8, alpha=0).fit(X, y).predict(X)
    least = np.maximum(0.8 * errors, -0.2 * errors).mean()
    assert gdcore.fit(X, y, family="quantile", quantile=0.8).metrics["loss"] == pytest.approx(least, rel=2e-5)


@pytest.mark.parametrize("rows", [600, 16_000])
def test_each_trial_of_a_search_of_penalties_is_that_of_a_fit_from_scratch(rows):
    X, y = problem("logistic", rows)
    penalties, folds = [1e-4, 1, 0, 0.03, 1e-3, 10, 0.1], Splitter(y, 2, 0).folds(5)

    def held_out_loss(l2, kept, held):
        peer = linear_model.LogisticRegression(alpha=l2 * len(kept), solver="newton-cholesky")
        scores = peer.set_params(tol=1e-10).fit(X[kept], y[kept]).decision_function(X[held])
        return metrics.log_loss(y[held], special.expit(scores))

    expected = [np.mean([held_out_loss(l2, *fold) for fold in folds]) for l2 in penalties]
    fit = gdcore.fit(X, y, search={"l2": penalties}, standardize=False)
    assert [trial.mean("loss") for trial in fit.trials] == pytest.approx(expected, rel=3e-5)
    assert (fit.held_out["method"], fit.held_out["rows"]) == ("folds", rows)
    assert fit.held_out["metrics"]["loss"] == pytest.approx(min(expected), rel=3e-5)


def test_each_step_of_a_lassos_path_is_that_of_a_fit_from_scratch():
    X, y = problem("linear", 400, 30)
    X, folds = (X - X.mean(axis=0)) / X.std(axis=0), Splitter(y, 0, 0).folds(5)
    for trial in gdcore.fit(X, y, l1="auto", standardize=False).trials[::4]:
        peer = linear_model.Lasso(trial.options["l1"], tol=1e-12, max_iter=10**5)
        losses = [np.mean((peer.fit(X[kept], y[kept]).predict(X[held]) - y[held]) ** 2) / 2 for kept, held in folds]
        assert trial.mean("loss") == pytest.approx(np.mean(losses), rel=1e-4)


def test_a_lassos_path_goes_on_to_a_difference_of_two_close_columns():
    rng = np.random.default_rng(1)
    X, difference = rng.normal(size=(500, 30)), rng.normal(size=500)
    X[:, 1] = X[:, 0] + 0.02 * difference
    assert gdcore.fit(X, difference + 0.3 * rng.normal(size=500), l1="auto").held_out["metrics"]["r2"] > 0.85


def test_the_loss_of_least_squares_keeps_its_digits_after_a_far_start():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 200))
    y, X[:, 0] = 1e7 + X[:, 1] + rng.normal(size=6000), 1
    least = np.linalg.lstsq(X, y)[1][0] / 12_000
    assert gdcore.fit(X, y, fit_bias=False, l2=0).metrics["loss"] == pytest.approx(least, rel=1e-7)


@pytest.mark.parametrize("family", ["negative_binomial", "huber", "poisson"])
def test_a_losing_trial_does_not_change_the_held_out_figures(family):
    X, y = problem(family, 200, 10)
    few, many = (
        gdcore.fit(X, y, family=family, search={"l2": [0.001, 0.01, 0.1, 1, 10, *more]}).held_out
        for more in ([], [100])
    )
    assert many["metrics"] == pytest.approx(few["metrics"], rel=1e-3)


def test_a_lasso_on_few_rows_is_judged_by_folds():
    assert gdcore.fit(*problem("linear", 400, 30), l1=0.1).held_out["method"] == "folds"
