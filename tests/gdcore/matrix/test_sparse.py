"""A sparse matrix trains as its dense twin, which goes through other kernels."""

import copy

import numpy as np
import pytest
from scipy import sparse

import gdcore
from tests.tables import draw_target

OPTIMIZERS = ["plain", "momentum", "nesterov", "adagrad", "rmsprop", "adadelta", "adam"]
METHODS = ["batch", "stochastic", "minibatch"]
OBJECTIVES = [
    {},
    {"l2": 0.05},
    {"l1": 0.01},
    {"l1": 0.01, "l2": 0.05, "fit_bias": False},
    {"fit_bias": False},
    {"standardize": False},
    {"standardize": False, "l2": 0.05},
    {"standardize": False, "l1": 0.01, "fit_bias": False},
]


def table(family="linear", rows=150, columns=40, density=0.2, classes=2, seed=0):
    """Counts, of which the first row and the third column have none."""
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 4, (rows, columns)) * (rng.random((rows, columns)) < density) * 1.0
    X[0], X[:, 2] = 0, 0
    scores = X @ rng.normal(size=(columns, classes))
    scores = 0.7 * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    y = draw_target(rng, family, scores[:, 0]) if classes == 2 else (scores + rng.gumbel(size=scores.shape)).argmax(1)
    return X, y


def mixed_table(family="linear", classes=2, seed=0):
    """Column 1 is constant, column 3 holds years, and column 5 the codes of four levels."""
    X, y = table(family, rows=300, columns=8, classes=classes, seed=seed)
    rng = np.random.default_rng(seed + 1)
    X[:, 1], X[:, 3], X[:, 5] = 2, rng.integers(2000, 2020, 300), rng.integers(0, 4, 300)
    return X, y


def assert_close(actual, expected, tolerance=1e-8):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.nanmax(np.abs(expected), initial=1e-3))


def assert_twins(fit, twin, matrix, X, tolerance=1e-8):
    assert fit.weight_names == twin.weight_names
    assert fit.options.learning_rate == twin.options.learning_rate
    assert fit.options.l2 == twin.options.l2
    assert [notice.code for notice in fit.notices] == [notice.code for notice in twin.notices]
    assert fit.metrics == pytest.approx(twin.metrics, rel=tolerance)
    assert_close(fit.weights, twin.weights, tolerance)
    assert_close(fit.scores(matrix), twin.scores(X), tolerance)
    for found, expected in zip(fit.explain(matrix), twin.explain(X), strict=True):
        assert_close(found, expected, tolerance)


def twins(X, y, matrix=None, within=1e-8, **options):
    matrix = sparse.csr_array(X) if matrix is None else matrix
    fit, twin = gdcore.fit(matrix, y, **options), gdcore.fit(X, y, **options)
    assert_twins(fit, twin, matrix, X, within)
    return fit, twin


def unsorted_and_repeated(X):
    """Each row lists its entries backwards, and then again, at half their values."""
    columns = [np.tile(np.flatnonzero(row)[::-1], 2) for row in X]
    values = np.concatenate([row[own] / 2 for row, own in zip(X, columns, strict=True)])
    return sparse.csr_matrix((values, np.concatenate(columns), np.cumsum([0, *map(len, columns)])), X.shape)


