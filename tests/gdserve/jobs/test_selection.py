"""Row weights, held-out rows, searches and warm starts, over HTTP."""

import numpy as np
import pytest

from gdcore.selection.splits import Splitter
from tests.harness import refused
from tests.tables import FAMILIES, as_csv, as_xy, customers, problem

ROWS = customers()


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_trains_and_evaluates_with_categories(api, family):
    rows = customers(family)
    best, descended = (api.fit(rows, target="y", family=family, method=method) for method in ("auto", "minibatch"))
    assert api.evaluate(best["id"], rows)["loss"] == pytest.approx(best["metrics"]["loss"])
    assert descended["metrics"]["loss"] == pytest.approx(best["metrics"]["loss"], rel=0.03)


def test_a_weight_of_two_is_the_row_twice_and_zero_is_no_row(api):
    counts = np.random.default_rng(0).integers(0, 3, len(ROWS)).tolist()
    repeated = api.fit([row for row, count in zip(ROWS, counts, strict=True) for _ in range(count)], target="y")
    for unit in (0.001, 1):
        weighted = api.fit(
            [row | {"w": count * unit} for row, count in zip(ROWS, counts, strict=True)],
            target="y",
            weight_column="w",
            l2=repeated["hyperparameters"]["l2"],
        )
        assert weighted["weights"] == pytest.approx(repeated["weights"], rel=1e-8)
    rows = [row | {"w": count} for row, count in zip(ROWS, counts, strict=True)]
    weighted = api.summary(
        api.fit(rows, target="y", weight_column="w", features=["age"], weight_kind="frequency")["id"]
    )
    plain = api.summary(api.fit([row for row in rows for _ in range(row["w"])], target="y", features=["age"])["id"])
    assert (weighted["bias"]["standard_error"], weighted["aic"]) == pytest.approx(
        (plain["bias"]["standard_error"], plain["aic"])
    )


def test_class_weights_come_as_a_form_field_and_equal_row_weights(api):
    by_class = api.fit(as_csv(ROWS), target="y", class_weight='{"1": 3}')
    by_row = api.fit([row | {"w": 1 + 2 * row["y"]} for row in ROWS], target="y", weight_column="w", features=["spend"])
    assert api.fit(as_csv(ROWS), target="y", class_weight='{"1": 3}', features="spend")["weights"] == pytest.approx(
        by_row["weights"]
    )
    assert by_class["hyperparameters"]["class_weight"] == {"0": 1, "1": 3}


def test_nothing_is_learnt_from_held_out_rows(api):
    kept, held = (
        [ROWS[row] for row in part] for part in Splitter(np.array([row["y"] for row in ROWS]), 2, 0).holdout(0.3)
    )
    options = {"target": "y", "learning_rate": 0.3, "epochs": 20}
    split, alone = api.fit(ROWS, **options, validation_fraction=0.3), api.fit(kept, **options)
    beside = api.fit(kept, **options, validation_dataset_id=api.upload(held))
    for model in (split, beside):
        assert (model["weights"], model["columns"]) == (alone["weights"], alone["columns"])
        expected = api.evaluate(alone["id"], held)
        assert model["metrics"]["validation_loss"] == pytest.approx(expected["loss"])
        assert model["metrics"]["validation_accuracy"] == expected["accuracy"]


def test_patience_stops_early_and_keeps_the_best_weights(api):
    X, y = problem("logistic", rows=80, columns=25)
    job = api.train(as_xy(X, y), learning_rate=0.5, epochs=5000, validation_fraction=0.3, patience=5)
    items = api.epochs(job["id"], weights=True)
    best = min(items, key=lambda item: item["validation_loss"])
    assert (job["stop_reason"], items[-1]["epoch"]) == ("early_stopping", best["epoch"] + 5)
    assert (job["model"]["weights"], job["model"]["metrics"]["loss"]) == (best["weights"], best["loss"])


