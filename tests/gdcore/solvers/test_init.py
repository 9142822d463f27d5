"""Given first weights, and a worked example.

From w = (0.5, −1) and b = 1, the rows below score −0.5, 1 and 2.5, so their errors are −1.5, −2 and −1.5.
The mean gradient is (−10/3, −5/3) and −5/3. One step at the rate 0.3 ends at w = (1.5, −0.5) and b = 1.5.
"""

import json
import subprocess

import numpy as np
import pandas as pd
import pydantic
import pytest

import gdcore
from tests.harness import GDSERVE, environment, refused
from tests.tables import as_csv, problem

ROWS = [{"a": 1, "b": 2, "y": 1}, {"a": 2, "b": 1, "y": 3}, {"a": 3, "b": 0, "y": 4}]
TABLE = pd.DataFrame(ROWS)
STEP = {"target": "y", "learning_rate": 0.3, "epochs": 1, "standardize": False}
IN_ORDER, BY_NAME = {"weights": [0.5, -1], "bias": 1}, {"weights": {"b": -1, "a": 0.5}, "bias": 1}
AFTER = pytest.approx([1.5, -0.5, 1.5])


def numbers(fit):
    return [*fit["weights"].values(), fit["bias"]] if isinstance(fit, dict) else [*fit.weights, fit.bias]


@pytest.mark.parametrize("init", [IN_ORDER, BY_NAME, {"weights": np.array([0.5, -1]), "bias": np.float32(1)}])
def test_python_follows_the_worked_example(init):
    assert numbers(gdcore.fit(TABLE, init=init, **STEP)) == AFTER


def test_stochastic_steps_follow_it_row_by_row():
    # The errors met are −1.5, −1.25 and −0.025.
    options = STEP | {"learning_rate": 0.1, "order": "given", "init": IN_ORDER}
    assert numbers(gdcore.fit(TABLE, **options)) == pytest.approx([0.9075, -0.575, 1.2775])


@pytest.mark.parametrize("init", [IN_ORDER, BY_NAME])
def test_the_service_follows_it_from_json_and_from_a_form_and_repeats_it(server, init):
    for job in (
        server.api.train(ROWS, init=init, **STEP),
        server.api.train(as_csv(ROWS), init=json.dumps(init), **STEP),
    ):
        assert numbers(job["model"]) == AFTER
        assert job["hyperparameters"]["init"] == job["model"]["hyperparameters"]["init"] == init
        assert numbers(server.api.fit(ROWS, **job["hyperparameters"])) == AFTER


def test_the_command_follows_it(server):
    flags = ["--target", "y", "--learning-rate", "0.3", "--epochs", "1", "--standardize", "false", "--json"]
    command = [GDSERVE, "train", "-", *flags, "--init", json.dumps(BY_NAME)]
    done = subprocess.run(command, input=as_csv(ROWS), capture_output=True, env=environment(GDSERVE_URL=server.url))
    assert done.returncode == 0, done.stderr
    assert numbers(json.loads(done.stdout)["model"]) == AFTER


def test_with_scaled_columns_the_start_is_still_in_their_own_units():
    # Centred, the gradient is (0, 0): the errors are symmetric. So only the bias moves, by 0.3 · 5/3.
    fit = gdcore.fit(TABLE, init=IN_ORDER, **STEP | {"standardize": True})
    assert numbers(fit) == pytest.approx([0.5, -1, 1.5])


@pytest.mark.parametrize("standardize", [True, False])
def test_a_constant_column_and_a_level_count_in_the_start(standardize):
    table = TABLE.assign(one=2, kind=["u", "v", "v"])
    init = {"weights": {"a": 0.5, "one": 3, "kind=v": 10}, "bias": 1}
    options = STEP | {"learning_rate": 1e-12, "standardize": standardize, "features": ["a", "one", "kind"]}
    assert gdcore.fit(table, init=init, **options).predict(table) == pytest.approx([7.5, 18, 18.5])


def test_several_classes_start_from_a_list_each():
    X, y = problem("logistic", columns=2, classes=3)
    weights, bias = np.array([[0.0, 0.1, -0.1], [0.02, 0, 0.01]]), np.array([0.5, 0, -0.5])
    odds = np.exp(X @ weights + bias)
    errors = odds / odds.sum(axis=1, keepdims=True) - np.eye(3)[y]
    expected = np.vstack([weights - 1e-3 * X.T @ errors / 400, bias - 1e-3 * errors.mean(axis=0)])
    for given in (weights, {"c1": weights[0], "c2": weights[1]}, list(weights)):
        init = {"weights": given, "bias": bias}
        fit = gdcore.fit(X, y, family="logistic", init=init, learning_rate=1e-3, epochs=1, standardize=False)
        assert np.vstack([fit.weights, fit.bias]) == pytest.approx(expected - expected[:, :1])


