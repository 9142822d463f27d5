"""The same request gives the same bits: after a checkpoint, over a warm start, and at any number of threads."""

import os
import subprocess
import sys

import numpy as np
import pytest

import gdcore
from gdcore import state
from gdcore.arrays import ArraySource, as_values
from gdcore.methods import textbook
from gdcore.parallel import computing
from gdcore.study import Progress, Study
from gdcore.targets import learn_target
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
    source = ArraySource(X, learn_target(as_values(y), options), None, [X.shape[1] - 1], None, None)
    study, history = Study(source, options), []
    with computing():
        while not study.done:
            if epoch := study.step():
                history.append(epoch.metrics)
            if reloading and not study.done:
                study = Study(source, options, progress=state.load(Progress, state.save(study.progress)))
        model, final = study.finish()
    return model.table.tolist(), history, final.notices, final.stop_reason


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
