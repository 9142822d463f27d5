"""Only what has no finite optimum is bounded."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import gdcore
from tests.tables import problem, public

pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ConvergenceWarning")


def codes(fit):
    return [notice.code for notice in fit.notices]


def by_name(fit):
    """Each weight and its standard error."""
    errors = dict(zip(fit.summary_names, fit.summary().standard_errors[0], strict=True))
    return {name: (weight, errors[name]) for name, weight in zip(fit.weight_names, fit.weights, strict=True)}


@pytest.mark.parametrize("rows", [600, 120_000])
@pytest.mark.parametrize("family", ["logistic", "poisson"])
@pytest.mark.parametrize("as_given", ["first level", "last level", "number"])
def test_the_other_weights_are_those_of_the_other_rows(family, rows, as_given):
    X, y = problem(family, rows=rows, columns=8)
    apart = np.isin(np.arange(rows), np.flatnonzero(y == 0)[:4])
    level = np.where(apart, "a" if as_given == "first level" else "z", np.array(["m", "n"])[np.arange(rows) % 2])
    frame = pd.DataFrame(X).add_prefix("x").assign(g=level)
    frame = frame.assign(g=np.where(apart, "m", level), flag=apart * 1.0) if as_given == "number" else frame
    likelihood = sm.families.Binomial() if family == "logistic" else sm.families.Poisson()
    peer = sm.GLM(y[~apart], sm.add_constant(np.c_[X, level == "n"][~apart], prepend=False), likelihood).fit(tol=1e-12)
    fit = gdcore.fit(frame, y, family=family, features=list(frame), standard_errors="classical")
    found = np.array([by_name(fit)[f"x{column}"] for column in range(8)])
    assert (found[:, 0] - peer.params[:8]) / peer.bse[:8] == pytest.approx(0, abs=0.002 if rows < 1000 else 0.02)
    assert found[:, 1] == pytest.approx(peer.bse[:8], rel=1e-3)
    assert np.isnan(by_name(fit)[{"first level": "g=m", "last level": "g=z", "number": "flag"}[as_given]][1])
    assert (codes(fit), fit.options.l2) == (["separable" if as_given == "number" else "one_sided_level"], 0)
    assert abs(fit.scores(frame[apart])).max() < 15


def test_one_blank_cell_does_not_blur_two_nearly_equal_columns():
    rng = np.random.default_rng(0)
    a, difference = rng.normal(size=(2, 2000))
    y = rng.logistic(size=2000) < 1.7 * difference
    frame = pd.DataFrame({"a": a, "b": a + difference / 1000, "g": [None, *("pq" * 1000)[1:]]})
    peer = smf.logit("y ~ a + b + g", frame.assign(y=y * 1)).fit(disp=0)
    fit = gdcore.fit(frame, y)
    assert fit.weights[:2] == pytest.approx(peer.params[["a", "b"]], rel=1e-5)
    assert fit.held_out["metrics"]["accuracy"] > 0.73


def test_titanic_keeps_its_standard_errors():
    frame = pd.read_csv(public("titanic_train.csv"))
    peer = smf.logit("Survived ~ Pclass + Sex + Fare + Embarked", frame).fit(disp=0)
    found = by_name(gdcore.fit(frame, "Survived", features=["Pclass", "Sex", "Fare", "Embarked"]))
    for name in peer.params.index[1:]:
        assert found[name.replace("[T.", "=").rstrip("]")] == pytest.approx(
            (peer.params[name], peer.bse[name]), rel=1e-4
        )


def test_several_classes_keep_what_is_finite():
    X, y = problem("logistic", rows=600, classes=3)
    level = np.where(np.isin(np.arange(600), np.flatnonzero(y != 2)[:20]), 1, 0)
    peer = sm.MNLogit(y, sm.add_constant(np.c_[X, level], prepend=False)).fit(disp=0, method="newton", maxiter=25)
    fit = gdcore.fit(np.c_[X, level], y, family="logistic", categorical=[4])
    assert fit.weights[:4, 1:] == pytest.approx(peer.params[:4], rel=1e-5)
    assert fit.weights[4, 1] == pytest.approx(peer.params[4, 0], rel=1e-5)
    assert -5 < fit.weights[4, 2] < 0
    assert pytest.approx(peer.bse[:4], rel=1e-4) == fit.summary().standard_errors[1:, :4].T


def test_counted_rows_keep_their_shares():
    frame = pd.DataFrame({"g": [*"aabbc"], "y": [0, 1, 0, 1, 0], "n": [90_000, 10_000, 50_000, 50_000, 3]})
    chances = gdcore.fit(frame, "y", weight_column="n").probabilities(frame)[:, 1]
    assert chances[:4] == pytest.approx([0.1, 0.1, 0.5, 0.5])
    assert 0.01 < chances[4] < 0.3


def test_the_bound_does_not_depend_on_the_targets_unit():
    X, y = problem("poisson")
    X = np.c_[X, np.isin(np.arange(400), np.flatnonzero(y == 0)[:5])]
    small, large = (gdcore.fit(X, y * unit, family="poisson", categorical=[4]).predict(X) for unit in (1e-3, 1e4))
    assert large == pytest.approx(small * 1e7, rel=1e-6)


@pytest.mark.parametrize("outlier", [1e5, 99_999_999, 1e13])
@pytest.mark.parametrize("options", [{}, {"l2": 0}])
@pytest.mark.parametrize("rows", [200, 50_000])
def test_one_far_row_on_its_own_side_is_no_separation(outlier, options, rows):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 5, rows)
    y = rng.logistic(size=rows) < 0.19 * x
    peer = sm.Logit(y, sm.add_constant(x, prepend=False)).fit(disp=0)
    fit = gdcore.fit(np.append(x, outlier)[:, None], np.append(y, True), **options)
    assert ([*fit.weights, fit.bias], codes(fit)) == (pytest.approx(peer.params, rel=1e-4, abs=1e-6), [])
    assert fit.summary().standard_errors[0] == pytest.approx(peer.bse, rel=1e-3)


def test_a_far_row_beside_a_one_sided_level_keeps_its_slope():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 5, 300)
    y = rng.logistic(size=300) < 0.19 * x
    peer = sm.Logit(y, sm.add_constant(x, prepend=False)).fit(disp=0)
    X = np.c_[np.append(x, [99_999_999, 1]), np.arange(302) == 301]
    assert gdcore.fit(X, np.append(y, [True, False]), categorical=[1]).weights[0] == pytest.approx(
        peer.params[0], rel=1e-4
    )


def test_one_sided_levels_among_thousands_are_bounded():
    X, y = problem("logistic", rows=100_000)
    level = np.arange(len(y)) % 700 + 1
    level[np.flatnonzero(y)[:3]], level[np.flatnonzero(1 - y)[:3]] = 0, 701
    usual = (level > 0) & (level < 701)
    X = np.c_[X, level]
    fit, plain = gdcore.fit(X, y, categorical=[4]), gdcore.fit(X[usual], y[usual], categorical=[4], l2=0)
    assert codes(fit) == ["one_sided_level"]
    assert fit.scores(X[usual]) == pytest.approx(plain.scores(X[usual]), abs=1e-3)
    assert abs(fit.scores(X[~usual])).max() < 10


def test_rounding_that_turns_a_step_back_does_not_spoil_the_fit():
    """It does so in about one table of 400."""
    for seed in range(600):
        X, y = problem("poisson", rows=600, columns=8, seed=seed)
        level = np.where(np.isin(np.arange(600), np.flatnonzero(y == 0)[:4]), 0, 1 + np.arange(600) % 2)
        fit = gdcore.fit(np.c_[X, level], y, family="poisson", categorical=[8])
        assert np.mean((fit.predict(np.c_[X, level]) - y) ** 2) < y.var(), seed