def test_every_fit_of_a_search_starts_there(server):
    rows = [{"x": x, "y": 2 * x + 1 + (-1) ** x} for x in range(12)]
    options = STEP | {"init": {"weights": [2], "bias": 1}, "search": {"learning_rate": [1e-12, 1e-11]}, "folds": 3}
    del options["learning_rate"]
    fit = gdcore.fit(pd.DataFrame(rows), **options)
    assert [trial.mean("loss") for trial in fit.trials] == pytest.approx([0.5, 0.5])
    assert numbers(fit) == pytest.approx([2, 1])
    assert numbers(server.api.fit(rows, **options)) == pytest.approx([2, 1])


def test_a_warm_start_takes_the_second_step(server):
    # The errors are now 1, 1 and 2, and the gradient is (3, 1) and 4/3.
    second = pytest.approx([0.6, -0.8, 1.1])
    first = gdcore.fit(TABLE, init=IN_ORDER, **STEP)
    assert numbers(gdcore.fit(TABLE, warm_start=first)) == second
    assert numbers(gdcore.fit(TABLE, warm_start=first, init=IN_ORDER)) == second
    assert numbers(server.api.fit(ROWS, warm_start=server.api.fit(ROWS, init=BY_NAME, **STEP)["id"])) == second
    with pytest.raises(gdcore.TrainingError, match="Leave init out"):
        gdcore.fit(TABLE, warm_start=first, init={"bias": 2})


def test_the_method_auto_reaches_the_optimum_from_there():
    X, y = problem("linear")
    fit = gdcore.fit(X, y, init={"weights": [5, -5, 5, -5], "bias": 100})
    assert numbers(fit) == pytest.approx(np.linalg.lstsq(np.c_[X, np.ones(400)], y)[0])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"init": {"weights": [1]}}, "lists 1 weights, and the model has 2: 'a', 'b'"),
        ({"init": {"weights": {"A": 1}}}, "Did you mean 'a'"),
        ({"init": {"weights": {"a": [1, 2]}}}, "'a' should be one number"),
        ({"init": {"bias": 1}, "family": "logistic"}, "a list of 3 numbers"),
        ({"init": {"bias": 1}, "fit_bias": False}, "fit_bias is false"),
        ({"init": {"bias": 1}, "method": "exact"}, "cannot use init"),
        ({"init": {"bias": 1e4}, "family": "poisson"}, "init"),
        ({"init": {"bias": 1e4}, "family": "poisson", "method": "batch"}, "init"),
    ],
)
def test_a_start_that_does_not_fit_the_model_is_refused(server, options, words):
    with pytest.raises(gdcore.TrainingError, match=words):
        gdcore.fit(TABLE, "y", **options)
    assert words in refused(server.api.send_train(ROWS, target="y", **options), 422)["detail"]


@pytest.mark.parametrize(
    ("init", "words"),
    [({"weight": [1, 2]}, "keys weights and bias"), ({"weights": [1, "x"]}, "number"), ({"bias": True}, "number")],
)
def test_a_malformed_start_is_refused(server, init, words):
    with pytest.raises(pydantic.ValidationError, match=words):
        gdcore.fit(TABLE, "y", init=init)
    detail = refused(server.api.send_train(ROWS, target="y", init=init), 422)["detail"]
    assert "init" in detail
    assert words in detail


@pytest.mark.parametrize(
    ("options", "noticed"),
    [
        ({"learning_rate": 0.1}, True),
        ({"learning_rate": 0.1, "method": "stochastic"}, True),
        ({"learning_rate": 0.1, "standardize": True}, False),
        ({"learning_rate": 0.1, "standardize": False}, False),
        ({"method": "batch"}, False),
        ({}, False),
    ],
)
def test_a_given_rate_on_scaled_columns_gets_a_notice(server, options, noticed):
    options = {"target": "y", "epochs": 2, **options}
    assert ("standardized" in [notice.code for notice in gdcore.fit(TABLE, **options).notices]) == noticed
    assert ("standardized" in [notice["code"] for notice in server.api.train(ROWS, **options)["notices"]]) == noticed


def test_columns_that_are_standard_already_get_no_notice():
    table = pd.DataFrame({"x": [-1, 1, -1, 1], "y": [0.5, 2, 1, 3]})
    assert "standardized" not in [notice.code for notice in gdcore.fit(table, "y", learning_rate=0.1).notices]
