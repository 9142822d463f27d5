"""From a table to weights, over HTTP."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes

from tests import textbook
from tests.harness import ok, refused
from tests.tables import as_csv, as_xy, customers, noisy_line, problem, public, references

LINE = as_xy(*noisy_line())
ROWS = customers()


def codes(job):
    return [notice["code"] for notice in job["notices"]]


def test_the_tutorials_losses_and_accuracies_are_reproduced(api):
    tutorial = references()["tutorial"]
    items = api.epochs(api.train(public(tutorial["file"]), **tutorial["request"])["id"])
    assert [items[epoch]["loss"] for epoch in tutorial["epochs"]] == pytest.approx(tutorial["loss"], abs=1e-12)
    assert [items[epoch]["accuracy"] for epoch in tutorial["epochs"]] == tutorial["accuracy"]


def test_the_optimizers_match_torch(api):
    torch = references()["optimizers"]
    for optimizer, result in torch["results"].items():
        model = api.fit(
            public(torch["file"]), **torch["request"], optimizer=optimizer, learning_rate=result["learning_rate"]
        )
        assert [*model["weights"].values(), model["bias"]] == pytest.approx(
            [*result["weights"], result["bias"]], abs=1e-9
        )


@pytest.mark.parametrize("with_ones", [False, True])
@pytest.mark.parametrize(("method", "batch_size"), [("batch", 100), ("stochastic", 1), ("minibatch", 32)])
def test_each_epoch_matches_a_plain_loop(api, method, batch_size, with_ones):
    X, y = noisy_line()
    X = np.c_[np.ones(100), X] if with_ones else X
    options = {"method": method, "learning_rate": 0.05, "epochs": 30, "order": "given", "standardize": False}
    job = api.train(as_xy(X, y), **options, fit_bias=not with_ones)
    path = textbook.descend(X.tolist(), y.tolist(), "linear", 0.05, 30, batch_size, fit_bias=not with_ones)
    for item, (weights, bias, loss) in zip(api.epochs(job["id"], weights=True), path, strict=True):
        assert [*item["weights"].values(), item["bias"], item["loss"]] == pytest.approx(
            [*weights, bias, loss], abs=1e-10
        )
    assert (job["stop_reason"], job["progress"]["epochs_run"]) == ("epochs", 30)


@pytest.mark.parametrize("method", ["exact", "auto"])
def test_exact_and_auto_match_least_squares(api, method):
    X, y = noisy_line()
    slope, intercept = np.polyfit(X[:, 0], y, 1)
    model = api.fit(LINE, method=method)
    assert (model["weights"]["c1"], model["bias"]) == pytest.approx((slope, intercept), abs=1e-12)
    model = api.fit(as_xy(np.c_[np.ones(100), X], y), method=method, fit_bias=False)
    assert (model["weights"], model["bias"]) == (pytest.approx({"c1": intercept, "c2": slope}, abs=1e-12), 0)


def test_admissions_gives_the_model_of_the_contract(api):
    job = api.train(public("admissions.csv"), target="admit")
    model = job["model"]
    assert (job["status"], job["stop_reason"], job["notices"], job["error"]) == ("succeeded", "converged", [], None)
    assert {"family": "logistic", "method": "auto", "l2": 0.0}.items() <= job["hyperparameters"].items()
    assert (model["target"], model["classes"]) == ("admit", [0, 1])
    assert model["weights"] == pytest.approx({"gre": 0.002294, "gpa": 0.777, "rank": -0.56}, rel=2e-4)
    assert model["bias"] == pytest.approx(-3.4495, abs=5e-5)
    assert model["metrics"] == pytest.approx({"loss": 0.5743, "accuracy": 0.705}, abs=5e-5)


def test_unscaled_diabetes_needs_no_tuning(api):
    table = as_xy(*load_diabetes(return_X_y=True, scaled=False))
    assert round(api.fit(table)["metrics"]["r2"], 4) == 0.5177
    job = api.train(table, method="stochastic")
    assert job["model"]["metrics"]["r2"] >= 0.51
    assert [name for name, value in job["hyperparameters"].items() if value == "auto"] == []


def test_the_hyperparameters_of_a_job_repeat_it(api):
    first = api.train(ROWS, target="y", method="minibatch", optimizer="adam")
    assert api.fit(ROWS, **first["hyperparameters"])["weights"] == first["model"]["weights"]


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({"learning_rate": 0.1}, "batch"),
        ({"order": "given"}, "stochastic"),
        ({"batch_size": 8}, "minibatch"),
        ({"epochs": 3}, "auto"),
    ],
)
def test_a_descent_option_implies_its_method(api, options, method):
    assert api.train(LINE, **options)["hyperparameters"]["method"] == method


def test_every_way_to_send_a_table_gives_the_same_model(api):
    expected, names = api.fit(as_csv(ROWS), target="y")["weights"], list(ROWS[0])
    for table in (
        ROWS,
        {"rows": ROWS},
        {"columns": names, "rows": [list(row.values()) for row in ROWS]},
        as_csv(ROWS).decode(),
    ):
        assert api.fit(table, target="y")["weights"] == expected
    assert ok(api.post("/v1/train?target=y", content=as_csv(ROWS)))["model"]["weights"] == expected
    assert list(api.fit(as_csv(ROWS).split(b"\n", 1)[1])["weights"].values()) == list(expected.values())
    assert api.finished(api.submit(api.upload(as_csv(ROWS)), target="y"))["model"]["weights"] == expected


def test_train_can_add_the_predictions_of_its_rows(api):
    job = api.train(ROWS, target="y", predictions=True)
    expected = api.predict(job["model"]["id"], ROWS)
    assert (job["predictions"], job["probabilities"]) == (expected["predictions"], expected["probabilities"])


def test_a_diverged_job_has_no_model_and_names_a_rate_that_works(api):
    problem = refused(api.send_train(LINE, learning_rate=50, epochs=500), 422, "diverged")
    job = api.job(problem["job_id"])
    assert (job["status"], job["model"], job["error"]["code"]) == ("failed", None, "diverged")
    assert all(np.isfinite(item["loss"]) for item in api.epochs(job["id"]))
    assert codes(api.train(LINE, learning_rate=problem["learning_rate"], epochs=500)) == []


def test_the_verdict_comes_as_notices(api):
    assert codes(api.train(LINE, learning_rate=0.01, epochs=5)) == ["not_converged"]
    assert codes(api.train(LINE, learning_rate=2.01, epochs=5)) == ["loss_increasing", "not_converged"]


def test_classes_keep_their_type_and_several_are_relative_to_the_first(api):
    X, y = problem("logistic", classes=3)
    for labels in (["a", "b", "c"], [-1, 5, 10], [0.5, 1.5, 2.5]):
        model = api.fit(as_xy(X, np.array(labels)[y]), family="logistic")
        assert repr(model["classes"]) == repr(labels)
        assert [weight[0] for weight in (*model["weights"].values(), model["bias"])] == [0] * 5
    assert repr(api.fit(as_xy(X, y == 1))["classes"]) == "[False, True]"


@pytest.mark.parametrize(
    ("table", "options", "code", "words"),
    [
        (b"", {}, "no_rows", "no rows"),
        (b"a,b\n", {"target": "b"}, "no_rows", "no rows"),
        (b"a,b\n1,2\n3,4,5\n6,7\n", {"target": "b"}, "ragged_row", "2"),
        (b"a,b\n1,x\n2,x\n3,x\n", {"target": "b"}, "one_class", "'x'"),
        (b"a,b\n1,x\n2,NA\n3,y\n", {"target": "b"}, "ambiguous_class", "missing_values"),
        (b"a,b\n1,2\n1,3\n1,7\n", {"target": "b"}, "no_features", "'a' was left out"),
        (b"a,a=y,b\nx,1,2\ny,2,3\nx,4,7\n", {"target": "b"}, "duplicate_weight_name", "'a=y'"),
        (ROWS, {}, "target_required", "'age', 'plan'"),
        (ROWS, {"target": "spent"}, "unknown_column", "Did you mean 'spend'"),
        (ROWS, {"target": "y", "learning_rate": -1}, "invalid_option", "learning_rate cannot be '-1'"),
        (as_csv(ROWS), {"target": "y", "learning_rate": "nan"}, "invalid_option", "learning_rate"),
        (as_csv(ROWS), {"target": "y", "epochs": "many"}, "invalid_option", "'auto'"),
        (as_csv(ROWS), {"target": "y", "features": "age,spend"}, "unknown_column", "repeat the field"),
        (as_csv(ROWS), {"target": ["y", "age"]}, "invalid_option", "twice"),
        (ROWS, {"target": "y", "learnig_rate": 1}, "unknown_option", "Did you mean 'learning_rate'"),
        (ROWS, {"target": "y", "method": "exact"}, "conflicting_options", "least squares"),
        (ROWS, {"target": "y", "features": ["y"]}, "conflicting_options", "the target"),
        (ROWS, {"target": "y", "positive_class": 7}, "unknown_class", "'7'"),
        (ROWS, {"target": "y", "missing": "error"}, "missing_value", "Row 31"),
        (ROWS, {"target": "plan", "family": "linear"}, "target_out_of_range", "family=logistic"),
        (ROWS, {"target": "y", "weight_column": "age"}, "invalid_weight", "row 31"),
        (as_xy([[1], [2], [4]] * 5, [1, 2, 3] * 5), {}, "ambiguous_family", "Set family"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause_and_leaves_nothing(api, table, options, code, words):
    before = ok(api.get("/v1/datasets?limit=1"))["items"]
    assert words in refused(api.send_train(table, **options), 422, code)["detail"]
    assert ok(api.get("/v1/datasets?limit=1"))["items"] == before


def test_malformed_requests_are_problems(api):
    refused(api.post("/v1/train", content=b'{"data": [1, '), 400, "malformed_json")
    refused(api.post("/v1/jobs", content=b"[]"), 422, "invalid_body")
    refused(api.post("/v1/jobs", json={}), 422, "invalid_option")
    refused(api.post("/v1/jobs", json={"dataset_id": "ds_\0"}), 404, "dataset_not_found")
    refused(api.post("/v1/train", files={"table": b"a,b\n1,2\n"}), 422, "unknown_option")
    refused(api.post("/v1/train", files={"target": (None, "y")}), 422, "file_required")
    refused(api.post("/v1/train", content=b"x", headers={"content-type": "multipart/form-data; boundary=b"}), 400)
    refused(api.get("/v1/jobs?limit=0"), 422, "invalid_option")
    refused(api.get("/v1/nothing"), 404)
    refused(api.put("/v1/train"), 405)
