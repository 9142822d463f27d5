"""Prediction intervals hold their share of new targets."""

import numpy as np
import pandas as pd
import pytest

import gdcore
from tests.tables import draw_target

CASES = {
    "skewed": (lambda rng, x: x + rng.lognormal(size=len(x)), {}),
    "log": (lambda rng, x: np.exp(x + rng.gumbel(0, 0.4, len(x))), {"formula": "log(y) ~ x"}),
    "curve": (lambda rng, x: np.sin(3 * x) - rng.exponential(0.3, len(x)), {"formula": "auto"}),
    "quantile": (lambda rng, x: x + rng.standard_t(2, len(x)), {"family": "quantile", "quantile": 0.8}),
    "textbook": (lambda rng, x: x + rng.exponential(size=len(x)), {"method": "batch"}),
} | {
    family: (lambda rng, x, family=family: draw_target(rng, family, 2 * x), {"family": family})
    for family in ("poisson", "negative_binomial", "gamma", "tweedie")
}


def draw(case, rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"x": (x := rng.uniform(-2, 2, rows)), "y": CASES[case][0](rng, x)})


def coverage(fit, rows, share):
    low, high = fit.intervals(rows, share).T
    return ((low <= rows.y) & (rows.y <= high)).mean()


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_their_share_of_new_rows(case):
    fit, further = gdcore.fit(draw(case, 4000, 0), "y", **CASES[case][1]), draw(case, 40_000, 1)
    for share in (0.5, 0.8, 0.9, 0.99):
        assert coverage(fit, further, share) == pytest.approx(share, abs=0.02)
    narrow, wide = np.diff(fit.intervals(pd.DataFrame({"x": [-1.5, 1.5]}))).ravel()
    grows = case in ("log", "poisson", "negative_binomial", "gamma", "tweedie")
    assert wide > 2 * narrow if grows else wide == pytest.approx(narrow)


def test_few_rows_for_their_columns_cover_their_share_on_average():
    def covered(seed):
        X, noise = np.split(np.random.default_rng(seed).normal(size=(1040, 11)), [10], axis=1)
        low, high = gdcore.fit(X[:40], (y := X.sum(axis=1) + noise[:, 0])[:40]).intervals(X[40:], 0.8).T
        return ((low <= y[40:]) & (y[40:] <= high)).mean()

    assert np.mean(list(map(covered, range(100)))) == pytest.approx(0.8, abs=0.02)


def test_a_warm_start_on_one_row_keeps_the_intervals():
    fit = gdcore.fit(draw("skewed", 1, 2), warm_start=gdcore.fit(draw("skewed", 4000, 0), "y"))
    assert coverage(fit, draw("skewed", 40_000, 1), 0.9) == pytest.approx(0.9, abs=0.02)


def test_intervals_that_the_rows_cannot_show_are_refused():
    rows = draw("skewed", 19, 0)
    with pytest.raises(gdcore.TrainingError, match=r"up to 0\.9\."):
        gdcore.fit(rows, "y").intervals(rows, 0.95)
    with pytest.raises(gdcore.TrainingError, match="number target"):
        gdcore.fit(rows.assign(y=rows.y > 1), "y").intervals(rows)
