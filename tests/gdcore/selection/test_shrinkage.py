"""Where `l2=auto` shrinks, and what no default fit may depend on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model, model_selection, pipeline, preprocessing

import gdcore
from tests.tables import draw_target, problem, public


def codes(fit):
    return [notice.code for notice in fit.notices]


@pytest.mark.parametrize("columns", [120, 160, 190, 400])
def test_few_rows_for_their_columns_predict_as_well_as_ridge_cv(columns):
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(3200, columns))
    y = X @ rng.normal(size=columns) / columns**0.5 + rng.normal(size=3200)
    peer = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.RidgeCV(np.logspace(-2, 4, 49)))
    fit, peer = gdcore.fit(X[:200], y[:200]), peer.fit(X[:200], y[:200])
    assert codes(fit)[0] == ("shrunk" if columns < 200 else "more_weights_than_rows")
    assert fit.evaluate(X[200:], y[200:])["r2"] > peer.score(X[200:], y[200:]) - 0.01
    assert gdcore.fit(X[:200], y[:200], l2=0).options.l2 == 0


@pytest.mark.parametrize("levels", [150, 1500])
@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_many_small_levels_are_shrunk(levels, family):
    rng = np.random.default_rng(0)
    level, rows = rng.permutation(levels * 16) % levels, levels * 6
    y = draw_target(rng, family, rng.normal(0, 0.15 if family == "linear" else 0.7, levels)[level])
    X = preprocessing.OneHotEncoder().fit_transform(level[:, None])
    fit = gdcore.fit(level[:rows, None], y[:rows], categorical=[0])
    if family == "linear":
        peer = linear_model.Ridge(4 / 0.75**2).fit(X[:rows], y[:rows])  # the true ratio of the variances
        expected = np.mean((peer.predict(X[rows:]) - y[rows:]) ** 2) / 2
    else:
        peer = linear_model.LogisticRegression(alpha=0.7**-2).fit(X[:rows], y[:rows])
        expected = np.logaddexp(0, (1 - 2 * y[rows:]) * peer.decision_function(X[rows:])).mean()
    assert codes(fit)[0] == "shrunk"
    assert fit.evaluate(level[rows:, None], y[rows:])["loss"] < 1.02 * expected


def test_weights_that_the_rows_determine_well_are_not_shrunk():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 60))
    y = X @ rng.normal(size=60) + rng.normal(size=200)
    fit = gdcore.fit(X, y)
    assert (fit.weights, codes(fit)) == (pytest.approx(linear_model.LinearRegression().fit(X, y).coef_), [])


def test_a_time_limit_cuts_the_path_short_and_leaves_time_to_train():
    X, y = problem("logistic", rows=600, columns=2500)
    fit = gdcore.fit(X, y, time_limit=1e-4)
    assert (codes(fit)[0], fit.stop_reason, fit.options.l2) == ("more_weights_than_rows", "time_limit", 1 / 600)
    assert "search_incomplete" in codes(fit)


@pytest.mark.parametrize("options", [{"l2": 0.05}, {"l1": 0.01}, {"l2": 0.05, "learning_rate": 0.1, "epochs": 20}])
def test_under_a_penalty_every_level_has_its_weight(options):
    X, y = problem("linear", rows=90, columns=1)
    frame = pd.DataFrame({"x": (X[:, 0] - X.mean()) / X.std(), "g": [*"abc" * 30]})
    y = y + 3 * (frame.g == "a").to_numpy()
    fit, expanded = gdcore.fit(frame, y, **options), pd.get_dummies(frame).to_numpy(float)
    assert (fit.weight_names, fit.columns[1]["baseline"]) == (["x", "g=a", "g=b", "g=c"], None)
    if "epochs" not in options:
        peer = linear_model.Lasso(0.01, tol=1e-12) if "l1" in options else linear_model.Ridge(0.05 * 90)
        assert fit.predict(frame) == pytest.approx(peer.fit(expanded, y).predict(expanded))
    renamed = frame.assign(g=frame.g.replace("a", "z"))
    assert gdcore.fit(renamed, y, **options).predict(renamed) == pytest.approx(fit.predict(frame))


@st.composite
def tables(draw):
    """Small ones, so that many have one-sided levels, are separable, or need shrinking."""
    rng = np.random.default_rng(draw(st.integers(0, 10_000)))
    family, rows = draw(st.sampled_from(["linear", "logistic", "poisson"])), draw(st.sampled_from([60, 150]))
    columns, levels = draw(st.sampled_from([2, 8, 35])), draw(st.sampled_from([3, 12]))
    X, level = rng.normal(size=(rows, columns)), rng.choice(levels, rows, p=rng.dirichlet(np.full(levels, 2)))
    y = draw_target(rng, family, X[:, 0] * draw(st.sampled_from([0.5, 2])) + rng.normal(size=levels)[level] - 1)
    frame = pd.DataFrame(X).add_prefix("x").assign(g=np.array([*"abcdefghijkl"])[level], y=y)
    return frame, {"family": family} | draw(st.sampled_from([{}, {}, {"l2": 0.01}])), rng


def scores(frame, options, asked=None):
    return gdcore.fit(frame, "y", **options).scores(frame if asked is None else asked)


@given(tables())
def test_the_order_of_rows_changes_no_prediction(table):
    frame, options, rng = table
    assert scores(frame.iloc[rng.permutation(len(frame))], options, frame) == pytest.approx(
        scores(frame, options), abs=1e-4
    )


@given(tables())
def test_the_names_of_levels_change_no_prediction(table):
    frame, options, rng = table
    renamed = frame.assign(g=frame.g.map(dict(zip("abcdefghijkl", rng.permutation([*"mnopqrstuvwx"]), strict=True))))
    assert scores(renamed, options) == pytest.approx(scores(frame, options), abs=1e-4)


@given(tables())
def test_the_units_of_columns_change_no_prediction(table):
    frame, options, _ = table
    converted = frame.assign(x0=frame.x0 * 1.8e4 + 32, x1=frame.x1 / -1e6)
    assert scores(converted, options) == pytest.approx(scores(frame, options), abs=1e-4)


@given(tables())
def test_counted_rows_predict_as_repeated_ones(table):
    frame, options, rng = table
    counts = rng.integers(rng.integers(0, 3), 5, len(frame))
    counted = scores(frame.assign(n=counts), options | {"weight_column": "n"}, frame)
    assert counted == pytest.approx(scores(frame.loc[frame.index.repeat(counts)], options, frame), abs=1e-4)


def test_a_gain_just_over_the_threshold_is_not_missed():
    """Refitting without each row in turn, a ridge gains 5.4% on these rows."""
    frame = pd.read_csv(public("hsbdemo.csv"))
    *_, (kept, _) = model_selection.KFold(5, shuffle=True, random_state=0).split(frame)
    assert "shrunk" in codes(gdcore.fit(frame.iloc[kept], "prog"))
