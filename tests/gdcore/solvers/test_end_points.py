"""Fits end at the optimum, whatever the target's unit and origin, and warm starts go on learning."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog
from sklearn.metrics import log_loss, mean_poisson_deviance

import gdcore
from tests.tables import problem, public

ADAPTIVE = ["adagrad", "rmsprop", "adadelta", "adam"]
METHODS = ["batch", "stochastic", "minibatch"]


def plane(rows, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, X @ [1, 2, 3] + noise * rng.normal(size=rows)


def least_pinball_loss(X, y, quantile):
    """From the dual linear programme."""
    columns = sm.add_constant(X).T
    return -linprog(-y, A_eq=columns, b_eq=np.zeros(len(columns)), bounds=(quantile - 1, quantile)).fun / len(y)


def least_loss(X, y, family):
    if family == "poisson":
        return mean_poisson_deviance(y, sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit().predict()) / 2
    if family == "logistic":
        return log_loss(y, sm.Logit(y, sm.add_constant(X)).fit(disp=0).predict())
    if family == "quantile":
        return least_pinball_loss(X, y - y.mean(), 0.5)
    return np.mean(sm.OLS(y, sm.add_constant(X)).fit().resid ** 2) / 2


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize(("noise", "outlier"), [(0, 1000), (1e-9, 1000), (0, 1e9), (1e-4, 1e9)])
def test_huber_passes_through_the_rows_that_are_on_a_line(unit, noise, outlier):
    x = np.arange(1.0, 21)
    y = np.append(2 * x[:-1] + noise * np.sin(x[:-1] ** 2), outlier)
    fit = gdcore.fit(x[:, None], y * unit, family="huber")
    assert fit.weights[0] / unit == pytest.approx(2, abs=1e-5)
    assert fit.stop_reason == "converged"


@pytest.mark.parametrize("method", METHODS)
def test_descent_arrives_under_a_tiny_delta(method):
    x = np.arange(1.0, 21)
    fit = gdcore.fit(x[:, None], np.append(2 * x[:-1], 1000), family="huber", method=method)
    assert fit.weights[0] == pytest.approx(2, rel=0.02)


def test_descent_fits_huber_where_every_row_is_on_a_plane():
    assert gdcore.fit(*plane(50, noise=0), family="huber", method="batch").weights == pytest.approx([1, 2, 3])


@pytest.mark.parametrize("quantile", [0.001, 0.5, 0.999])
@pytest.mark.parametrize(("rows", "noise", "constant"), [(300, 1, 0), (300, 1, 1e6), (300, 1e-4, 1e6), (30, 1, 1e9)])
def test_a_quantile_ends_at_the_optimum_of_the_linear_programme(quantile, rows, noise, constant):
    X, y = plane(rows, noise)
    fit = gdcore.fit(X, y + constant, family="quantile", quantile=quantile)
    optimum = noise * least_pinball_loss(X, (y - X @ [1, 2, 3]) / noise, quantile)
    assert (fit.metrics["loss"], fit.stop_reason) == (pytest.approx(optimum, rel=1e-4), "converged")


@pytest.mark.parametrize("new_rows", [100, 500])
@pytest.mark.parametrize("optimizer", ["plain", *ADAPTIVE])
@pytest.mark.parametrize("family", ["quantile", "huber", "linear"])
def test_a_constant_in_the_target_does_not_lengthen_a_warm_starts_steps(family, optimizer, new_rows):
    X, y = plane(400 + new_rows)
    y += 1e6
    before = gdcore.fit(X[:400], y[:400], family=family, method="minibatch")
    after = gdcore.fit(X[400:], y[400:], warm_start=before, method="stochastic", optimizer=optimizer)
    least_error = 2 * least_loss(X, y, "quantile")
    assert after.evaluate(X, y)["mae"] < 1.1 * least_error


@pytest.mark.parametrize("optimizer", ["plain", "adam"])
def test_two_halves_of_a_quantile_run_at_the_automatic_rate_equal_the_whole(optimizer):
    X, y = plane(100)
    options = {"family": "quantile", "method": "stochastic", "optimizer": optimizer, "schedule": "constant"}
    halves = gdcore.fit(X, y, warm_start=gdcore.fit(X, y, epochs=5, **options))
    assert halves.weights.tolist() == gdcore.fit(X, y, epochs=10, **options).weights.tolist()


@pytest.mark.parametrize(
    ("schedule", "share"), [("cosine", 1), ("inverse_time", 0.1), ("exponential", 0.98**113), ("plateau", 1 / 8)]
)
def test_a_warm_start_from_a_spent_schedule_learns(schedule, share):
    X, y = plane(50)
    options = {"method": "stochastic", "learning_rate": 0.05, "schedule": schedule, "standardize": False}
    before = gdcore.fit(X, y, epochs=500, **options)
    after = gdcore.fit(X, y + 5, warm_start=before, epochs=1, order="given")
    weights = np.append(before.weights, before.bias)
    for row, target in zip(np.c_[X, np.ones(50)], y + 5, strict=True):
        weights -= 0.05 * share * (row @ weights - target) * row
    assert [*after.weights, after.bias] == pytest.approx(weights)


@pytest.mark.parametrize("schedule", ["cosine", "inverse_time", "exponential"])
def test_fewer_new_rows_move_the_bias_about_as_far_as_a_refit(schedule):
    X, y = plane(500)
    y[400:] += 5
    before = gdcore.fit(X[:400], y[:400], method="stochastic", schedule=schedule, epochs=300)
    after = gdcore.fit(X[400:], y[400:], warm_start=before, epochs=1)
    refit = sm.OLS(y, sm.add_constant(X)).fit().params[0]
    assert after.bias - before.bias == pytest.approx(refit - before.bias, rel=0.2)


def hard_problem(family):
    """Large counts, a rare class, or a large constant."""
    X, y = problem(family, rows=500, seed=11)
    rng, score = np.random.default_rng(11), (X[:, 0] - X[:, 0].mean()) / X[:, 0].std()
    if family == "poisson":
        return X, rng.poisson(3000 * np.exp(score / 2)).astype(float)
    return X, (2 * score + rng.logistic(size=500) > 4).astype(float) if family == "logistic" else y + 1e6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", ["poisson", "logistic", "linear", "quantile"])
def test_every_automatic_rate_ends_within_a_hundredth_of_the_optimum(family, method):
    X, y = hard_problem(family)
    optimum = least_loss(X, y, family)
    for optimizer in ["plain", "momentum", "nesterov", *ADAPTIVE]:
        fit = gdcore.fit(X, y, family=family, method=method, optimizer=optimizer)
        assert fit.metrics["loss"] == pytest.approx(optimum, rel=0.01), optimizer


@pytest.mark.parametrize(
    ("name", "target", "family", "method", "optimizer"),
    [
        ("default.csv", "default", "logistic", "stochastic", "adadelta"),
        ("california_housing.csv", "median_house_value", "poisson", "batch", "adagrad"),
    ],
)
def test_automatic_rates_reach_the_optimum_of_public_files(name, target, family, method, optimizer):
    table = pd.get_dummies(pd.read_csv(public(name)).dropna(), drop_first=True, prefix_sep="=", dtype=float)
    y = table.pop(next(column for column in table if column.split("=")[0] == target)).to_numpy(float)
    fit = gdcore.fit(table.to_numpy(), y, family=family, method=method, optimizer=optimizer)
    assert fit.metrics["loss"] == pytest.approx(least_loss(table.to_numpy(), y, family), rel=0.01)


@pytest.mark.parametrize("optimizer", ["rmsprop", "adadelta"])
def test_the_resolved_options_repeat_a_run_that_settles(optimizer):
    X, y = hard_problem("logistic")
    first = gdcore.fit(X, y, method="stochastic", optimizer=optimizer)
    assert gdcore.fit(X, y, **first.options.model_dump()).weights.tolist() == first.weights.tolist()


@pytest.mark.parametrize("optimizer", ["rmsprop", "adadelta"])
def test_a_given_rate_keeps_the_usual_memory_under_a_schedule(optimizer):
    X, y = plane(30)
    options = {"method": "stochastic", "order": "given", "schedule": "inverse_time", "standardize": False}
    fit = gdcore.fit(X, y, optimizer=optimizer, learning_rate=0.02, epochs=4, **options)
    weights, square, moved = np.zeros((3, 4))
    for epoch in range(4):
        for row, target in zip(np.c_[X, np.ones(30)], y, strict=True):
            gradient = (row @ weights - target) * row
            if optimizer == "rmsprop":
                square = 0.99 * square + 0.01 * gradient**2
                step = gradient / (np.sqrt(square) + 1e-8)
            else:
                square = 0.9 * square + 0.1 * gradient**2
                step = gradient * np.sqrt((moved + 1e-6) / (square + 1e-6))
                moved = 0.9 * moved + 0.1 * step**2
            weights -= 0.02 / (1 + epoch / 10) * step
    assert [*fit.weights, fit.bias] == pytest.approx(weights, rel=1e-10)
