"""Standard errors of each kind against R's, and the rows that a summary describes."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from tests.tables import as_csv, as_xy, customers, problem, public


@pytest.fixture(scope="module")
def api(server):
    return server.api


def errors(summary):
    return {name: entry["standard_error"] for name, entry in (summary["weights"] | {"bias": summary["bias"]}).items()}


@pytest.mark.parametrize(
    ("name", "options", "expected", "kind"),
    [
        ("precision_weights", {}, "standard_errors", "classical"),
        ("precision_weights", {"weight_kind": "frequency"}, "frequency_standard_errors", "classical"),
        ("gamma_weights", {}, "standard_errors", "classical"),
        ("gamma_weights", {"weight_kind": "frequency"}, "frequency_standard_errors", "classical"),
        ("quasi_poisson", {}, "quasi_standard_errors", "quasi_poisson"),
        ("quasi_poisson", {"standard_errors": "classical"}, "standard_errors", "classical"),
        ("robust", {"standard_errors": "robust"}, "standard_errors", "robust"),
        ("cluster_robust", {}, "standard_errors", "clustered"),
    ],
)
def test_standard_errors_are_rs(api, name, options, expected, kind):
    reference = json.loads(public("formula_references.json").read_text())["fits"][name]
    request = {key: value for key, value in reference["request"].items() if key != "standard_errors"}
    model = api.fit(public(reference["file"]), **request | options)
    summary = api.summary(model["id"])
    assert (summary["standard_errors"], errors(summary)) == (kind, pytest.approx(reference[expected], rel=1e-5))
    assert summary["deviance"] == pytest.approx(reference["deviance"])


def test_precision_weights_give_the_tests_of_weighted_least_squares(api):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=40), "y": rng.normal(size=40), "w": rng.uniform(500, 2000, 40)})
    peer = sm.WLS(frame.y, sm.add_constant(frame.x), frame.w).fit()
    summary = api.summary(api.fit(frame.to_dict("records"), target="y", weight_column="w")["id"])
    assert (summary["weights"]["x"]["p_value"], summary["aic"]) == pytest.approx((peer.pvalues["x"], peer.aic + 2))
    assert (summary["rows"], summary["residual_degrees_of_freedom"]) == (40, 38)


def test_survey_weights_on_classes_get_robust_errors_of_any_unit(api):
    (X, y), weights = problem("logistic", columns=1), np.random.default_rng(0).uniform(0.5, 3, 400)
    design, peer = sm.add_constant(X), sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), var_weights=weights).fit()
    influences = (design * (weights * (y - peer.mu))[:, None]) @ peer.cov_params()
    expected = np.sqrt((influences**2).sum(axis=0) * 400 / 398)
    for unit in (1, 1000.5):
        rows = pd.DataFrame({"x": X[:, 0], "y": y, "w": weights * unit}).to_dict("records")
        summary = api.summary(api.fit(rows, target="y", weight_column="w")["id"])
        assert (summary["standard_errors"], errors(summary)["x"]) == ("robust", pytest.approx(expected[1], rel=1e-5))


def test_robust_errors_of_several_classes_are_statsmodels(api):
    X, y = problem("logistic", classes=3, columns=2)
    peer = sm.MNLogit(y, sm.add_constant(X, prepend=False)).fit(disp=0, cov_type="HC0")
    summary = api.summary(api.fit(as_xy(X, y), family="logistic", standard_errors="robust")["id"])
    assert errors(summary)["c1"][1:] == pytest.approx(peer.bse[0] * (400 / 394) ** 0.5, rel=1e-5)


def test_a_large_job_that_converged_has_standard_errors(api):
    frame = pd.read_csv(public("bike_hour.csv")).drop(columns=["casual", "registered", "instant"])
    table = pd.concat([frame] * 8).to_csv(index=False).encode()
    job = api.train(table, target="cnt", family="poisson", categorical="hr")
    assert (job["stop_reason"], api.summary(job["model"]["id"])["reason"]) == ("converged", None)


def test_a_summary_of_rows_that_share_one_target_is_no_fault(api):
    seeds = [
        api.fit(
            as_xy(np.arange(10.0)[:, None] ** 2, [2.5] * 9 + [9]), family="linear", validation_fraction=0.3, seed=seed
        )
        for seed in range(4)
    ]
    assert {api.summary(model["id"])["rows"] for model in seeds} == {7}
    assert 0 in [api.summary(model["id"])["null_deviance"] for model in seeds]
    assert {api.delete(f"/v1/datasets/{model['dataset_id']}").status_code for model in seeds} == {204}


def test_a_summary_describes_exactly_the_rows_trained_on(api):
    rows = customers("linear", rows=120)
    rows = [row | {"note": None if number % 9 else "x"} for number, row in enumerate(rows)] * 2
    for options in ({"missing": "drop", "exclude": "note"}, {"validation_fraction": 0.3}, {"group_column": "plan"}):
        model = api.fit(as_csv(rows), target="y", **{"validation_fraction": 0.2} | options)
        summary = api.summary(model["id"])
        assert summary["deviance"] == pytest.approx(2 * summary["rows"] * model["metrics"]["loss"])


def test_evaluate_weighs_rows_as_training_did(api):
    rows = [row | {"w": 1 + 40 * (row["spend"] > 30)} for row in customers("linear")]
    model = api.fit(rows, target="y", weight_column="w")
    squares = (np.array(api.predict(model["id"], rows)["predictions"]) - [row["y"] for row in rows]) ** 2
    weighted = np.average(squares, weights=[row["w"] for row in rows]) / 2
    for table in (rows, as_csv(rows), {"dataset_id": model["dataset_id"]}):
        assert api.evaluate(model["id"], table)["loss"] == pytest.approx(weighted)
    reply = api.post(f"/v1/models/{model['id']}/evaluate", json=customers("linear")).json()
    assert (reply["metrics"]["loss"], reply["notices"][0]["code"]) == (pytest.approx(squares.mean() / 2), "unweighted")
