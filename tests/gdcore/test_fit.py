"""What `gdcore.fit` takes and gives."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics

import gdcore
from gdcore.selection.splits import Splitter
from tests.tables import problem


def folds(y, classes, count, seed):
    return Splitter(y, classes, seed).folds(count)


@pytest.mark.parametrize("classes", [2, 4])
def test_metrics_of_classes_equal_scikit_learns(classes):
    X, y = problem("logistic", classes=classes)
    fit = gdcore.fit(X[:200], y[:200], family="logistic")
    X, y = X[200:].round(-1), y[200:]  # rounded, so that scores tie
    found, predicted, chances = fit.evaluate(X, y), fit.predict(X), fit.probabilities(X)
    average = "binary" if classes == 2 else "macro"
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, predicted, average=average, zero_division=0)
    assert found.pop("confusion_matrix") == metrics.confusion_matrix(y, predicted).tolist()
    assert found == pytest.approx(
        {
            "loss": metrics.log_loss(y, chances),
            "accuracy": metrics.accuracy_score(y, predicted),
            "auc": metrics.roc_auc_score(y, chances[:, 1] if classes == 2 else chances, multi_class="ovr"),
            "precision": precision,
            "recall": recall,
            "f1": f1,
        }
    )


@pytest.mark.parametrize(
    ("family", "loss"),
    [
        ("linear", lambda y, p: metrics.mean_squared_error(y, p) / 2),
        ("poisson", lambda y, p: metrics.mean_poisson_deviance(y, p) / 2),
        ("gamma", lambda y, p: metrics.mean_gamma_deviance(y, p) / 2),
        ("quantile", metrics.mean_pinball_loss),
    ],
)
def test_metrics_of_numbers_equal_scikit_learns(family, loss):
    X, y = problem(family)
    fit = gdcore.fit(X, y, family=family)
    predicted = fit.predict(X)
    expected = {
        "loss": loss(y, predicted),
        "r2": metrics.r2_score(y, predicted),
        "rmse": metrics.root_mean_squared_error(y, predicted),
    }
    assert fit.metrics == pytest.approx(expected)
    assert fit.evaluate(X, y) == pytest.approx(expected | {"mae": metrics.mean_absolute_error(y, predicted)})


def test_frames_lists_and_labels_are_taken_as_they_come():
    X, y = problem("logistic")
    expected = gdcore.fit(X, y)
    fit = gdcore.fit(pd.DataFrame(X), pd.Series(np.where(y, "yes", "no")))
    assert (fit.classes, fit.weights.tolist()) == (["no", "yes"], expected.weights.tolist())
    assert fit.predict(X.tolist()).tolist() == np.where(expected.predict(X), "yes", "no").tolist()
    flipped = gdcore.fit(X, y, positive_class=0)
    assert flipped.classes == [1, 0]
    assert flipped.weights == pytest.approx(-expected.weights)


def test_search_scores_are_those_of_fits_on_the_same_folds():
    X, y = problem("linear", rows=60, columns=20)
    fit = gdcore.fit(X, y, search={"l2": [1e-4, 0.1, 100]}, folds=3)
    expected = []
    for l2 in (1e-4, 0.1, 100):
        scores = []
        for kept, held in folds(y, 0, 3, 0):
            scaled = (X - X[kept].mean(axis=0)) / X[kept].std(axis=0)
            peer = linear_model.Ridge(l2 * len(kept)).fit(scaled[kept], y[kept])
            scores.append(metrics.mean_squared_error(y[held], peer.predict(scaled[held])) / 2)
        expected.append(np.mean(scores))
    assert [trial.mean("loss") for trial in fit.trials] == pytest.approx(expected)
    assert fit.options.l2 == [1e-4, 0.1, 100][np.argmin(expected)]
    assert fit.weights.tolist() == gdcore.fit(X, y, l2=fit.options.l2).weights.tolist()


def test_held_out_rows_keep_the_shares_of_classes():
    y = np.repeat([0.0, 1.0, 2.0], [80, 15, 5])
    kept, held = Splitter(y, 3, seed=1).holdout(0.2)
    assert np.bincount(y[held].astype(int)).tolist() == [16, 3, 1]
    assert sorted([*kept, *held]) == list(range(100))
    assert all(np.bincount(y[held].astype(int)).tolist() == [16, 3, 1] for _, held in folds(y, 3, 5, 1))


def test_contributions_add_up_to_the_score():
    X, y = problem("linear")
    X = np.c_[X, np.arange(400) % 3]
    fit = gdcore.fit(X, y, categorical=[4])
    base, parts = fit.explain(X)
    assert base == pytest.approx(y.mean())
    assert base + parts.sum(axis=1) == pytest.approx(fit.predict(X))


X, Y = problem("linear", rows=40)


@pytest.mark.parametrize(
    ("matrix", "y", "options", "words"),
    [
        (np.where(X[7, 2] == X, np.nan, X), Y, {}, "'c3' holds nan at index 7"),
        (np.where(X[7, 2] == X, np.inf, X), Y, {}, "'c3' holds inf at index 7"),
        (X * 1e200, Y, {}, "Change its unit"),
        (X, np.where(Y[3] == Y, np.nan, Y), {}, "nan"),
        (X[:, 0], Y, {}, "shape"),
        (X, Y[1:], {}, "40 rows"),
        (X, ["a", "b", np.nan, "a"] * 10, {}, "missing ones"),
        (X, Y, {"categorical": [False, True]}, "positions"),
        (X, np.ones(40), {}, "only one class"),
        (X, np.arange(40) % 4, {}, "classes, ratings or counts"),
        (X, Y - Y.mean(), {"family": "poisson"}, "counts of 0 or more"),
        (X, Y - Y.min(), {"family": "gamma"}, "values above 0"),
        (X, np.arange(40) % 3, {"family": "hinge"}, "two classes"),
        (X, Y, {"family": "logistic"}, "measurements"),
        (X, Y, {"method": "auto", "learning_rate": 0.1}, "textbook descent"),
        (X, Y, {"method": "batch", "batch_size": 8}, "minibatch"),
        (X, Y, {"momentum": 0.5}, "optimizer=momentum"),
        (X, Y, {"quantile": 0.9}, "family=quantile"),
        (X, Y, {"patience": 3}, "validation_fraction"),
        (X, Y, {"method": "exact", "l1": 0.1}, "cannot use l1"),
        (X, Y, {"class_weight": "balanced"}, "is for classes"),
        (X, Y, {"search": {"seed": [1, 2]}}, "cannot vary 'seed'"),
        (X, Y, {"search": {"l2": [1, -2]}}, "l2=-2"),
        (X, Y, {"row_weights": -Y}, "A weight is 0 or more"),
    ],
)
def test_bad_input_is_refused_with_its_cause(matrix, y, options, words):
    with pytest.raises(gdcore.TrainingError, match=words):
        gdcore.fit(matrix, y, **options)


def test_a_frame_with_other_columns_and_a_threshold_above_one_are_refused():
    frame = pd.DataFrame(X, columns=list("abcd"))
    fit = gdcore.fit(frame, Y > 20)
    with pytest.raises(gdcore.TrainingError, match="the model has 'a', 'b'"):
        fit.predict(frame[list("bcd")])
    with pytest.raises(gdcore.TrainingError, match="probability"):
        fit.predict(frame, threshold=5)
