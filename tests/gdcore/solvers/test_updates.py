"""Warm starts from a model that knows its curvature."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model

import gdcore
from tests.tables import FAMILIES, draw_target, problem


def streamed(X, y, first, batch, **options):
    fit = start = gdcore.fit(X[:first], y[:first], **options)
    for at in range(first, len(y), batch):
        fit = gdcore.fit(X[at : at + batch], y[at : at + batch], warm_start=fit)
    return start, fit


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize("batch", [1, 70])
def test_least_squares_is_updated_to_exactly_its_refit(method, batch):
    X, y = problem("linear", rows=170)
    peer, (_, fit) = linear_model.LinearRegression().fit(X, y), streamed(X, y, 30, batch, method=method)
    assert [*fit.weights, fit.bias] == pytest.approx([*peer.coef_, peer.intercept_], rel=1e-8)


@pytest.mark.parametrize("options", [{"l2": 0.1}, {"l1": 0.3}])
def test_a_given_penalty_keeps_its_strength(options):
    X, y = problem("linear", rows=200)
    X /= X.std(axis=0)
    peer = linear_model.Lasso(0.3, tol=1e-12) if "l1" in options else linear_model.Ridge(0.1 * 200)
    _, fit = streamed(X, y, 50, 50, standardize=False, **options)
    assert fit.weights == pytest.approx(peer.fit(X, y).coef_, abs=1e-6)


@pytest.mark.parametrize("batch", [20, 400])
@pytest.mark.parametrize(("family", "classes"), [*((family, 2) for family in FAMILIES), ("logistic", 3)])
def test_a_stream_of_updates_gains_what_a_refit_gains(family, classes, batch):
    X, y = problem(family, rows=21_800, columns=12, classes=classes)
    start, fit = streamed(X[:1800], y[:1800], 200, batch, family=family)
    refit = gdcore.fit(
        X[:1800], y[:1800], family=family, huber_delta=start.options.huber_delta, theta=start.options.theta
    )
    before, after, best = (one.evaluate(X[1800:], y[1800:])["loss"] for one in (start, fit, refit))
    assert before - after >= 0.9 * (before - best) > 0


@pytest.mark.parametrize("levels", [6, 900])
@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_new_levels_get_weights_of_their_own(family, levels):
    rng, rows = np.random.default_rng(0), 400 * levels if levels < 10 else 60_000
    level = np.append(rng.integers(1, levels, rows), np.zeros(600, int))
    frame = pd.DataFrame({"x": rng.normal(size=len(level)), "g": np.char.add("L", level.astype(str))})
    y = draw_target(rng, family, frame.x.to_numpy() / 2 + 1.5 * (level == 0))
    _, fit = streamed(frame, y, rows, 100)
    assert "g=L0" in fit.weight_names
    assert fit.scores(frame[rows:]) == pytest.approx(gdcore.fit(frame, y).scores(frame[rows:]), abs=0.1)


@pytest.mark.parametrize("options", [{}, {"method": "stochastic"}])
def test_an_automatic_ridge_fades_as_rows_come(options):
    X, y = problem("linear", rows=3040, columns=60)
    first = gdcore.fit(X[:40], y[:40])
    later = gdcore.fit(X[40:], y[40:], warm_start=first, **options)
    assert later.options.l2 == pytest.approx(first.options.l2 * 40 / 3040)
    if not options:
        assert later.evaluate(X, y)["r2"] > linear_model.LinearRegression().fit(X, y).score(X, y) - 0.002


def test_an_update_with_new_levels_can_be_cross_validated():
    X, y = problem("linear")
    frame = pd.DataFrame(X).add_prefix("x").assign(g=[*"ab" * 150, *"bc" * 50])
    fit = gdcore.fit(frame[300:], y[300:], warm_start=gdcore.fit(frame[:300], y[:300]), folds=4)
    assert (fit.held_out["method"], fit.held_out["rows"], fit.weight_names[-1]) == ("folds", 100, "g=c")
