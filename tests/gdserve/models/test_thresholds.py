"""Curves, a threshold that stays with the model, and the plot of held-out quality."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import gdcore
from tests.gdserve.models.test_exports import check_onnx, check_sql, databases  # noqa: F401
from tests.harness import ok, refused


def rare_events(rows=600, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows).round(3)
    y = (random.random(rows) < 1 / (1 + np.exp(2.5 - 1.5 * x))).astype(int)
    return pd.DataFrame({"x": x, "y": y, "w": random.integers(1, 4, rows)})


def records(frame):
    return frame.to_dict("records")


@pytest.mark.parametrize("weighted", [False, True])
def test_curves_are_those_of_scikit_learn_at_each_threshold(server, weighted):
    api, new, options = server.api, rare_events(seed=1), {"weight_column": "w"} if weighted else {"features": ["x"]}
    model = api.fit(records(rare_events()), target="y", **options)["id"]
    p, weights = np.array(api.predict(model, records(new))["probabilities"])[:, 1], new.w if weighted else None
    curves = ok(api.send_table(f"/v1/models/{model}/evaluate", records(new), curves=True))["curves"]
    assert len(curves["thresholds"]) > 100
    for point in curves["thresholds"][::9]:
        (tn, fp), (fn, tp) = metrics.confusion_matrix(new.y, p >= point["threshold"], sample_weight=weights)
        expected = [tp / (tp + fp), tp / (tp + fn), fp / (fp + tn), tp / (tp + fp) / np.average(new.y, weights=weights)]
        assert [point[name] for name in ("precision", "recall", "false_positive_rate", "lift")] == pytest.approx(
            expected
        )
    groups = pd.DataFrame(curves["calibration"])
    assert (len(groups), groups.predicted.is_monotonic_increasing) == (10, True)
    assert np.average(groups[["predicted", "actual"]], 0, groups.rows) == pytest.approx(
        np.average([p, new.y], 1, weights)
    )


def test_numbers_and_many_classes_have_a_calibration_and_no_thresholds(server):
    api, rows = server.api, [{"x": x, "y": 2 * x, "kind": "abc"[x % 3]} for x in range(100)]
    found = {}
    for target in ("y", "kind"):
        model = api.fit(rows, target=target, features=["x"])["id"]
        found[target] = ok(api.send_table(f"/v1/models/{model}/evaluate", rows, curves=True))["curves"]
        assert found[target]["thresholds"] is None
    assert [group["actual"] for group in found["y"]["calibration"]] == pytest.approx(np.arange(9, 200, 20))
    assert sum(group["rows"] for group in found["kind"]["calibration"]) == 100


def test_a_stored_threshold_serves_predict_evaluate_the_exports_and_warm_starts(server, databases):  # noqa: F811
    api, frame = server.api, rare_events()[["x", "y"]]
    model = api.fit(rows := records(frame), target="y", threshold=0.1234)
    predicted = api.predict(model["id"], rows)
    p = np.array(predicted["probabilities"])[:, 1]
    assert predicted["predictions"] == list(p >= 0.1234) != list(p >= 0.5)
    assert api.predict(model["id"], rows, threshold=0.5)["predictions"] == list(p >= 0.5)
    assert api.evaluate(model["id"], rows)["f1"] == pytest.approx(metrics.f1_score(frame.y, p >= 0.1234))
    check_onnx(api, model, rows)
    check_sql(api, databases, model, rows, {})
    assert api.fit(rows[:50], warm_start=model["id"])["hyperparameters"]["threshold"] == 0.1234


def test_f1_is_chosen_and_reported_on_the_held_out_rows(server):
    api, train, held = server.api, rare_events(), rare_events(seed=2)
    options = {"target": "y", "features": ["x"], "validation_dataset_id": api.upload(records(held))}
    model = api.fit(records(train), threshold="f1", **options)
    p = LogisticRegression(alpha=0, tol=1e-10).fit(train[["x"]], train.y).predict_proba(held[["x"]])[:, 1]
    precision, recall, _ = metrics.precision_recall_curve(held.y, p)
    at_chosen = metrics.f1_score(held.y, p >= model["hyperparameters"]["threshold"])
    assert at_chosen == pytest.approx(np.max(2 * precision * recall / (precision + recall + 1e-12)), abs=0.005)
    assert model["held_out"]["metrics"]["f1"] == pytest.approx(at_chosen)
    always = api.fit(records(train), threshold=0.01, **options)["held_out"]["baseline"]
    assert always["f1"] == pytest.approx(metrics.f1_score(held.y, np.ones(len(held))))


@pytest.mark.parametrize("options", [{}, {"folds": 3}, {"method": "batch"}, {"search": {"l2": [0.001, 0.1]}}])
def test_python_chooses_the_same_threshold(server, options):
    frame = rare_events()[["x", "y"]]
    fit = gdcore.fit(frame, "y", threshold="f1", **options)
    model = server.api.fit(records(frame), target="y", threshold="f1", **options)
    assert 0.1 < fit.options.threshold == model["hyperparameters"]["threshold"] < 0.45
    assert fit.held_out["metrics"] == pytest.approx(model["held_out"]["metrics"])
    assert list(fit.predict(frame)) == server.api.predict(model["id"], records(frame))["predictions"]


@pytest.mark.parametrize("options", [{"family": "linear"}, {"family": "hinge"}, {"target": "w", "family": "logistic"}])
def test_a_threshold_needs_the_probabilities_of_two_classes(server, options):
    refused(
        server.api.send_train(records(rare_events()), **{"target": "y", "threshold": 0.3} | options),
        422,
        "conflicting_options",
    )


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ({"target": "y", "threshold": 0.3}, ["ROC curve", "Calibration", "threshold 0.3"]),
        ({"target": "y", "family": "hinge"}, ["ROC curve"]),
        ({"target": "w", "family": "logistic", "folds": 3}, ["predicted w", "Calibration"]),
        ({"target": "x"}, ["actual x", "predicted x"]),
    ],
)
def test_the_quality_plot_outlives_the_dataset(server, options, texts):
    api, model = server.api, server.api.fit(records(rare_events()), **options)
    api.delete(f"/v1/datasets/{model['dataset_id']}")
    drawing = api.get(f"/v1/models/{model['id']}/plots/quality.svg").text
    assert [text for text in texts if text not in drawing] == []
    assert api.get(f"/v1/models/{model['id']}/plots/quality.png").content.startswith(b"\x89PNG")


def test_a_model_without_held_out_rows_has_no_quality_plot(server):
    model = server.api.fit(records(rare_events()), target="y", method="batch")
    refused(server.api.get(f"/v1/models/{model['id']}/plots/quality.svg"), 404, "quality_unavailable")
