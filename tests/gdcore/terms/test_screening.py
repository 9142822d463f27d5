"""What columns are taken for."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model

import gdcore
from tests.tables import public

RNG = np.random.default_rng(0)
X = RNG.normal(size=3000)
NOISE = RNG.normal(size=3000)


def noticed(fit, code):
    return {name for notice in fit.notices if notice.code == code for name in notice.columns}


@pytest.mark.parametrize("name", ["store", "StoreID", "zip_code", "Outlet No", "v7"])
@pytest.mark.parametrize("stores", [6, 60])
def test_codes_become_levels_by_their_name_or_by_the_target(name, stores):
    store = np.random.default_rng(stores).integers(0, stores, 3000)
    frame = pd.DataFrame({"x": X, name: store + 101})
    y = 2 * X + 4 * np.sin(store * 2.6) + NOISE
    expanded = pd.get_dummies(frame, columns=[name])
    fit = gdcore.fit(frame, y)
    assert noticed(fit, "codes_as_category") == {name}
    assert fit.metrics["r2"] == pytest.approx(linear_model.LinearRegression().fit(expanded, y).score(expanded, y))
    assert gdcore.fit(frame, y, features=["x", name]).weight_names == ["x", name]


@pytest.mark.parametrize("name", ["age", "num_stores", "store_size", "lines_of_code", "distance_to_store"])
@pytest.mark.parametrize("shape", [lambda x: 0 * x, np.log, lambda x: ((x - 50) / 9) ** 2, lambda x: np.sin(x / 5)])
def test_quantities_stay_numbers_even_where_they_bend(name, shape):
    quantity = np.random.default_rng(1).integers(18, 80, 3000)
    assert gdcore.fit(pd.DataFrame({"x": X, name: quantity}), X + 3 * shape(quantity) + NOISE).weight_names == [
        "x",
        name,
    ]


def test_the_codes_of_amazons_roles_are_found():
    fit = gdcore.fit(pd.read_csv(public("amazon_access.csv.gz")), "ACTION")
    assert fit.held_out["metrics"]["auc"] > 0.83


@pytest.mark.parametrize("first", [0, 1])
def test_a_column_that_counts_the_rows_is_left_out_under_any_name(first):
    y = np.sort(X + NOISE)
    frame = pd.DataFrame({"x": X, "obs": np.arange(3000) + first, "y": y}).sample(frac=1, random_state=0)
    fit = gdcore.fit(frame, "y")
    assert (fit.weight_names, noticed(fit, "identifier")) == (["x"], {"obs"})
    assert gdcore.fit(frame[["obs", "y"]], "y").weight_names == ["obs"]


@pytest.mark.parametrize("ids", [lambda n: np.char.add("K", n.astype(str)), lambda n: n + 5000])
def test_an_id_within_which_the_target_hardly_varies_is_the_group(ids):
    owner = np.arange(3000) // 10
    y = (np.random.default_rng(2).random(300) < 0.3)[owner] ^ (NOISE > 2)
    fit = gdcore.fit(pd.DataFrame({"x": X, "patient_id": ids(owner)}), y)
    assert (fit.weight_names, noticed(fit, "group_identifier")) == (["x"], {"patient_id"})
    assert (fit.held_out["method"], fit.summary().kind) == ("folds", "clustered")


OWNER = np.arange(3000) // 10
CHURNED = (np.random.default_rng(2).random(300) < 0.4)[OWNER]


@pytest.mark.parametrize("y", [CHURNED ^ (NOISE > 1), CHURNED & (np.arange(3000) % 10 >= 3)], ids=["noisy", "late"])
def test_a_customer_whose_target_changes_now_and_then_is_still_the_group(y):
    frame = pd.DataFrame({"x": X, "customerID": np.char.add("K", OWNER.astype(str))})
    fit = gdcore.fit(frame, y)
    assert noticed(fit, "group_identifier") == {"customerID"}
    assert fit.held_out["metrics"]["auc"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("ids", [np.char.add("K", OWNER.astype(str)), 7 * OWNER + 1000], ids=["text", "numbers"])
def test_an_id_of_any_name_is_the_group_where_the_other_cells_repeat_too(ids):
    fit = gdcore.fit(pd.DataFrame({"x": X[OWNER] + NOISE / 10, "cust": ids}), CHURNED)
    assert (fit.weight_names, noticed(fit, "group_identifier")) == (["x"], {"cust"})


@pytest.mark.parametrize(("name", "kind"), [("city", str), ("item", str), ("store", int), ("store_id", int)])
def test_a_category_stays_however_strong_its_effect(name, kind):
    level = np.arange(3000) % 40
    frame = pd.DataFrame({"x": X, name: (level + 101).astype(kind)})
    y = 100 * np.sin(level * 2.6) + X + NOISE
    expanded = pd.get_dummies(frame, columns=[name])
    expected = linear_model.LinearRegression().fit(expanded, y).score(expanded, y)
    assert gdcore.fit(frame, y).metrics["r2"] == pytest.approx(expected)


def test_a_found_group_clusters_the_errors_beside_a_time_column():
    frame = pd.DataFrame({"x": X[OWNER], "day": np.arange(3000) % 10, "customer": OWNER + 5000})
    fit = gdcore.fit(frame, CHURNED, time_column="day")
    grouped = gdcore.fit(frame, CHURNED, group_column="customer")
    assert (fit.held_out["method"], fit.held_out["rows"]) == ("validation", 600)
    np.testing.assert_allclose(fit.summary().standard_errors, grouped.summary().standard_errors)
