"""A model of very many weights is stored compactly, listed briefly, and given whole."""

import csv
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.harness import eventually, ok


def shops(levels):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": np.char.add("shop-", (np.arange(3 * levels) % levels).astype(str))})
    return frame.assign(y=random.normal(size=len(frame)))


def fit(api, frame):
    return api.train(frame.to_csv(index=False).encode(), target="y", features="shop", l2=0)


def test_lists_leave_the_weights_out_and_all_other_replies_have_them(api):
    job = fit(api, frame := shops(20_000))
    model, means = job["model"], frame.groupby("shop").y.mean()
    assert model["weights"] == pytest.approx((means - means.iloc[0])[1:].add_prefix("shop=").to_dict(), abs=1e-5)
    assert (model["columns"][0]["baseline"], model["terms"][0]["name"]) == ("shop-0", "shop")
    assert ok(api.get(f"/v1/models/{model['id']}")) == model == api.job(job["id"])["model"]
    assert "weights_left_out" not in str(model["notices"])
    for item in (ok(api.get("/v1/models?limit=1"))["items"][0], ok(api.get("/v1/jobs?limit=1"))["items"][0]["model"]):
        assert (item["weights"], item["notices"][-1]["code"], item["held_out"]) == (
            {},
            "weights_left_out",
            model["held_out"],
        )
    assert {name: own["estimate"] for name, own in api.summary(model["id"])["weights"].items()} == model["weights"]
    assert "shop=shop-19999" in api.get(f"/v1/models/{model['id']}/summary", headers={"accept": "text/plain"}).text
    assert api.epochs(job["id"], weights=True)[-1]["weights"] == model["weights"]
    table = api.get(f"/v1/jobs/{job['id']}/metrics?weights=true", headers={"accept": "text/csv"}).text
    assert float([*csv.DictReader(table.splitlines())][-1]["weight:shop=shop-7"]) == model["weights"]["shop=shop-7"]
    assert "shop-" in api.get(f"/v1/models/{model['id']}/plots/terms.svg").text


def test_a_one_row_update_stores_a_few_times_the_bytes_of_its_weights(launch):
    api = (server := launch().start()).api
    model = fit(api, shops(50_000))["model"]["id"]
    with closing(sqlite3.connect(server.data / "records.sqlite")) as records:

        def used():
            pages, free, size = (
                records.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
            return (pages - free) * size

        before = used()
        for row in range(3):
            model = api.fit([{"shop": f"shop-{row}", "y": 1}], warm_start=model)["id"]
        assert (used() - before) / 3 < 3.5 * 8 * 50_000


def test_a_dataset_goes_at_once_and_its_models_summaries_follow(launch, either_database):
    api = (server := launch(**either_database).start()).api
    job = fit(api, frame := shops(300))
    assert api.delete(f"/v1/datasets/{job['dataset_id']}").status_code == 204
    assert api.get(f"/v1/datasets/{job['dataset_id']}").status_code == 404
    eventually(lambda: not any((server.data / "blobs").iterdir()))
    error = np.sqrt(frame.groupby("shop").y.var().mean() * 2 / 3)
    assert api.summary(job["model"]["id"])["weights"]["shop=shop-7"]["standard_error"] == pytest.approx(error)
