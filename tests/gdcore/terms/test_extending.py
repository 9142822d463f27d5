"""A new term or family is one class: those of `toys.py` work everywhere, and the product knows nothing of them."""

import importlib
import re
import sqlite3
import sys
from contextlib import closing
from unittest.mock import patch

import numpy as np
import pandas as pd
import psycopg
import pytest
from scipy import linalg, optimize

import gdcore
from gdcore.objective.family import FAMILIES
from gdcore.terms.term import KINDS
from tests.gdserve.models.test_exports import check_onnx, check_sql
from tests.harness import Process
from tests.tables import ROOT

TOYS = "tests.gdcore.terms.toys"
PRIOR = np.diag([30, 60, 90, 120, 150]) - np.diag([10, 20, 30, 40], 1) - np.diag([10, 20, 30, 40], -1)
NAMES = ["curved@1", "curved@2", "curved@3", "curved@4", "group=b", "squared^2", "plain"]


def draw(rows, seed, reach):
    rng = np.random.default_rng(seed)
    curved, squared, plain = rng.uniform(-reach, reach, (3, rows))
    curved[::11], squared[::13] = np.nan, np.nan
    return pd.DataFrame({"curved": curved, "group": rng.choice(["a", "b"], rows), "squared": squared, "plain": plain})


TRAINING, FURTHER = draw(300, 0, reach=2), draw(40, 1, reach=5)


def hats(frame):
    knots = TRAINING.curved.quantile([0.1, 0.3, 0.5, 0.7, 0.9])
    return np.transpose([np.interp(frame.curved.fillna(TRAINING.curved.mean()), knots, peak) for peak in np.eye(5)])


def basis(frame):
    """A column for each of NAMES, and one for the bias."""
    squares = frame.squared.fillna(TRAINING.squared.mean()) ** 2
    return np.c_[hats(frame)[:, 1:], frame.group == "b", squares, frame.plain, np.ones(len(frame))]


EXACT = basis(TRAINING) @ [2, -1, 3, 0.5, 1, -0.7, 0.3, 4]
NOISY = EXACT + np.random.default_rng(2).standard_t(3, len(EXACT))
LEAST_SQUARES = np.linalg.lstsq(basis(TRAINING), NOISY)[0]
# Stochastic steps come to rest at the optimum only where it leaves no residuals.
FITS = {"auto": (NOISY, {}), "stochastic": (EXACT, {"method": "stochastic", "learning_rate": 0.05, "epochs": 300})}


def records(frame, **columns):
    frame = frame.assign(**columns)
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def coefficients(model):
    return [*model["weights"].values(), model["bias"]]


def close_to(expected, tolerance=1e-9):
    return pytest.approx(expected, abs=tolerance)


@pytest.fixture(scope="module")
def _toys():
    with patch.dict(KINDS), patch.dict(FAMILIES):
        importlib.import_module(TOYS)
        yield
        del sys.modules[TOYS]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """Of a server that has been restarted since it trained the model `toy`."""
    command = sys.executable, "-c", f"import {TOYS}, gdserve.cli; gdserve.cli.app(['serve'])"
    with Process(tmp_path_factory.mktemp("toys"), command, PYTHONPATH=ROOT) as server:
        server.api.train(records(TRAINING, y=NOISY), target="y", name="toy")
        server.kill()
        yield server.start().api
    assert "fault=" not in server.log


@pytest.mark.parametrize("method", FITS)
def test_toy_terms_train_to_least_squares_on_their_basis(api, method):
    y, options = FITS[method]
    model = api.fit(records(TRAINING, y=y), target="y", **options)
    assert list(model["weights"]) == NAMES
    assert coefficients(model) == close_to(np.linalg.lstsq(basis(TRAINING), y)[0])


@pytest.mark.usefixtures("_toys")
@pytest.mark.parametrize("method", FITS)
def test_toy_terms_train_and_predict_on_a_frame(method):
    y, options = FITS[method]
    fit, expected = gdcore.fit(TRAINING, y, **options), np.linalg.lstsq(basis(TRAINING), y)[0]
    assert fit.weight_names == NAMES
    assert [*fit.weights, fit.bias] == close_to(expected)
    assert fit.predict(FURTHER) == close_to(basis(FURTHER) @ expected)


def test_toy_terms_predict_and_explain_after_a_restart(api):
    reply, means = api.predict("toy", records(FURTHER), explain=True), basis(TRAINING).mean(axis=0)
    assert reply["predictions"] == close_to(basis(FURTHER) @ LEAST_SQUARES)
    assert reply["base_value"] == close_to(NOISY.mean())
    by_weight, found = (basis(FURTHER) - means) * LEAST_SQUARES, pd.DataFrame(reply["contributions"])
    assert list(found) == list(FURTHER)
    assert found.to_numpy() == close_to(np.c_[by_weight[:, :4].sum(axis=1), by_weight[:, 4:7]])
    assert {name for notice in reply["notices"] for name in notice["columns"]} == {"curved", "squared"}


