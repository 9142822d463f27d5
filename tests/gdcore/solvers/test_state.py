"""The same request gives the same bits: after a checkpoint, over a warm start, and at any number of threads."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import gdcore
from gdcore import storage
from gdcore.inputs import ArrayInput
from gdcore.matrix.threads import computing
from gdcore.selection.selection import Checkpoint, ModelSelection
from gdcore.solvers import textbook
from gdcore.terms.source import Source
from tests.tables import ROOT, problem

RUNS = [
    {"family": "logistic"},
    {"family": "logistic", "l1": 0.01, "class_weight": "balanced"},
    {"family": "quantile"},
    {"family": "huber", "validation_fraction": 0.2, "patience": 3},
    {"family": "linear", "method": "exact"},
    {"family": "linear", "method": "batch", "optimizer": "nesterov", "epochs": 12},
    {"family": "poisson", "method": "stochastic", "epochs": 8, "l1": 0.01},
    {"family": "logistic", "method": "minibatch", "optimizer": "adam", "order": "sample", "epochs": 9},
    {"family": "logistic", "search": {"l2": [0.1, 0.001]}, "folds": 2},
]


def run(X, y, options, reloading):
    source = Source(ArrayInput.learn(X, y, None, [X.shape[1] - 1])[1], options)
    selection, history = ModelSelection(source, options), []
    with computing():
        while not selection.done:
            if epoch := selection.step():
                history.append(epoch.metrics)
            if reloading and not selection.done:
                checkpoint = storage.load(Checkpoint, storage.save(selection.checkpoint))
                selection = ModelSelection(source, options, checkpoint=checkpoint)
        judged, (model, final) = selection.judged(), selection.finish()
    return model.table.tolist(), history, final.notices, final.stop_reason, judged


@pytest.mark.parametrize("rows", [300, 12_000])
@pytest.mark.parametrize("given", RUNS, ids=str)
def test_a_run_reloaded_after_every_step_ends_on_the_same_bits(given, rows, monkeypatch):
    monkeypatch.setattr(textbook, "STRETCH_CELLS", 6 * rows)  # so that steps end within an epoch
    X, y = problem(given["family"], rows)
    X = np.c_[X, np.arange(rows) % 3]
    assert run(X, y, gdcore.Options(**given), True) == run(X, y, gdcore.Options(**given), False)


def test_a_run_reloaded_around_its_switch_to_a_ridge_ends_on_the_same_bits():
    X, _ = problem("linear")
    X, y, options = np.c_[X, np.arange(400) % 3], X[:, 0] > X[:, 0].mean(), gdcore.Options(family="logistic")
    assert run(X, y, options, True) == run(X, y, options, False)


def test_fits_on_any_threads_hold_blas_to_one_and_let_it_go():
    def blas_threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    def inside():
        with computing():
            return blas_threads()

    before = blas_threads()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        assert [pool.submit(inside).result() for pool in (first, second, first)] == [{1}] * 3
    assert blas_threads() == before


def test_the_number_of_threads_changes_no_bit():
    script = (
        "import gdcore; from tests.tables import problem; X, y = problem('logistic', 200_000, 12)\n"
        "for method in 'auto', 'minibatch': print(gdcore.fit(X, y, method=method, epochs=3).weights.tolist())"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"GDCORE_THREADS": threads})
        for threads in ("1", "5")
    }
    assert len(outputs) == 1


@pytest.mark.parametrize("rate", [0.01, None])
@pytest.mark.parametrize("optimizer", ["plain", "momentum", "adam"])
@pytest.mark.parametrize("method", ["batch", "stochastic", "minibatch"])
def test_ten_epochs_and_ten_more_equal_twenty(method, optimizer, rate):
    X, y = problem("logistic")
    options = {
        "method": method,
        "optimizer": optimizer,
        "learning_rate": rate,
        "schedule": "constant",
        "init": "normal",
    }
    twenty, ten = gdcore.fit(X, y, epochs=20, **options), gdcore.fit(X, y, epochs=10, **options)
    more = gdcore.fit(X, y, warm_start=ten)
    assert ten.history + more.history == twenty.history
    assert more.weights.tolist() == twenty.weights.tolist()


@pytest.mark.parametrize("method", ["auto", "exact", "batch", "stochastic", "minibatch"])
def test_one_new_row_nudges_a_model(method):
    X, y = problem("linear")
    before = gdcore.fit(X, y, method=method)
    surprise = before.predict(X[:1]) + 10
    after = gdcore.fit(X[:1], surprise, warm_start=before)
    assert 0 < (after.predict(X[:1]) - before.predict(X[:1]))[0] < 1
    assert after.evaluate(X, y)["r2"] == pytest.approx(before.metrics["r2"], abs=0.005)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "batch", "epochs": 200},
        {"learning_rate": 0.5},
        {"optimizer": "adam", "epochs": 300},
        {"batch_size": 32, "learning_rate": 0.3, "epochs": 50},
    ],
    ids=str,
)
def test_one_new_row_does_not_replace_a_model_of_a_given_rate_or_length(options):
    X, y = problem("linear")
    before = gdcore.fit(X, y, **options)
    after = gdcore.fit(X[:1], y[:1] + 20, warm_start=before)
    assert after.evaluate(X, y)["r2"] == pytest.approx(before.metrics["r2"], abs=0.01)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
@pytest.mark.parametrize("x", [-40, 40, 100])
def test_a_far_row_moves_a_log_link_no_further_than_a_refit_would(family, x):
    X = np.arange(200.0)[:, None] % 20
    y = np.exp(0.5 + 0.15 * X[:, 0]).round()
    before, refit = gdcore.fit(X, y, family=family), gdcore.fit([*X, [x]], [*y, 10], family=family)
    moved = gdcore.fit([[x]], [10], warm_start=before).weights - before.weights
    assert 0 <= moved / (refit.weights - before.weights) < 1.5


def test_a_new_rows_weight_counts_against_those_of_the_old():
    X, y = problem("linear")
    before = gdcore.fit(X, y, row_weights=np.full(400, 1000))
    light, heavy = (
        gdcore.fit(X[:1], y[:1] + 20, row_weights=[weight], warm_start=before).bias - before.bias
        for weight in (10, 1000)
    )
    assert heavy / light == pytest.approx(100, rel=0.15)


def test_a_warm_start_keeps_holding_the_same_rows_out():
    X, y = problem("logistic")
    five, ten = (gdcore.fit(X, y, learning_rate=0.1, epochs=epochs, validation_fraction=0.2) for epochs in (5, 10))
    assert gdcore.fit(X, y, warm_start=five).history == ten.history[5:]
