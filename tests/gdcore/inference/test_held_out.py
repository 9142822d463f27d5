"""The held-out figures of a fit, against refits by scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import dummy, linear_model, metrics, model_selection

import gdcore
from gdcore.selection.splits import Splitter
from tests.tables import problem, public


def codes(fit):
    return {(notice.code, notice.column) for notice in fit.notices}


def one_by_one(peer, X, y, method="predict", groups=None):
    splits = model_selection.LeaveOneOut() if groups is None else model_selection.LeaveOneGroupOut()
    return model_selection.cross_val_predict(peer, X, y, cv=splits, method=method, groups=groups)


@pytest.mark.parametrize("options", [{}, {"method": "exact"}, {"l2": 0.3, "standardize": False}])
def test_least_squares_gives_exactly_the_figures_of_leaving_each_row_out(options):
    X, y = problem("linear", rows=60)
    expected = one_by_one(linear_model.Ridge(60 * options.get("l2", 0)), X, y)
    found = gdcore.fit(X, y, **options).held_out
    assert (found["method"], found["rows"]) == ("leave_one_out", 60)
    assert found["metrics"] == pytest.approx(
        {
            "loss": metrics.mean_squared_error(y, expected) / 2,
            "r2": metrics.r2_score(y, expected),
            "rmse": metrics.root_mean_squared_error(y, expected),
            "mae": metrics.mean_absolute_error(y, expected),
        }
    )
    assert found["baseline"]["loss"] == pytest.approx(y.var() / 2)


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_come_close_to_leaving_each_row_out(classes):
    X, y = problem("logistic", rows=120, columns=6, classes=classes)
    chances = one_by_one(linear_model.LogisticRegression(alpha=0, solver="newton-cholesky"), X, y, "predict_proba")
    fit, prior = gdcore.fit(X, y, family="logistic"), dummy.DummyClassifier().fit(X, y)
    assert fit.metrics["loss"] < 0.92 * metrics.log_loss(y, chances)
    assert fit.held_out["metrics"]["loss"] == pytest.approx(metrics.log_loss(y, chances), rel=0.01)
    assert fit.held_out["metrics"]["accuracy"] == pytest.approx(np.mean(chances.argmax(axis=1) == y), abs=0.01)
    expected = {"loss": metrics.log_loss(y, prior.predict_proba(X)), "accuracy": prior.score(X, y), "auc": 0.5}
    assert {name: fit.held_out["baseline"][name] for name in expected} == pytest.approx(expected)


def test_a_level_with_one_row_is_unseen_without_it():
    X, y = problem("linear", rows=40, columns=2)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(g=["only", *"pqr" * 13])
    options, errors = {"features": ["a", "b", "g"]}, []
    for row in range(40):
        others = np.arange(40) != row
        errors.append(gdcore.fit(frame[others], y[others], **options).predict(frame[~others])[0] - y[row])
    assert gdcore.fit(frame, y, **options).held_out["metrics"]["mae"] == pytest.approx(np.mean(np.abs(errors)))


@pytest.mark.parametrize("family", ["hinge", "quantile", "huber", "poisson", "gamma", "sigmoid"])
@pytest.mark.parametrize("rows", [300, 5_000])
def test_every_family_foretells_its_loss_on_new_rows(family, rows):
    X, y = problem(family, rows=rows, columns=12)
    fit = gdcore.fit(X, y, family=family)
    options = {"family": family, "huber_delta": fit.options.huber_delta}
    parts = model_selection.KFold(10, shuffle=True, random_state=0).split(X)
    real = np.mean([gdcore.fit(X[kept], y[kept], **options).evaluate(X[held], y[held])["loss"] for kept, held in parts])
    assert (
        fit.metrics["loss"] < fit.held_out["metrics"]["loss"] == pytest.approx(real, rel=0.06 if rows < 1000 else 0.01)
    )


def test_the_baseline_of_a_quantile_is_that_quantile():
    X, y = problem("quantile")
    expected = metrics.mean_pinball_loss(y, np.full(len(y), np.quantile(y, 0.9)), alpha=0.9)
    found = gdcore.fit(X, y, family="quantile", quantile=0.9, validation=(X, y)).held_out
    assert (found["method"], found["baseline"]["loss"]) == ("validation", pytest.approx(expected, rel=1e-3))


@pytest.mark.parametrize("options", [{}, {"learning_rate": 0.3, "epochs": 500}, {"search": {"l2": [0, 10]}}])
def test_folds_give_the_figures_of_refits_on_those_folds(options):
    X, y = problem("linear", rows=90)
    splits = list(Splitter(y, 0, 0).folds(3))
    expected = model_selection.cross_val_predict(linear_model.LinearRegression(), X, y, cv=splits)
    found = gdcore.fit(X, y, folds=3, **options).held_out
    assert (found["method"], found["rows"]) == ("folds", 90)
    assert found["metrics"]["r2"] == pytest.approx(metrics.r2_score(y, expected))


def test_it_is_null_only_for_plain_textbook_descent_and_tiny_tables():
    X, y = problem("linear")
    assert gdcore.fit(X, y, method="batch").held_out is None
    assert gdcore.fit(X[:8], y[:8]).held_out is None
    assert gdcore.fit(X, y, method="batch", validation_fraction=0.25).held_out["rows"] == 100


@pytest.mark.parametrize("options", [{}, {"method": "stochastic"}])
def test_a_warm_start_shows_how_the_earlier_model_did_on_the_new_rows(options):
    X, y = problem("linear")
    expected = linear_model.LinearRegression().fit(X[:300], y[:300]).score(X[300:], y[300:])
    found = gdcore.fit(X[300:], y[300:], warm_start=gdcore.fit(X[:300], y[:300]), **options).held_out
    assert (found["method"], found["rows"], found["metrics"]["r2"]) == ("before_update", 100, pytest.approx(expected))


def test_copies_of_a_row_leave_with_it():
    X, y = problem("linear", rows=40, columns=8)
    copies = np.arange(40).repeat(np.arange(40) % 3 + 4)
    expected = one_by_one(linear_model.LinearRegression(), X[copies], y[copies], groups=copies)
    assert gdcore.fit(X[copies], y[copies]).held_out["metrics"]["r2"] == pytest.approx(
        metrics.r2_score(y[copies], expected)
    )
    X = np.random.default_rng(0).normal(size=(40, 28))
    for options in ({"folds": 4}, {"validation_fraction": 0.2}):
        assert gdcore.fit(X[copies], y[copies], **options).held_out["metrics"]["r2"] < 0


def test_rows_of_few_possible_values_are_no_copies():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 1000)
    y = rng.random(1000) < 0.2 + 0.5 * x
    fit = gdcore.fit(x[:, None], y, validation_fraction=0.3)
    assert (fit.held_out["rows"], fit.held_out["metrics"]["loss"]) == (
        300,
        pytest.approx(fit.metrics["loss"], rel=0.15),
    )


def test_groups_stay_on_one_side():
    rng = np.random.default_rng(0)
    group = np.arange(600) % 30
    traits = rng.normal(size=(30, 20))[group] + 0.01 * rng.normal(size=(600, 20))
    frame = pd.DataFrame(traits).add_prefix("x").assign(site=group, y=rng.normal(size=30)[group] + rng.normal(size=600))
    assert gdcore.fit(frame, "y", exclude=["site"]).held_out["metrics"]["r2"] > 0.1
    for options in ({}, {"folds": 3}, {"validation_fraction": 0.2}):
        fit = gdcore.fit(frame, "y", group_column="site", **options)
        assert fit.held_out["metrics"]["r2"] < 0
        assert "site" not in fit.term_names


def test_time_runs_forwards():
    rng = np.random.default_rng(0)
    day, x = rng.permutation(600) // 3 + 7, rng.normal(size=600)
    frame = pd.DataFrame({"day": day, "x": x, "y": x * day / 100 + rng.normal(size=600)})

    def square_error(end, stop):
        past, future = frame[day - 7 < end], frame[(day - 7 >= end) & (day - 7 < stop)]
        peer = linear_model.LinearRegression().fit(past[["day", "x"]], past.y)
        return metrics.mean_squared_error(future.y, peer.predict(future[["day", "x"]]))

    cases = [({}, [(160, 200)]), ({"validation_fraction": 0.5}, [(100, 200)])]
    for options, periods in [*cases, ({"folds": 3}, [(50, 100), (100, 150), (150, 200)])]:
        found = gdcore.fit(frame, "y", time_column="day", **options).held_out
        assert found["metrics"]["rmse"] ** 2 == pytest.approx(np.mean([square_error(*one) for one in periods]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"group_column": "one"}, "too few different values of 'one'"),
        ({"group_column": "g", "folds": 3}, "too few different values of 'g'"),
        ({"time_column": "g"}, "no order"),
        ({"time_column": "gappy"}, "Row 4 has no value"),
        ({"group_column": "y"}, "is the target"),
        ({"group_column": "g", "features": ["g"]}, "cannot be in features"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(options, words):
    x = np.linspace(0, 1, 40)
    frame = pd.DataFrame({"x": x, "one": 1, "g": [*"ab" * 20], "gappy": np.where(x == x[3], np.nan, x), "y": np.sin(x)})
    with pytest.raises(gdcore.TrainingError, match=words):
        gdcore.fit(frame, "y", **options)


def test_monthly_records_of_customers_are_judged_on_other_customers():
    frame = pd.read_csv(public("telco_churn.csv"))
    monthly = frame.loc[frame.index.repeat(12)].assign(month=[*range(1, 13)] * len(frame))
    for options in ({}, {"validation_fraction": 0.2}):
        fit = gdcore.fit(monthly, "Churn", **options)
        assert ("group_identifier", "customerID") in codes(fit)
        assert fit.held_out["metrics"]["accuracy"] == pytest.approx(0.80, abs=0.02)


def test_the_base_rate_is_not_passed_off_as_skill():
    frame = pd.read_csv(public("amazon_access.csv.gz"))
    fit = gdcore.fit(frame, "ACTION", features=list(frame.columns[1:]))
    assert ("no_better_than_baseline", None) in codes(fit)
    assert fit.held_out["baseline"]["accuracy"] == pytest.approx(frame.ACTION.mean())
    assert not codes(gdcore.fit(*problem("logistic")))


@pytest.mark.parametrize(
    "leak",
    [np.round, lambda y: (y / 7).round(1), np.log, lambda y: -(y // 5), lambda y: pd.cut(y, 8).astype(str)],
)
def test_a_column_that_gives_the_target_away_is_named(leak):
    X, y = problem("linear")
    frame = pd.DataFrame(X).add_prefix("x").assign(made=leak(y + 20))
    assert {column for code, column in codes(gdcore.fit(frame, y)) if code == "target_leak"} == {"made"}
    assert ("target_leak", "made") in codes(gdcore.fit(frame.assign(made=y), y > 22))
    assert ("target_leak", "made") in codes(gdcore.fit(frame.assign(made=y), y.round()))


def test_evaluate_weighs_rows_as_training_did():
    X, y = problem("logistic")
    weights = np.random.default_rng(0).uniform(0.1, 5, len(y))
    frame = pd.DataFrame(X).add_prefix("x").assign(w=weights, y=y)
    fit = gdcore.fit(frame, "y", weight_column="w")
    found, chances, predicted = fit.evaluate(frame), fit.probabilities(frame), fit.predict(frame)
    peers = {"loss": (metrics.log_loss, chances), "auc": (metrics.roc_auc_score, chances[:, 1])}
    peers |= {"accuracy": (metrics.accuracy_score, predicted), "f1": (metrics.f1_score, predicted)}
    for name, (peer, given) in peers.items():
        assert found[name] == pytest.approx(peer(y, given, sample_weight=weights))


@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_a_sample_of_a_large_table_tells_how_far_its_training_loss_flatters(family):
    X, y = problem(family, rows=150_000, columns=60)
    fit = gdcore.fit(X, y)
    per_weight = 2 * fit.metrics["loss"] if family == "linear" else 1  # by Akaike's criterion
    assert fit.held_out["rows"] < 150_000
    assert fit.held_out["metrics"]["loss"] - fit.metrics["loss"] == pytest.approx(per_weight * 61 / 150_000, rel=0.1)


def test_rows_that_coincide_at_an_amount_of_zero_are_no_copies():
    rng = np.random.default_rng(0)
    X, y = (rng.exponential(size=(400, 1)) * (rng.random((400, 1)) < 0.1)), rng.random(400) < 0.5
    assert gdcore.fit(X, y).held_out["metrics"]["loss"] == pytest.approx(np.log(2), abs=0.02)


def test_parts_that_add_up_to_a_count_are_named():
    X, members = problem("poisson")
    guests = np.random.default_rng(0).poisson(3, len(X))
    frame = pd.DataFrame(X).add_prefix("x").assign(members=members, guests=guests)
    (notice,) = gdcore.fit(frame, members + guests, family="poisson", features=list(frame)).notices
    assert notice.code == "exact_fit"
    assert [name for name in frame if name in notice.message] == ["members", "guests"]


def test_leaving_out_is_exact_with_a_thousand_weights_too():
    X, y = problem("linear", rows=1100, columns=900)
    leverages = (np.linalg.qr(with_bias := np.c_[X, np.ones(1100)])[0] ** 2).sum(axis=1)
    errors = (y - with_bias @ np.linalg.lstsq(with_bias, y)[0]) / (1 - leverages)
    found = gdcore.fit(X, y, l2=0).held_out
    assert (found["method"], found["metrics"]["loss"]) == ("leave_one_out", pytest.approx(np.mean(errors**2) / 2))
