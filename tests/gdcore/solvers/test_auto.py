"""The method `auto` against peers."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, sparse, special
from sklearn import linear_model, svm

import gdcore
from tests.tables import problem
from tests.textbook import LOSSES

GLM = {
    "linear": sm.families.Gaussian(),
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


def objective(family, X, y, weights, bias, row_weights=None, l1=0.0, l2=0.0):
    scores = X @ weights + bias
    if scores.ndim > 1:
        losses = -special.log_softmax(scores, axis=1)[np.arange(len(y)), y]
    else:
        losses = list(map(LOSSES[family], scores, y, strict=True))
    return np.average(losses, weights=row_weights) + l1 * abs(weights).sum() + l2 / 2 * (weights**2).sum()


def standard(X, row_weights=None):
    centred = X - np.average(X, axis=0, weights=row_weights)
    return centred / np.sqrt(np.average(centred**2, axis=0, weights=row_weights))


def codes(fit):
    return [notice.code for notice in fit.notices]


@pytest.mark.parametrize("family", GLM)
@pytest.mark.parametrize("weighted", [False, True])
def test_small_tables_reach_statsmodels_weights_and_statistics(family, weighted):
    X, y = problem(family)
    row_weights = np.random.default_rng(1).integers(1, 4, len(y)) if weighted else None
    peer = sm.GLM(y, sm.add_constant(X, prepend=False), GLM[family], freq_weights=row_weights).fit(
        tol=1e-13, use_t=family in ("linear", "gamma")
    )
    fit = gdcore.fit(X, y, family=family, row_weights=row_weights, weight_kind="frequency", standard_errors="classical")
    assert (fit.stop_reason, fit.notices) == ("converged", [])
    assert [*fit.weights, fit.bias] == pytest.approx(peer.params, rel=1e-7)
    summary = fit.summary()
    assert summary.standard_errors[0] == pytest.approx(peer.bse, rel=1e-5)
    assert summary.p_values[0] == pytest.approx(peer.pvalues, rel=1e-3)
    assert summary.margins[0] == pytest.approx(np.diff(peer.conf_int())[:, 0] / 2, rel=1e-5)
    assert summary.statistics["deviance"] == pytest.approx(peer.deviance)
    assert summary.statistics["null_deviance"] == pytest.approx(peer.null_deviance)
    # R counts an estimated dispersion as a parameter, and takes deviance / n for it.
    dispersed = family in ("linear", "gamma")
    scale = peer.deviance / (len(y) if row_weights is None else row_weights.sum()) if dispersed else 1.0
    likelihood = GLM[family].loglike(
        y, peer.fittedvalues, freq_weights=1.0 if row_weights is None else row_weights, scale=scale
    )
    assert summary.statistics["aic"] == pytest.approx(-2 * likelihood + 2 * (5 + dispersed))


def test_several_classes_match_statsmodels():
    X, y = problem("logistic", classes=4)
    peer, fit = sm.MNLogit(y, sm.add_constant(X, prepend=False)).fit(disp=0), gdcore.fit(X, y, family="logistic")
    assert np.vstack([fit.weights, fit.bias]) == pytest.approx(np.c_[np.zeros(5), peer.params], rel=1e-7)
    assert pytest.approx(peer.bse, rel=1e-6) == fit.summary().standard_errors[1:].T
    assert fit.summary().statistics["aic"] == pytest.approx(peer.aic)


def peer_with_penalty(family, X, y, row_weights, l1, l2):
    total = row_weights.sum()
    if family == "linear":
        peer = linear_model.ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-12, max_iter=10**5)
    elif family == "logistic":
        peer = linear_model.LogisticRegression(
            alpha=total * (l1 + l2), l1_ratio=l1 / (l1 + l2), solver="saga", tol=1e-10, max_iter=10**5
        )
    else:
        # |w| is the sum of two parts that are not negative, which makes the problem smooth.
        def split(parts):
            return objective(family, X, y, parts[:4] - parts[4:8], parts[8], row_weights, 0, l2) + l1 * parts[:8].sum()

        start = [0] * 8 + [np.log(y.mean()) if family in GLM else y.mean()]
        parts = optimize.minimize(split, start, bounds=[(0, None)] * 8 + [(None, None)], tol=1e-13).x
        return parts[:4] - parts[4:8], parts[8]
    peer.fit(X, y, sample_weight=row_weights)
    return peer.coef_.T.squeeze(), np.squeeze(peer.intercept_)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("l1", "l2"), [(0, 0.05), (0.03, 0), (0.02, 0.02)])
@pytest.mark.parametrize(("family", "classes"), [*((name, 2) for name in (*GLM, "huber", "sigmoid")), ("logistic", 3)])
def test_penalties_and_row_weights_reach_the_peers_objective(family, classes, l1, l2):
    X, y = problem(family, rows=200, classes=classes)
    row_weights = np.random.default_rng(2).uniform(0.2, 3, len(y))
    X = standard(X, row_weights)
    fit = gdcore.fit(
        X, y, family=family, l1=l1, l2=l2, row_weights=row_weights, huber_delta=1.5 if family == "huber" else None
    )
    weights, bias = peer_with_penalty(family, X, y, row_weights, l1, l2)
    ours = objective(family, X, y, fit.weights, fit.bias, row_weights, l1, l2)
    assert ours == pytest.approx(objective(family, X, y, weights, bias, row_weights, l1, l2), rel=1e-6)
    assert ((fit.weights == 0) == (abs(weights) < 1e-7)).all()


def test_without_standardize_the_penalty_is_on_the_columns_own_units():
    X, y = problem("linear")
    peer = linear_model.Ridge(alpha=0.5 * len(y)).fit(X, y)
    for method in ("auto", "exact"):
        assert gdcore.fit(X, y, l2=0.5, standardize=False, method=method).weights == pytest.approx(peer.coef_, rel=1e-9)


def test_lasso_on_more_columns_than_rows_matches_scikit_learn():
    X, y = problem("linear", rows=60, columns=400)
    peer, fit = (
        linear_model.Lasso(0.3, tol=1e-12, max_iter=10**5).fit(standard(X), y),
        gdcore.fit(standard(X), y, l1=0.3),
    )
    assert fit.weights == pytest.approx(peer.coef_, abs=1e-5)
    assert np.count_nonzero(fit.weights) == np.count_nonzero(peer.coef_)


@pytest.mark.parametrize("penalty", [0, 0.01])
def test_kinked_losses_come_close_to_the_peers(penalty):
    X, y = problem("quantile")
    X, peer = standard(X), linear_model.QuantileRegressor(quantile=0.3, alpha=penalty).fit(standard(X), y)
    fit = gdcore.fit(X, y, family="quantile", quantile=0.3, l1=penalty)
    ours, theirs = (
        objective("quantile", X, y, *pair, l1=penalty)
        for pair in ((fit.weights, fit.bias), (peer.coef_, peer.intercept_))
    )
    assert ours == pytest.approx(theirs, rel=1e-4)
    X, y = problem("hinge")
    X, peer = standard(X), svm.SVC(kernel="linear", C=1 / (len(y) * (penalty or 1e-5))).fit(standard(X), y)
    fit = gdcore.fit(X, y, family="hinge", l2=penalty)
    ours, theirs = (
        objective("hinge", X, y, *pair, l2=penalty)
        for pair in ((fit.weights, fit.bias), (peer.coef_[0], peer.intercept_[0]))
    )
    assert ours == pytest.approx(theirs, rel=1e-3)


def test_hubers_default_delta_follows_the_noise_and_not_the_outliers():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    y = 3 * x + 2 * rng.normal(size=2000) + 1e6 * (np.arange(2000) < 20)
    fit = gdcore.fit(x[:, None], y, family="huber")
    assert fit.options.huber_delta == pytest.approx(1.345 * 2, rel=0.1)
    assert fit.weights[0] == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize("twist", ["plain", "sorted", "periodic", "rare class", "rare column", "heavy tails"])
def test_large_tables_come_within_1e_8_of_the_optimal_loss(twist):
    (X, y), rng = problem("logistic", rows=130_000, columns=8), np.random.default_rng(5)
    if twist == "sorted":
        X, y = X[y.argsort()], np.sort(y)
    if twist == "periodic":
        X[:, 0] = np.arange(len(y)) % 16 == 3
    if twist == "rare class":
        y = y * (rng.random(len(y)) < 0.002)
    if twist == "rare column":
        X[:, 0] = np.isin(np.arange(len(y)), [*np.flatnonzero(y)[:3], *np.flatnonzero(1 - y)[:9]])
    if twist == "heavy tails":
        X = np.exp(2 * standard(X))
    peer = linear_model.LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12).fit(standard(X), y)
    optimum = np.logaddexp(0, (1 - 2 * y) * peer.decision_function(standard(X))).mean()
    fit = gdcore.fit(X, y)
    assert (fit.stop_reason, fit.notices) == ("converged", [])
    assert fit.metrics["loss"] == pytest.approx(optimum, rel=1e-8)


@pytest.mark.parametrize("levels", [6, 1500])
def test_categories_equal_their_one_hot_columns(levels):
    (X, y), rng = problem("linear", rows=20_000), np.random.default_rng(0)
    level = rng.permutation(len(y)) % levels
    y = y + rng.normal(size=levels)[level]
    one_hot = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), level)))[:, 1:]
    matrix = sparse.hstack([standard(X), one_hot, np.ones((len(y), 1))]).tocsr()
    expected = np.linalg.solve((matrix.T @ matrix).toarray(), matrix.T @ y)
    fit = gdcore.fit(np.c_[standard(X), level], y, categorical=[4])
    assert [*fit.weights, fit.bias] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", ["auto", "exact"])
def test_collinear_columns_give_the_least_squares_predictions_and_are_named(method):
    X, y = problem("linear")
    wider = np.c_[X, 0.1 * X[:, 0] - 3 * X[:, 2] + 1e4]
    fit = gdcore.fit(wider, y, method=method)
    assert fit.predict(wider) == pytest.approx(linear_model.LinearRegression().fit(X, y).predict(X))
    assert codes(fit) == ["collinear"]
    assert {name for name in ("c1", "c2", "c3", "c4", "c5") if name in fit.notices[0].message} == {"c1", "c3", "c5"}


def test_a_large_offset_costs_no_digits():
    X, y = problem("logistic")
    X = X.round()
    assert gdcore.fit(X + 1e13, y).weights == pytest.approx(gdcore.fit(X, y).weights, rel=1e-6)


@pytest.mark.parametrize("family", ["logistic", "sigmoid", "hinge"])
def test_separable_classes_get_a_ridge_that_predicts_well(family):
    X, _ = problem("linear", rows=600)
    y = standard(X) @ [1, -2, 0.5, 0] > 0
    fit = gdcore.fit(X[:300], y[:300], family=family)
    assert (codes(fit), fit.stop_reason, fit.options.l2 > 0) == (["separable"], "converged", True)
    assert (fit.predict(X[300:]) == y[300:]).mean() > 0.95
    assert codes(gdcore.fit(X[:300], y[:300], family=family, l2=0)) == ["separable"]


@pytest.mark.parametrize(("family", "rows"), [("logistic", 400), ("poisson", 400), ("logistic", 200_000)])
def test_separation_in_a_few_rows_is_found_and_named(family, rows):
    X, y = problem(family, rows=rows, columns=6)
    X[:, 1] = np.isin(np.arange(rows), np.flatnonzero(y == 0)[:5])
    fit = gdcore.fit(X, y, family=family)
    assert [(notice.code, notice.column) for notice in fit.notices] == [("separable", "c2")]
    assert codes(gdcore.fit(X, y, family=family, categorical=[1])) == ["one_sided_level"]


def test_more_weights_than_rows_predict_better_than_scikit_learns_ridge():
    X, y = problem("linear", rows=1060, columns=70)
    X, y = standard(X), y + np.random.default_rng(0).normal(0, 4, len(y))
    fit, peer = gdcore.fit(X[:60], y[:60]), linear_model.Ridge().fit(X[:60], y[:60])
    assert codes(fit) == ["more_weights_than_rows"]
    assert fit.evaluate(X[60:], y[60:])["r2"] > peer.score(X[60:], y[60:])


@pytest.mark.parametrize("family", ["linear", "logistic", "poisson", "quantile"])
def test_row_weights_are_frequencies_of_any_unit(family):
    X, y = problem(family, rows=150)
    counts = np.random.default_rng(0).integers(0, 3, len(y))
    repeated = gdcore.fit(X.repeat(counts, axis=0), y.repeat(counts), family=family, l2=0.01)
    for unit in (1, 1e-7, 1e9):
        fit = gdcore.fit(X, y, family=family, row_weights=counts * unit, l2=0.01)
        assert fit.weights == pytest.approx(repeated.weights, rel=1e-3 if family == "quantile" else 1e-9)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 5.0}])
def test_class_weights_match_scikit_learn(class_weight):
    X, y = problem("logistic", classes=3)
    peer = linear_model.LogisticRegression(alpha=0, class_weight=class_weight, tol=1e-12, max_iter=1000).fit(
        standard(X), y
    )
    fit = gdcore.fit(X, y, family="logistic", class_weight=class_weight)
    assert fit.probabilities(X) == pytest.approx(peer.predict_proba(standard(X)), abs=1e-6)
