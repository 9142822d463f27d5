import numpy as np
import pandas as pd
import pytest

import gdcore
from tests.harness import ok


def month(rows, seed, shift=0.0, plans=(0.6, 0.3, 0.1), members=0.95):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "spend": random.normal(shift, size=rows),
            "plan": random.choice(["a", "b", "c"], rows, p=plans),
            "member": (random.random(rows) < members).astype(int),
        }
    )
    return frame.assign(y=frame.spend + random.normal(size=rows))


def as_file(frame):
    return frame.to_csv(index=False).encode()


def drift(api, model, frame):
    found = ok(api.send_table(f"/v1/models/{model}/drift", as_file(frame.drop(columns="y"))))
    return {column["name"]: column for column in found["columns"]}


def psi(before, now):
    return sum((q - p) * np.log(q / p) for p, q in zip(before / sum(before), now / sum(now), strict=True))


def test_the_column_that_changed_comes_first_with_the_index_of_its_deciles(api):
    train, later = month(3000, 0), month(2000, 1, shift=0.8)
    model = api.fit(as_file(train), target="y")
    api.delete(f"/v1/datasets/{model['dataset_id']}")
    assert max(column["psi"] for column in drift(api, model["id"], month(2000, 1)).values()) < 0.03
    found, edges = drift(api, model["id"], later), [-np.inf, *np.quantile(train.spend, np.arange(1, 10) / 10), np.inf]
    expected = psi(*(np.histogram(frame.spend, edges)[0] for frame in (train, later)))
    assert (next(iter(found)), found["spend"]["psi"]) == ("spend", pytest.approx(expected, rel=0.01))
    assert gdcore.fit(train, "y").drift(later)[0] == pytest.approx(found["spend"])


@pytest.mark.parametrize(("column", "change"), [("plan", {"plans": (0.2, 0.3, 0.5)}), ("member", {"members": 0.6})])
def test_levels_and_flags_go_by_their_shares(server, column, change):
    train, later = month(3000, 0), month(2000, 1, **change)
    found = drift(server.api, server.api.fit(as_file(train), target="y")["id"], later)
    expected = psi(*(frame[column].value_counts().sort_index().to_numpy() for frame in (train, later)))
    assert (next(iter(found)), found[column]["psi"]) == (column, pytest.approx(expected))


def test_empty_cells_and_unseen_levels_are_counted_even_where_predict_refuses_them(server):
    model, later = server.api.fit(as_file(month(500, 0)), target="y", missing="error")["id"], month(400, 1)
    later.loc[:99, "spend"], later.loc[:39, "plan"] = np.nan, "new"
    found = drift(server.api, model, later)
    assert (found["spend"]["missing"], found["spend"]["training_missing"], found["plan"]["unseen"]) == (0.25, 0, 0.1)
    assert min(found["spend"]["psi"], found["plan"]["psi"]) > 0.25


def test_a_warm_start_is_compared_with_all_its_rows(server):
    api, first, second = server.api, month(1000, 0), month(1000, 1, shift=2)
    model = api.fit(as_file(second), warm_start=api.fit(as_file(first), target="y")["id"])["id"]
    assert drift(api, model, pd.concat([first, second]))["spend"]["psi"] == pytest.approx(0, abs=1e-9)


def test_the_columns_of_an_array_drift_one_by_one():
    X, later = np.random.default_rng(0).normal(size=(2, 1000, 3))
    later[:, 1] += 1
    assert [column["name"] for column in gdcore.fit(X, X.sum(axis=1)).drift(later) if column["psi"] > 0.1] == ["c2"]


def test_new_levels_of_a_long_tail_are_no_drift_but_new_codes_are():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": [f"s{code}" for code in random.zipf(1.25, 6000)], "y": random.normal(size=6000)})
    fitted, later = gdcore.fit(frame[:4000], "y", categorical=["shop"]), frame[4000:]
    usual, recoded = (fitted.drift(one)[0] for one in (later, later.assign(shop=later.shop.replace("s1", "S01"))))
    assert usual["unseen"] == pytest.approx(1 - later.shop.isin(frame.shop[:4000]).mean())
    assert usual["psi"] < 0.05 < 0.25 < recoded["psi"]


@pytest.mark.parametrize("change", [{0: -999}, {1: 999}])
def test_a_flag_drifts_past_either_end(change):
    train = month(1000, 0, members=0.5)
    worst = gdcore.fit(train, "y").drift(train.assign(member=train.member.replace(change)))[0]
    assert (worst["name"], worst["psi"] > 1) == ("member", True)