def test_a_search_lists_its_trials_lets_a_diverging_one_lose_and_refits_the_best(api):
    rows = customers("linear")
    job = api.train(as_csv(rows), target="y", epochs=60, search='{"learning_rate": [50, 0.3], "l2": [0, 5]}', folds=3)
    assert [(trial["status"], trial["best"]) for trial in job["trials"]] == [("diverged", False)] * 2 + [
        ("succeeded", True),
        ("succeeded", False),
    ]
    assert (job["progress"]["fits_done"], job["progress"]["fits"], job["progress"]["epochs_run"]) == (12, 12, 60)
    assert job["model"]["weights"] == api.fit(rows, target="y", epochs=60, learning_rate=0.3)["weights"]
    refused(api.send_train(rows, target="y", search={"learning_rate": [50, 90]}), 422, "diverged")
    refused(api.send_train(rows, target="y", search={"l1": [0.1] * 20, "l2": [0.1] * 20}), 422, "search_too_large")


def test_a_time_limit_cuts_a_search_short(api):
    job = api.train(ROWS, target="y", method="stochastic", search={"epochs": [1, 10_000_000]}, time_limit=0.4)
    assert (job["hyperparameters"]["epochs"], job["notices"][-1]["code"]) == (1, "search_incomplete")


def test_ten_epochs_and_ten_more_equal_twenty(api):
    options = {
        "target": "y",
        "method": "minibatch",
        "optimizer": "adam",
        "learning_rate": 0.01,
        "init": "normal",
        "l2": 0.01,
    }
    twenty, ten = api.train(ROWS, **options, epochs=20), api.train(ROWS, **options, epochs=10)
    for repeated in ({}, options):
        more = api.finished(api.submit(ten["dataset_id"], warm_start=ten["model"]["id"], **repeated))
        assert more["model"]["weights"] == twenty["model"]["weights"]
        assert api.epochs(more["id"]) == api.epochs(twenty["id"])[10:]


def test_one_new_row_nudges_a_model(api):
    before, row = api.fit(ROWS, target="y"), ROWS[0] | {"y": 1, "plan": "gold", "age": None}
    job = api.train(row, warm_start=before["id"], method="stochastic")
    after = job["model"]
    chances = [api.predict(model["id"], row)["probabilities"][0][1] for model in (before, after)]
    assert chances[0] < chances[1] < chances[0] + 0.05
    assert api.evaluate(after["id"], ROWS)["loss"] == pytest.approx(before["metrics"]["loss"], rel=1e-3)
    assert (after["classes"], job["hyperparameters"]["method"], job["progress"]["epochs_run"]) == (
        [0, 1],
        "stochastic",
        1,
    )
    assert "warm start" in api.summary(after["id"])["reason"]


def test_updates_of_a_stored_model_end_at_the_refit_and_learn_new_levels(api):
    rows = [row for row in customers("linear", rows=400)[30:] if None not in row.values()]
    rows[250:] = [row | {"plan": "gold", "y": row["y"] + 9} if n % 2 else row for n, row in enumerate(rows[250:])]
    model = api.fit(rows[:100], target="y")
    for batch in (rows[100:101], rows[101:260], rows[260:]):
        model = api.fit(batch, warm_start=model["id"])
    assert (model["hyperparameters"]["method"], model["held_out"]["method"]) == ("auto", "before_update")
    assert model["weights"] == pytest.approx(api.fit(rows, target="y")["weights"], rel=1e-6)
    assert api.predict(model["id"], rows[-2:])["notices"] == []


@pytest.mark.parametrize(
    "options", [{"method": "exact"}, {"family": "hinge"}, {"features": ["age"]}, {"standardize": False}]
)
def test_a_warm_start_refuses_what_would_forget_or_change_the_model(api, options):
    refused(api.send_train(ROWS, warm_start=api.fit(ROWS, target="y")["id"], **options), 422, "conflicting_options")


@pytest.mark.parametrize("options", [{}, {"group_column": "customer"}])
def test_a_panel_is_split_by_time_and_its_errors_are_clustered(api, options):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=60).tolist(), rng.integers(0, 2, 60).tolist()
    rows = [{"customer": f"K{k}", "month": month, "x": x[k], "y": y[k]} for k in range(60) for month in range(10)]
    model = api.fit(rows, target="y", time_column="month", **options)
    summary, grouped = api.summary(model["id"]), api.summary(api.fit(rows, target="y", group_column="customer")["id"])
    assert (model["held_out"]["method"], model["held_out"]["rows"]) == ("validation", 120)
    assert summary["standard_errors"] == "clustered"
    assert summary["weights"]["x"]["standard_error"] == pytest.approx(grouped["weights"]["x"]["standard_error"])