def with_long_positions(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMS = {
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_matrix,
    "int": lambda X: sparse.csr_array(X.astype(np.int16)),
    "float32": lambda X: sparse.csr_array(X.astype(np.float32)),
    "long positions": with_long_positions,
    "repeated": unsorted_and_repeated,
    "repeated int": lambda X: unsorted_and_repeated(X * 2).astype(np.int64) / 2,
    "repeated float32": lambda X: unsorted_and_repeated(X.astype(np.float32)),
    "repeated coo": lambda X: unsorted_and_repeated(X).tocoo(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("make", "options"), [(table, {}), (mixed_table, {"categorical": [5]})])
def test_every_form_is_read_and_left_unchanged(form, make, options):
    X, y = make()
    matrix = FORMS[form](X)
    before = copy.deepcopy(matrix)
    twins(X, y, matrix, **options)
    for part in ("data", "indices", "indptr", "row", "col"):
        if hasattr(before, part):
            np.testing.assert_array_equal(getattr(matrix, part), getattr(before, part), strict=True)
            assert getattr(matrix, part).flags.writeable


def test_the_weights_are_those_of_least_squares():
    X, y = table()
    fit = gdcore.fit(sparse.csr_array(X), y)
    assert_close([*fit.weights, fit.bias], np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0])


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize(
    ("family", "classes"), [("linear", 2), ("logistic", 2), ("logistic", 3), ("poisson", 2), ("huber", 2)]
)
def test_auto_reaches_the_same_optimum(family, classes, objective):
    X, y = mixed_table(family, classes)
    twins(X, y, within=1e-6, family=family, categorical=[5], **objective)


@pytest.mark.parametrize("objective", [one for one in OBJECTIVES if "l1" not in one], ids=str)
def test_exact_gives_the_same_solution(objective):
    twins(*mixed_table(), method="exact", categorical=[5], **objective)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("method", METHODS)
def test_descent_takes_the_same_steps(method, optimizer, objective):
    options = {"method": method, "optimizer": optimizer, "epochs": 3, **objective}
    twins(*table(), learning_rate=0.003, **options)
    twins(*table("logistic", classes=3, columns=6), within=1e-6, family="logistic", learning_rate=0.003, **options)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize("optimizer", ["plain", "adagrad", "adam"])
@pytest.mark.parametrize("method", METHODS)
def test_the_automatic_rate_is_the_same(method, optimizer, objective):
    X, y = mixed_table()
    options = {"method": method, "optimizer": optimizer, "epochs": 3, "categorical": [5], **objective}
    twins(X, y, row_weights=np.arange(300) % 4, **options)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("batch_size", [1, 7, 300])
@pytest.mark.parametrize("decay", [0.5, 0.999, 1, 1.001, 1.3])
def test_a_ridge_that_takes_a_whole_weight_in_a_step_is_followed(decay, batch_size, standardize):
    X, y = table(rows=700)
    twins(X, y, batch_size=batch_size, learning_rate=0.001, l2=1000 * decay, epochs=2, standardize=standardize)


@pytest.mark.parametrize("options", [{"l2": 0.1}, {"optimizer": "adagrad", "standardize": False}], ids=str)
@pytest.mark.parametrize("columns", [40, 500])
def test_a_batch_may_be_longer_than_a_tile(columns, options):
    twins(*table(rows=700, columns=columns, density=0.05), batch_size=300, learning_rate=0.01, epochs=3, **options)


@pytest.mark.parametrize("init", ["normal", "mean", {"weights": {"c1": 1, "c2": 2, "c4": 0.01, "c6=2": 3}, "bias": 1}])
@pytest.mark.parametrize("method", METHODS)
def test_the_first_weights_are_the_same(method, init):
    twins(*mixed_table(), categorical=[5], method=method, init=init, learning_rate=0.01, epochs=1)


@pytest.mark.parametrize(
    "options",
    [
        {"validation_fraction": 0.25},
        {"validation_fraction": 0.25, "method": "stochastic", "patience": 2, "l2": 0.01},
        {"search": {"l2": [0.001, 0.1, 10]}, "folds": 3},
        {"class_weight": "balanced", "row_weights": np.arange(300) % 3},
    ],
    ids=lambda options: "+".join(options),
)
def test_rows_are_held_out_and_weighted_alike(options):
    twins(*mixed_table("logistic"), categorical=[5], **options)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
@pytest.mark.parametrize(
    "options",
    [{}, {"method": "stochastic"}, {"batch_size": 4}, {"method": "stochastic", "optimizer": "adagrad"}],
    ids=str,
)
def test_a_warm_start_with_unseen_levels_goes_on_alike(options, objective):
    X, y = mixed_table()
    fit, twin = twins(X, y, within=1e-6, categorical=[5], epochs=30, **options, **objective)
    X, y = mixed_table(seed=5)
    X[::3, 5], X[::4, 2], X[::5, 1] = 9, 1, 0  # a new level, and new values in the empty and the constant column
    matrix = sparse.csr_array(X)
    more = {"epochs": 2, "order": "given"}  # a shuffle depends on how many epochs `auto` took
    fit, twin = gdcore.fit(matrix, y, warm_start=fit, **more), gdcore.fit(X, y, warm_start=twin, **more)
    assert "unseen_level" in [notice.code for notice in fit.notices]
    assert_twins(fit, twin, matrix, X, 1e-6)


@pytest.mark.parametrize(("family", "classes"), [("linear", 2), ("logistic", 2), ("logistic", 3)])
def test_the_summary_is_the_same(family, classes):
    fit, twin = twins(*mixed_table(family, classes), family=family, categorical=[5])
    found, expected = fit.summary(), twin.summary()
    assert np.isfinite(expected.standard_errors).sum() >= 9
    assert fit.summary_names == ["c1", "c2", "c3", "c4", "c5", "c7", "c8", "(bias)", None, "c6=1", "c6=2", "c6=3", None]
    assert found.statistics == pytest.approx(expected.statistics)
    for part in ("standard_errors", "p_values", "margins"):
        np.testing.assert_allclose(getattr(found, part), getattr(expected, part), rtol=1e-6)


def test_either_form_is_scored_by_a_model_of_the_other():
    X, y = mixed_table()
    fit, twin = twins(X, y, categorical=[5])
    assert_close(fit.predict(X), twin.predict(X))
    assert_close(twin.predict(sparse.csr_array(X)), twin.predict(X))
    assert fit.evaluate(sparse.csr_array(X), y) == pytest.approx(twin.evaluate(X, y))


@pytest.mark.parametrize(
    "options", [{}, {"l2": 0.1}, {"l1": 0.02, "l2": 0.1}, {"l2": 0.1, "standardize": False}], ids=str
)
@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_a_matrix_too_wide_for_a_curvature_matrix_reaches_the_same_optimum(family, options):
    twins(*table(family, rows=120, columns=400, density=0.1), within=1e-4, **options)


def test_a_matrix_without_entries_predicts_the_mean():
    fit = gdcore.fit(sparse.csr_array((4, 3)), [1.5, 2, 3, 5.5])
    assert fit.predict(sparse.eye_array(3)) == pytest.approx([3, 3, 3])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_entry_that_is_not_finite_is_refused(value):
    X, y = table()
    fit = gdcore.fit(sparse.csr_array(X), y)
    X[7, 4] = value
    with pytest.raises(gdcore.TrainingError, match=f"'c5' holds {value} at index 7"):
        gdcore.fit(sparse.csr_array(X), y)
    with pytest.raises(gdcore.TrainingError, match="nan or infinity"):
        fit.predict(sparse.csr_array(X))
