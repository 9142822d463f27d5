"""Smooth terms, and `formula=auto`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, metrics

import gdcore
from tests.tables import draw_target, public

SMOOTH = ["linear", "logistic", "sigmoid", "poisson", "negative_binomial", "gamma", "tweedie", "huber"]


def truth(frame):
    return np.sin(2 * frame.a) + frame.b * frame.c / 2 + frame.d / 2


def draw(family="linear", rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-2, 2, (rows, 5)), columns=[*"abcd", "noise"])
    return frame.assign(y=draw_target(rng, family, truth(frame).to_numpy()))


def codes(fit):
    return [notice.code for notice in fit.notices]


def test_a_curve_is_the_penalised_least_squares_fit_on_its_knots():
    frame = draw(rows=300)
    fit = gdcore.fit(frame, formula="y ~ s(a)", l2=0)
    knots = [float(name.removeprefix("s(a)@")) for name in fit.weight_names[1:]]
    hats = np.transpose([np.interp(frame.a, knots, peak) for peak in np.eye(len(knots))])
    steps, bends = (np.diff(np.eye(len(knots)), order, axis=0) for order in (1, 2))
    roughness = bends.T @ bends * len(knots) ** 2 / 16 + steps.T @ steps + np.eye(len(knots)) / len(knots) ** 2
    residuals, curve = frame.y - frame.a * fit.weights[0] - hats @ fit.weights[1:] - fit.bias, fit.weights[1:]
    strength = residuals @ hats @ curve / (curve @ roughness @ curve)
    assert hats.T @ residuals == pytest.approx(strength * roughness @ curve, abs=1e-6)
    assert [residuals.sum(), residuals @ frame.a] == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.parametrize(("waves", "noise"), [(0, 1), (1, 0.3), (12, 0.1)])
def test_smoothness_follows_the_data(waves, noise):
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 200)
    x = rng.uniform(size=4000)
    fit = gdcore.fit(x[:, None], np.sin(2 * np.pi * waves * x) + rng.normal(0, noise, 4000), formula="~ s(c1)")
    assert np.std(fit.predict(grid[:, None]) - np.sin(2 * np.pi * waves * grid)) < max(0.03, noise / 20)


def test_a_trend_goes_on_beyond_the_knots():
    rng, days = np.random.default_rng(0), np.arange(1200)
    frame = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    frame["y"] = days / 10 + 3 * (frame.day.dt.day_of_week > 4) + np.sin(days / 30) + rng.normal(0, 0.5, 1200)
    fit = gdcore.fit(frame[:1000], "y", formula="auto")
    assert "weekday(day)" in fit.options.formula
    assert fit.evaluate(frame[1000:])["rmse"] < 2


def test_shrunk_levels_are_the_best_linear_predictions():
    rng = np.random.default_rng(0)
    levels = np.repeat(np.arange(400), 4)
    frame = pd.DataFrame(
        {"g": np.char.add("L", levels.astype(str)), "y": rng.normal(size=400)[levels] + rng.normal(0, 2, 1600)}
    )
    means, found = frame.groupby("g").y.transform("mean"), gdcore.fit(frame, formula="y ~ s(g)").predict(frame)
    assert np.polyfit(means, found, 1)[0] == pytest.approx(1 / (1 + 4 / 4), abs=0.1)


@pytest.mark.parametrize("family", [*SMOOTH, "hinge", "quantile"])
def test_auto_finds_the_curve_and_the_pair_in_every_family(family):
    frame, further = draw(family), draw(family, seed=1)
    fit = gdcore.fit(frame, "y", family=family, formula="auto")
    assert "s(a)" in fit.term_names
    assert {"s(b, c)", "s(c, b)"} & set(fit.term_names)
    assert np.corrcoef(fit.scores(further), truth(further))[0, 1] > 0.95
    assert fit.stop_reason == "converged"
    assert codes(fit) == []


def test_auto_fits_several_classes_as_well_as_boosting():
    frame = draw(rows=6000)
    scores = np.c_[2 * truth(frame), frame.d**2, frame.a]
    frame["y"] = np.array(list("uvw"))[(scores + np.random.default_rng(1).gumbel(size=scores.shape)).argmax(axis=1)]
    train, test = frame[:3000], frame[3000:]
    peer = ensemble.HistGradientBoostingClassifier(early_stopping=True, random_state=0).fit(train.iloc[:, :5], train.y)
    loss = gdcore.fit(train, "y", formula="auto").evaluate(test)["loss"]
    assert loss < metrics.log_loss(test.y, peer.predict_proba(test.iloc[:, :5]))


def mixed(rows=2000, seed=0):
    frame, rng = draw(rows=rows, seed=seed), np.random.default_rng(seed + 10)
    hours, store = rng.integers(0, 24 * 200, rows), rng.integers(0, 60, rows)
    frame["when"], frame["store"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"), store
    frame["kind of"] = rng.choice(list("pqr"), rows)
    frame["note"] = [" ".join(rng.choice([f"w{n}" for n in range(60)], 5)) for _ in range(rows)]
    frame["y"] += 4 * (hours % 24 > 17) + 3 * np.sin(store) + 4 * frame.note.str.contains("w7") + 30
    frame["y"] += 3 * frame.d * (frame["kind of"] == "q") + 6 * (is_empty := rng.random(rows) < 0.1)
    return frame.assign(noise=frame.noise.mask(is_empty))


@pytest.mark.parametrize("left", ["y", "log(y)"])
def test_the_chosen_formula_gives_the_same_model_again(left):
    frame = mixed()
    chosen = gdcore.fit(frame, formula=f"{left} ~ auto")
    expected = {"s(a)", "s(hour(when))", "s(factor(store))", "text(note)", "is.na(noise)", "s(d, kind of)"}
    assert expected <= set(chosen.term_names)
    again = gdcore.fit(frame, formula=chosen.options.formula)
    assert again.weight_names == chosen.weight_names
    assert again.predict(frame) == pytest.approx(chosen.predict(frame), rel=1e-9)
    assert pickle.loads(pickle.dumps(chosen)).terms == chosen.terms


def test_without_evidence_auto_is_the_linear_model():
    frame = pd.read_csv(public("penguins.csv"))
    auto, linear = gdcore.fit(frame, "species", formula="auto"), gdcore.fit(frame, "species")
    assert auto.probabilities(frame) == pytest.approx(linear.probabilities(frame))


def test_held_out_figures_do_not_flatter_the_choice_of_terms():
    """On noise, where all that is chosen is chosen by chance."""
    ratios = []
    for seed in range(8):
        X, y = np.split(np.random.default_rng(seed).normal(size=(150, 16)), [15], axis=1)
        held_out = gdcore.fit(X, y, formula="auto").held_out
        ratios.append(held_out["metrics"]["loss"] / held_out["baseline"]["loss"])
    assert np.mean(ratios) > 1


@pytest.mark.parametrize("rows", [1500, 6000, 30_000])
def test_held_out_figures_are_those_of_new_rows(rows):
    fit = gdcore.fit(draw(rows=rows), "y", formula="auto")
    assert fit.held_out["metrics"]["loss"] == pytest.approx(fit.evaluate(draw(rows=30_000, seed=1))["loss"], rel=0.1)
    assert fit.held_out["metrics"]["loss"] > fit.metrics["loss"]


def test_records_of_one_owner_are_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    owners = pd.DataFrame(rng.normal(size=(400, 4)), columns=[*"abc", "y"]).assign(y=lambda rows: rows.y + rows.a)
    records = owners[:100].loc[np.arange(100).repeat(30)].reset_index(names="owner")
    records["y"] += rng.normal(0, 0.2, 3000)
    fit = gdcore.fit(records, "y", formula="auto", group_column="owner")
    assert fit.evaluate(owners[100:])["loss"] < 0.65


def test_auto_does_not_depend_on_order_units_or_the_unit_of_weights():
    frame = draw().assign(w=np.random.default_rng(0).uniform(0.5, 2, 3000))
    changed = frame.assign(a=frame.a * 1e6 + 5, y=frame.y / 1e4, w=frame.w * 1e3)
    first, second = (gdcore.fit(one, "y", formula="auto", weight_column="w") for one in (frame, changed[::-1]))
    assert second.predict(changed) * 1e4 == pytest.approx(first.predict(frame), abs=1e-4)


@pytest.mark.parametrize("options", [{"method": "exact"}, {"optimizer": "adam"}, {"method": "minibatch"}], ids=str)
def test_every_method_trains_a_curve_towards_one_optimum(options):
    frame = draw(rows=200)
    best, found = (gdcore.fit(frame, formula="y ~ s(a) + d", l2=0, **own) for own in ({}, options))
    assert found.metrics["loss"] == pytest.approx(best.metrics["loss"], rel=0.02)


@pytest.mark.parametrize("formula", ["y ~ s(a) + b * c + d", "auto"])
def test_warm_starts_gain_most_of_what_a_refit_does(formula):
    frame, further = draw(rows=6000), draw(rows=20_000, seed=1)
    first = updated = gdcore.fit(frame[:1000], "y", formula=formula)
    for start in range(1000, 6000, 1000):
        updated = gdcore.fit(frame[start : start + 1000], warm_start=updated)
    refit = gdcore.fit(frame, "y", formula=first.options.formula)
    before, after, best = (fit.evaluate(further)["loss"] for fit in (first, updated, refit))
    assert before - after > 0.7 * (before - best) > 0


def test_pairs_of_rare_levels_take_amazon_past_its_linear_model():
    fit = gdcore.fit(pd.read_csv(public("amazon_access.csv.gz")), "ACTION", formula="auto")
    assert fit.held_out["metrics"]["auc"] > 0.87


@pytest.mark.parametrize("family", ["linear", "logistic", "poisson"])
def test_a_notice_tells_where_auto_would_clearly_gain(family):
    frame = draw(family)
    assert codes(gdcore.fit(frame, "y", family=family)) == ["nonlinear_pattern"]
    straight = frame.assign(y=draw_target(np.random.default_rng(1), family, (frame.a + frame.b).to_numpy()))
    for penalty in ({}, {"l2": 1.0}, {"l2": 100.0}, {"l1": 0.2}):
        assert "nonlinear_pattern" not in codes(gdcore.fit(straight, "y", family=family, **penalty))
    assert codes(gdcore.fit(straight, "y", family=family)) == []
    assert codes(gdcore.fit(frame, "y", family=family, l2=1e-3)) == ["nonlinear_pattern"]


def test_terms_are_drawn_as_explain_gives_them():
    frame = draw()
    fit = gdcore.fit(frame, formula="y ~ s(a) + s(b, c) + poly(d, 2)")
    terms, parts = (
        {term["name"]: term for term in fit.terms},
        dict(zip(fit.term_names, fit.explain(frame)[1].T, strict=True)),
    )
    assert [term["importance"] for term in fit.terms] == sorted(
        (term["importance"] for term in fit.terms), reverse=True
    )
    for name, term in terms.items():
        assert term["importance"] == pytest.approx(abs(parts[name]).mean())
        grid = np.meshgrid(*(axis["values"] for axis in term["axes"]), indexing="ij")
        rows = pd.DataFrame(
            dict.fromkeys("abcd", 0) | {axis["name"]: own.ravel() for axis, own in zip(term["axes"], grid, strict=True)}
        )
        assert np.ravel(term["effects"]) == pytest.approx(fit.explain(rows)[1][:, fit.term_names.index(name)])


def test_the_lasso_beside_a_curve_meets_the_conditions_of_its_optimum():
    frame = draw()
    fit = gdcore.fit(frame, formula="y ~ s(a) + s(b, c) + d + noise", l1=0.3)
    weights, residuals = dict(zip(fit.weight_names, fit.weights, strict=True)), frame.y - fit.predict(frame)
    assert weights["noise"] == 0
    assert residuals @ frame.d / frame.d.std(ddof=0) / len(frame) == pytest.approx(0.3, abs=0.01)
    assert fit.metrics["loss"] < 1.05 * gdcore.fit(frame, formula=fit.options.formula).metrics["loss"]


def test_a_forecast_takes_its_seasons_from_the_months():
    days = pd.date_range("2015-01-01", periods=3365)
    season, noise = 3 * np.sin(2 * np.pi * days.day_of_year / 365.25), np.random.default_rng(0).normal(0, 0.3, 3365)
    frame = pd.DataFrame({"t": days, "y": np.arange(3365) * 0.002 + season + noise})
    assert gdcore.fit(frame[:3000], "y", formula="auto", time_column="t").evaluate(frame[3000:])["r2"] > 0.9
    assert "no_forecast" in codes(gdcore.fit(frame[:3000], "y", formula="auto"))


def test_a_slope_for_each_of_many_levels_is_found():
    rng = np.random.default_rng(0)
    levels, x = rng.integers(300, size=12_000), rng.normal(size=12_000)
    y = rng.normal(size=300)[levels] * x + rng.normal(0, 0.5, 12_000)
    fit = gdcore.fit(pd.DataFrame({"g": [f"g{level}" for level in levels], "x": x, "y": y}), "y", formula="auto")
    assert fit.held_out["metrics"]["r2"] > 0.6


@pytest.mark.parametrize(
    "options",
    [{"formula": "s(g)", "baselines": {"g": "b"}}, {"formula": "a + offset(b)", "offset_column": "b"}],
    ids=["no baseline", "one offset twice"],
)
def test_an_option_that_the_formula_undoes_or_repeats_is_refused(options):
    with pytest.raises(gdcore.TrainingError, match=r"baseline|same offset"):
        gdcore.fit(draw(rows=90).assign(g=[*"abc"] * 30), "y", **options)


def test_a_warm_start_may_repeat_the_request_for_auto():
    frame = draw("gamma", rows=600)
    first = gdcore.fit(frame, formula="log(y) ~ auto")
    assert gdcore.fit(frame, formula="log(y) ~ auto", warm_start=first).options.formula == first.options.formula


def test_useless_columns_under_the_lasso_do_not_hide_a_pattern():
    X = (random := np.random.default_rng(0)).normal(size=(1000, 50))
    frame = pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] + X[:, 1] ** 2 + random.normal(size=1000))
    assert "nonlinear_pattern" in codes(gdcore.fit(frame, "y", l1="auto"))