def test_toy_terms_have_the_standard_errors_of_least_squares(api):
    X, summary = basis(TRAINING), api.summary("toy")
    variance = ((NOISY - X @ LEAST_SQUARES) ** 2).sum() / (len(X) - X.shape[1])
    errors = [entry["standard_error"] for entry in coefficients(summary)]
    assert errors == close_to(np.sqrt(variance * np.linalg.inv(X.T @ X).diagonal()))


def test_the_fit_plot_draws_a_toy_curve(api):
    job = api.train(records(TRAINING, y=NOISY), target="y", features=["curved"])
    svg = api.get(f"/v1/jobs/{job['id']}/plots/fit.svg").text
    (line,) = re.findall(r'<path d="([^"]*)"[^>]*stroke: #000000; stroke-width: 1.8', svg)
    x, y = np.array(re.findall(r"[-\d.]+", line), float).reshape(-1, 2).T
    low, high = TRAINING.curved.min(), TRAINING.curved.max()
    along = low + (high - low) * (1.1 * (x - x[0]) / (x[-1] - x[0]) - 0.05)
    heights = hats(pd.DataFrame({"curved": along})) @ np.linalg.lstsq(hats(TRAINING), NOISY)[0]
    assert len(x) > 5
    assert np.corrcoef(-y, heights)[0, 1] > 0.9999


@pytest.mark.parametrize("target", [NOISY, np.array(["low", "mid", "top"])[np.digitize(NOISY, [3, 5])]], ids=["1", "3"])
def test_toy_terms_export_to_onnx_and_sql(api, postgres, target):
    training, further = (frame.assign(shrunk=frame.curved * frame.plain) for frame in (TRAINING, FURTHER))
    model = api.fit(records(training, y=target), target="y")
    rows = [*records(further), dict.fromkeys(further)]
    check_onnx(api, model, rows)
    with closing(sqlite3.connect(":memory:")) as lite, psycopg.connect(postgres.new_database()) as big:
        check_sql(api, (lite, big), model, rows)


@pytest.mark.parametrize(
    "options", [{"l2": 0}, {"l2": 0.05}, {"method": "exact"}, {"method": "batch", "epochs": 600}], ids=str
)
def test_a_terms_own_prior_gives_the_closed_form(api, options):
    X = np.c_[hats(TRAINING), TRAINING.plain, np.ones(len(NOISY))]
    penalty = linalg.block_diag(PRIOR / len(X), options.get("l2", 0) * TRAINING.plain.var(ddof=0), 0)
    expected = np.linalg.solve(X.T @ X / len(X) + penalty, X.T @ NOISY / len(X))
    model = api.fit(
        records(pd.DataFrame(), shrunk=TRAINING.curved, plain=TRAINING.plain, y=NOISY), target="y", **options
    )
    assert coefficients(model) == close_to(expected)
    assert [notice["code"] for notice in model["notices"]] == ["missing_filled"]
    assert api.summary(model["id"])["bias"]["standard_error"] is None


def test_stochastic_steps_decay_a_term_by_its_own_prior(api):
    X = np.c_[hats(TRAINING), np.ones(len(NOISY))]
    w, penalty = np.zeros(6), linalg.block_diag(PRIOR / len(X), 0)
    for x, y in zip(X, NOISY, strict=True):
        w -= 0.01 * ((x @ w - y) * x + penalty @ w)
    options = {"order": "given", "learning_rate": 0.01, "epochs": 1, "standardize": False}
    model = api.fit(records(pd.DataFrame(), shrunk=TRAINING.curved, y=NOISY), target="y", **options)
    assert coefficients(model) == close_to(w)


@pytest.mark.usefixtures("_toys")
@pytest.mark.parametrize(
    ("options", "tolerance"), [({}, 1e-6), ({"method": "minibatch", "batch_size": 300, "epochs": 5000}, 1e-4)], ids=str
)
def test_a_toy_family_reaches_the_minimum_of_its_formula(api, options, tolerance):
    X = basis(TRAINING)
    best = optimize.minimize(lambda w: np.log(np.cosh(X @ w - NOISY)).mean(), LEAST_SQUARES, jac="3-point", tol=1e-10)
    fit = gdcore.fit(TRAINING, NOISY, family="logcosh", **options)
    model = api.fit(records(TRAINING, y=NOISY), target="y", family="logcosh", **options)
    assert [fit.metrics["loss"], model["metrics"]["loss"]] == close_to([best.fun] * 2)
    for predictions in (fit.predict(FURTHER), api.predict(model["id"], records(FURTHER))["predictions"]):
        assert predictions == close_to(basis(FURTHER) @ best.x, tolerance)
