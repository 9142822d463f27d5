"""Offsets, the families for counts and claims, and proportions, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import gdcore
from tests.tables import draw_target

PEERS = {
    "linear": sm.families.Gaussian(),
    "logistic": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
}


def draw(family, rows=500):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "g": rng.choice([0, 1], rows), "shift": rng.normal(1, 0.7, rows)})
    return frame.assign(y=draw_target(rng, family, (frame.x + frame.g + frame["shift"] - 1).to_numpy()))


@pytest.mark.parametrize("family", PEERS)
def test_an_offset_enters_the_fit_its_summary_and_its_predictions(family):
    frame = draw(family)
    fit = gdcore.fit(frame, "y", family=family, offset_column="shift", standard_errors="classical")
    X = np.c_[frame.x, frame.g, np.ones(len(frame))]
    peer = sm.GLM(frame.y, X, PEERS[family], offset=frame["shift"]).fit(tol=1e-13)
    assert [*fit.weights, fit.bias] == pytest.approx(peer.params.to_numpy(), abs=1e-6)
    assert fit.summary().standard_errors[0] == pytest.approx(peer.bse.to_numpy(), rel=1e-5)
    assert fit.summary().statistics["null_deviance"] == pytest.approx(peer.null_deviance)
    assert fit.held_out["baseline"]["loss"] == pytest.approx(peer.null_deviance / 2 / len(frame))
    base, parts = fit.explain(frame)
    assert base + parts.sum(axis=1) == pytest.approx(X @ peer.params + frame["shift"], abs=1e-5)


@pytest.mark.parametrize("method", ["exact", "batch", "stochastic", "minibatch"])
def test_every_method_takes_an_offset(method):
    frame, options = (
        draw("linear"),
        {"method": method} | ({} if method == "exact" else {"epochs": 3, "learning_rate": 0.01}),
    )
    found, expected = (
        gdcore.fit(frame, "y", offset_column="shift", **options),
        gdcore.fit(frame[["x", "g"]], frame.y - frame["shift"], **options),
    )
    assert found.weights == pytest.approx(expected.weights)


def test_an_exposure_multiplies_the_prediction_and_must_be_above_zero():
    frame = draw("poisson").assign(years=lambda rows: np.exp(rows.pop("shift")))
    fit = gdcore.fit(frame, "y", family="poisson", exposure_column="years")
    assert fit.predict(frame.assign(years=frame.years * 3)) == pytest.approx(3 * fit.predict(frame))
    assert fit.weights == pytest.approx(
        gdcore.fit(frame, formula="y ~ x + g + offset(log(years))", family="poisson").weights
    )
    with pytest.raises(gdcore.TrainingError, match="Row 1 is out of range"):
        fit.predict(frame.assign(years=0))


def test_the_negative_binomial_has_the_likeliest_theta():
    frame = draw("negative_binomial")
    fit = gdcore.fit(frame, "y", family="negative_binomial")
    peer = sm.NegativeBinomial(frame.y, sm.add_constant(frame.iloc[:, :3], False)).fit(method="newton", disp=False)
    assert [*fit.weights, fit.bias, 1 / fit.options.theta] == pytest.approx(peer.params.to_numpy(), rel=1e-5)
    assert fit.summary().statistics["aic"] == pytest.approx(peer.aic)


def test_counts_that_are_not_overdispersed_get_the_poisson_fit():
    frame = draw("poisson").assign(y=lambda rows: np.random.default_rng(0).binomial(6, 1 / (1 + np.exp(-rows.x))))
    found, expected = (gdcore.fit(frame, "y", family=family) for family in ("negative_binomial", "poisson"))
    assert found.weights == pytest.approx(expected.weights, abs=1e-4)


def test_proportions_are_their_trials_one_by_one():
    rng, x = np.random.default_rng(0), np.linspace(-3, 3, 25)
    hits = rng.binomial(trials := rng.integers(1, 9, 25), 1 / (1 + np.exp(-x)))
    fit = gdcore.fit(x[:, None], hits / trials, row_weights=trials, family="logistic")
    peer = sm.GLM(np.c_[hits, trials - hits], np.c_[x, np.ones(25)], sm.families.Binomial()).fit()
    assert fit.classes is None
    assert fit.predict(x[:, None]) == pytest.approx(peer.fittedvalues)
    assert fit.summary().standard_errors[0] == pytest.approx(peer.bse, rel=1e-5)
    assert fit.summary().statistics["aic"] == pytest.approx(peer.aic)
    assert gdcore.fit(x[:2, None], [0, 1], warm_start=fit).classes is None


def test_a_few_fractions_without_trials_stay_classes_unless_proportions_is_set():
    X, y = np.arange(60.0)[:, None], np.tile([0, 0.5, 1], 20)
    assert gdcore.fit(X, y, family="logistic").classes == [0, 0.5, 1]
    assert gdcore.fit(X, y, proportions=True).predict(X[:1]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("family", ["negative_binomial", "tweedie"])
def test_more_weights_than_rows_get_a_ridge(family):
    fit = gdcore.fit([[1, 3, 1, 0], [2, 1, 0, 1], [3, 2, 0, 0], [3, 5, 1, 0]], [0, 5, 158, 168], family=family)
    assert 0 < fit.options.l2 < np.inf
