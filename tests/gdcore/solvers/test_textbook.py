"""Textbook descent, and the verdict on it."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gdcore
from gdcore.matrix.blocks import new_block
from gdcore.matrix.design import Design, block_rows
from gdcore.matrix.layout import Layout, Span
from gdcore.solvers import orders
from tests import textbook
from tests.tables import FAMILIES, noisy_line, problem

METHODS = ["batch", "stochastic", "minibatch"]
OPTIMIZERS = ["plain", "momentum", "nesterov", "adagrad", "rmsprop", "adadelta", "adam"]


def codes(fit):
    return [notice.code for notice in fit.notices]


def losses(fit):
    return [item["loss"] for item in fit.history]


@given(
    family=st.sampled_from(list(textbook.SLOPES)),
    rows=st.integers(20, 600),
    batch_size=st.sampled_from([1, 3, 32, 300, 1000]),
    fit_bias=st.booleans(),
    l2=st.sampled_from([0.0, 0.1]),
)
def test_descent_is_the_plain_loop_of_the_formula(family, rows, batch_size, fit_bias, l2):
    X, y = problem(family, rows, columns=3, seed=rows)
    X /= abs(X).max(axis=0)
    options = {
        "learning_rate": 0.1,
        "epochs": 3,
        "order": "given",
        "standardize": False,
        "fit_bias": fit_bias,
        "l2": l2,
    }
    fit = gdcore.fit(X, y, family=family, batch_size=batch_size, **options)
    path = textbook.descend(X.tolist(), y.tolist(), family, 0.1, 3, batch_size, fit_bias, l2)
    assert losses(fit) == pytest.approx([loss for *_, loss in path], rel=1e-11)
    assert [*fit.weights, fit.bias] == pytest.approx([*path[-1][0], path[-1][1]], rel=1e-10)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("inverse_time", lambda epoch: 1 / (1 + epoch / 10)),
        ("exponential", lambda epoch: 0.98**epoch),
        ("cosine", lambda epoch: (1 + math.cos(math.pi * epoch / 12)) / 2),
    ],
)
def test_schedules_follow_their_formulas(schedule, rates):
    X, y = noisy_line()
    fit = gdcore.fit(X, y, learning_rate=0.1, epochs=12, schedule=schedule, standardize=False)
    path = textbook.descend(X.tolist(), y.tolist(), "linear", 0.1, 12, 100, rates=rates)
    assert losses(fit) == pytest.approx([loss for *_, loss in path], rel=1e-12)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("method", METHODS)
def test_a_category_trains_as_its_one_hot_columns_do(method, optimizer):
    X, y = problem("logistic", rows=90, columns=2, classes=3)
    X, level = X / X.std(axis=0), np.arange(90) % 4
    options = {"family": "logistic", "method": method, "optimizer": optimizer, "learning_rate": 1e-3, "epochs": 4}
    options |= {"standardize": False, "init": "normal", "seed": 5}
    coded = gdcore.fit(np.c_[X[:, 0], level, X[:, 1]], y, categorical=[1], **options)
    expanded = gdcore.fit(np.c_[X[:, 0], np.eye(4)[level, 1:], X[:, 1]], y, **options)
    assert coded.weights == pytest.approx(expanded.weights, abs=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", FAMILIES)
def test_the_automatic_rate_of_every_optimizer_nears_the_optimum(family, method):
    X, y = problem(family, rows=300, columns=3)
    optimum = gdcore.fit(X, y, family=family).metrics["loss"]
    for optimizer in OPTIMIZERS:
        fit = gdcore.fit(X, y, family=family, method=method, optimizer=optimizer)
        assert fit.metrics["loss"] < 1.02 * optimum, optimizer


@pytest.mark.parametrize("schedule", ["constant", "inverse_time", "exponential", "cosine", "plateau"])
@pytest.mark.parametrize("method", METHODS)
def test_the_automatic_rate_works_under_every_schedule(method, schedule):
    X, y = problem("logistic")
    assert gdcore.fit(X, y, method=method, schedule=schedule).metrics["loss"] < 1.1 * gdcore.fit(X, y).metrics["loss"]


@given(
    family=st.sampled_from(FAMILIES),
    method=st.sampled_from(METHODS),
    optimizer=st.sampled_from(OPTIMIZERS),
    standardize=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_the_automatic_rate_does_not_diverge_on_outliers(family, method, optimizer, standardize, seed):
    X, y = problem(family, rows=97, seed=seed)
    X[seed % 97] *= 300
    fit = gdcore.fit(X, y, family=family, method=method, optimizer=optimizer, standardize=standardize, epochs=30)
    assert np.isfinite(fit.weights).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("family", ["linear", "logistic", "poisson", "gamma"])
def test_a_diverged_run_names_a_rate_that_works(family, method):
    X, y = problem(family)
    options = {"family": family, "method": method, "epochs": 50, "standardize": False}
    with pytest.raises(gdcore.Diverged) as caught:
        gdcore.fit(X, y, learning_rate=500.0, **options)
    assert f"learning_rate={caught.value.learning_rate:g}" in str(caught.value)
    fit = gdcore.fit(X, y, learning_rate=caught.value.learning_rate, **options)
    assert losses(fit)[-1] < np.mean([textbook.LOSSES[family](0, target) for target in y])


def test_a_rising_loss_is_noticed_and_a_falling_one_is_not():
    X, y = noisy_line()
    assert "loss_increasing" in codes(gdcore.fit(X, y, learning_rate=2.005, epochs=20))
    assert codes(gdcore.fit(X, y, learning_rate=0.5, epochs=500)) == []


def test_a_run_that_ends_short_says_by_how_much():
    X, y = noisy_line()
    fit = gdcore.fit(X, y, learning_rate=0.1, epochs=20)
    optimum = np.mean((np.polyval(np.polyfit(X[:, 0], y, 1), X[:, 0]) - y) ** 2) / 2
    assert codes(fit) == ["not_converged"]
    assert f"about {fit.metrics['loss'] - optimum:.2g}" in fit.notices[0].message
    assert codes(gdcore.fit(*problem("poisson"), family="poisson", epochs=1)) == ["not_converged"]


def test_tolerance_stops_at_the_first_small_change():
    fit = gdcore.fit(*noisy_line(), learning_rate=0.1, tolerance=1e-6)
    changes = abs(np.diff(losses(fit)))
    assert fit.stop_reason == "tolerance"
    assert changes[-1] < 1e-6 <= changes[:-1].min()


@pytest.mark.parametrize("optimizer", ["plain", "momentum", "adam"])
@pytest.mark.parametrize("method", METHODS)
def test_l1_gives_exact_zeros_in_descent_too(method, optimizer):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 8))
    y = 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=500)
    fit = gdcore.fit(X, y, l1=0.4, method=method, optimizer=optimizer)
    assert fit.weights == pytest.approx(gdcore.fit(X, y, l1=0.4).weights, abs=0.05)
    assert np.flatnonzero(fit.weights).tolist() == [0, 1]


@pytest.mark.parametrize(("epochs", "stride"), [(7, 1), (100, 1), (101, 2), (1000, 16)])
def test_up_to_100_evenly_spread_epochs_keep_their_weights(epochs, stride):
    X, y = noisy_line()
    snapshots = gdcore.fit(X, y, learning_rate=0.01, epochs=epochs, standardize=False).snapshots()
    assert list(snapshots) == sorted({*range(0, epochs, stride), epochs - 1})
    path = textbook.descend(X.tolist(), y.tolist(), "linear", 0.01, min(epochs, 33), 100)
    assert snapshots[2 * stride][0] == pytest.approx(path[2 * stride][0])


def blank_design(rows):
    return Design(Layout([Span("x")]), new_block(np.zeros((rows, 1))))


def test_a_shuffle_is_uniform_and_a_sample_has_repeats():
    counts = np.zeros((4, 4))
    for epoch in range(4000):
        counts[np.arange(4), orders.epoch_order(blank_design(4), "shuffle", 0, epoch)] += 1
    assert abs(counts - 1000).max() < 100
    drawn = orders.epoch_order(blank_design(10_000), "sample", 0, 0)
    assert len(np.unique(drawn)) / 10_000 == pytest.approx(1 - 1 / math.e, abs=0.02)


def test_a_very_large_table_is_shuffled_within_windows(monkeypatch):
    monkeypatch.setattr(orders, "WINDOW_BLOCKS", 2)
    size = block_rows(1)
    order = orders.epoch_order(blank_design(6 * size), "shuffle", 0, 0)
    assert (np.sort(order) == np.arange(6 * size)).all()
    assert len(np.unique(order[: 2 * size] // size)) == len(np.unique(order[:100] // size)) == 2
