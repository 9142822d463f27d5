"""The lasso on wide tables, and on columns that are nearly equal."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from sklearn.linear_model import LassoLars

import gdcore

MEANS = {"linear": lambda z: z, "logistic": expit, "poisson": np.exp}


def chained(rows, columns, correlation, seed=0):
    """Each column has that correlation with the next."""
    random = np.random.default_rng(seed)
    noise = random.normal(size=(rows, 1 + columns))
    noise[:, 0] /= (spread := (1 - correlation**2) ** 0.5)
    X = lfilter([spread], [1, -correlation], noise, axis=1)[:, 1:].copy()
    return X, X[:, random.choice(columns, 8)] @ random.normal(0, 0.4, 8), random


@pytest.mark.parametrize(("rows", "columns", "correlation"), [(80, 900, 0.9), (600, 120, 0.9999), (60, 300, 0.999)])
def test_the_weights_are_those_of_least_angle_regression(rows, columns, correlation):
    X, scores, random = chained(rows, columns, correlation)
    y = scores + random.normal(size=rows)
    fit = gdcore.fit(X, y, l1=0.005, l2=0, standardize=False)
    assert fit.weights == pytest.approx(LassoLars(0.005).fit(X, y).coef_, abs=1e-6)


@pytest.mark.parametrize("seed", range(18))
def test_wide_fits_meet_the_conditions_of_the_optimum(seed):
    X, scores, random = chained(70, 400, (0.0, 0.95)[seed % 2], seed)
    family, fit_bias, l1, l2 = list(MEANS)[seed % 3], seed % 5 > 0, 10 ** random.uniform(-3, -1), 0.01 * (seed % 4 == 0)
    X = X * random.uniform(0.2, 5, 400) + random.normal(size=400)
    X[:, 1], X[:, 2] = X[:, 0], 0
    y = (random.poisson(np.exp(scores)) > 0) * 1.0 if family == "logistic" else random.poisson(np.exp(scores)) * 1.0
    counts = random.integers(1, 4, 70)
    fit = gdcore.fit(X, y, family=family, l1=l1, l2=l2, standardize=False, fit_bias=fit_bias, row_weights=counts)
    errors = (MEANS[family](X @ fit.weights + fit.bias) - y) * counts / counts.sum()
    slopes, is_zero = errors @ X + l2 * fit.weights, fit.weights == 0
    assert slopes[~is_zero] == pytest.approx(-l1 * np.sign(fit.weights[~is_zero]), abs=1e-6)
    assert abs(slopes[is_zero]).max() <= l1 + 1e-6
    assert (errors.sum() if fit_bias else fit.bias) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("correlation", [0.0, 0.9, 0.9999, 1 - 1e-9])
@pytest.mark.parametrize("noise", [1.0, 0.01])
@pytest.mark.parametrize("l1", [1e-2, 1e-5])
def test_a_long_table_reaches_the_loss_of_least_angle_regression(correlation, noise, l1):
    X, scores, random = chained(5000, 210, correlation)
    X, y = X + 100, scores + noise * random.normal(size=5000)
    fit, peer = gdcore.fit(X, y, l1=l1, l2=0, standardize=False), LassoLars(l1, max_iter=5000).fit(X, y)
    loss, theirs = (np.mean((one.predict(X) - y) ** 2) / 2 for one in (fit, peer))
    assert fit.metrics["loss"] == pytest.approx(loss, rel=1e-9)
    assert loss + l1 * abs(fit.weights).sum() <= (theirs + l1 * abs(peer.coef_).sum()) * (1 + 1e-8)
