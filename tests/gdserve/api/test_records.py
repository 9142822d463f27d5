"""Datasets, jobs and models as things that are listed, watched, named and deleted."""

import csv
import json
import time
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from tests.harness import ENDLESS, ok, refused
from tests.tables import as_csv, as_xy, customers, noisy_line

LINE = as_xy(*noisy_line())


def events(api, job_id, **headers):
    reply = api.get(f"/v1/jobs/{job_id}/events", headers=headers)
    assert reply.headers["content-type"].startswith("text/event-stream")
    blocks = [dict(line.split(": ", 1) for line in block.splitlines()) for block in reply.text.split("\n\n") if block]
    return [block | {"data": json.loads(block["data"])} for block in blocks if "data" in block]


def test_a_dataset_describes_its_columns_and_how_it_was_read(api):
    reply = api.post("/v1/datasets", content=b"n;kind;day\n1,5;a;31.01.2024\n;b;01.02.2024\n4,5;a;\n")
    dataset = ok(reply, 201)
    number, category, date = dataset["columns"]
    assert {"name": "n", "type": "number", "missing": 1, "min": 1.5, "max": 4.5, "mean": 3}.items() <= number.items()
    assert (category["type"], category["commonest"]) == ("category", {"a": 2, "b": 1})
    assert (date["type"], date["min"], date["max"]) == ("date", "2024-01-31", "2024-02-01")
    assert {"delimiter": ";", "decimal": ",", "day_first": True}.items() <= dataset["reading"].items()
    assert ok(api.get(reply.headers["location"])) == dataset


def test_overrides_come_from_the_query_or_the_form(api):
    table = b"zip,n\n1010,-999\n2020,3\n"
    overrides = {"types": "zip:category", "missing_values": "-999"}
    for reply in (
        api.post("/v1/datasets", content=table, params=overrides),
        api.post("/v1/datasets", files={"file": table}, data=overrides),
    ):
        assert [(column["type"], column["missing"]) for column in ok(reply)["columns"]] == [
            ("category", 0),
            ("number", 1),
        ]


def test_a_job_is_accepted_then_waited_for(api):
    request = {"dataset_id": api.upload(LINE), "metadata": {"team": "a"}}
    reply = api.post("/v1/jobs", json=request)
    assert reply.headers["location"] == f"/v1/jobs/{ok(reply, 202)['id']}"
    job = ok(api.post("/v1/jobs", json=request, headers={"prefer": "wait=30"}), 200)
    assert (job["status"], job["metadata"], job["model"]["metadata"]) == ("succeeded", {"team": "a"}, {"team": "a"})
    assert ok(api.get(f"/v1/models/{job['model']['id']}")) == job["model"]


def test_a_running_job_shows_its_epochs_and_can_be_cancelled(api):
    dataset = api.upload(LINE)
    job = ok(api.post("/v1/jobs", json={"dataset_id": dataset, **ENDLESS}, headers={"prefer": "wait=0.2"}), 202)["id"]
    assert api.running(job, epochs=20)["status"] == "running"
    assert api.fit(LINE)["metrics"]["r2"] > 0.9
    refused(api.delete(f"/v1/jobs/{job}"), 409, "job_unfinished")
    refused(api.delete(f"/v1/datasets/{dataset}"), 409, "dataset_in_use")
    cancelled = api.cancel(job)
    time.sleep(0.6)
    assert (cancelled["status"], cancelled["model"]) == ("cancelled", None)
    assert api.cancel(job) == cancelled
    assert [item["epoch"] for item in api.epochs(job)] == list(range(cancelled["progress"]["epochs_run"]))
    refused(api.post(f"/v1/jobs/{api.train(LINE)['id']}/cancel"), 409, "job_finished")


def test_a_time_limit_ends_a_job_with_a_model(api):
    job = api.train(LINE, **ENDLESS, time_limit=0.3)
    assert job["stop_reason"] == "time_limit"
    assert job["model"]["metrics"]["loss"] == api.epochs(job["id"])[-1]["loss"]


def test_metrics_come_in_pages_and_as_csv(api):
    job = api.train(LINE, learning_rate=0.001, epochs=2500)
    path = f"/v1/jobs/{job['id']}/metrics"
    first, last = ok(api.get(path)), ok(api.get(path, params={"after": 1994, "limit": 600}))
    assert ([item["epoch"] for item in first["items"]], first["has_more"]) == (list(range(1000)), True)
    assert ([item["epoch"] for item in last["items"]], last["has_more"]) == (list(range(1995, 2500)), False)
    assert ok(api.get(path, params={"after": 10**30})) == {"items": [], "has_more": False}
    with_weights = [item for item in api.epochs(job["id"], weights=True) if "weights" in item]
    assert [item["epoch"] for item in with_weights] == [*range(0, 2500, 32), 2499]
    assert with_weights[-1]["weights"] == job["model"]["weights"]
    rows = list(csv.DictReader(api.get(path, headers={"accept": "text/csv"}).text.splitlines()))
    assert [{name: float(cell) for name, cell in row.items()} for row in rows] == first["items"]


def test_events_follow_a_job_to_its_end_and_resume(api):
    job = api.submit(api.upload(LINE), learning_rate=0.001, epochs=9000)
    received = events(api, job)
    assert [event["data"] for event in received if event["event"] == "epoch"] == api.epochs(job)
    assert (received[-1]["event"], received[-1]["data"]) == ("status", api.job(job))
    assert [event["id"] for event in events(api, job, **{"last-event-id": "8997"})] == [
        "8998",
        "8999",
        received[-1]["id"],
    ]
    assert api.get(f"/v1/jobs/{job}/events", headers={"last-event-id": received[-1]["id"]}).status_code == 204


@pytest.mark.parametrize("kind", ["datasets", "jobs", "models"])
def test_lists_are_newest_first_and_survive_a_deletion_between_pages(api, kind):
    jobs = [api.train(LINE) for _ in range(3)]
    ids = [{"datasets": job["dataset_id"], "jobs": job["id"], "models": job["model"]["id"]}[kind] for job in jobs]
    page = ok(api.get(f"/v1/{kind}", params={"limit": 2}))
    assert ([item["id"] for item in page["items"]], page["has_more"]) == (ids[:0:-1], True)
    assert api.delete(f"/v1/{kind}/{ids[1]}").status_code == 204
    assert ok(api.get(f"/v1/{kind}", params={"after": ids[1]}))["items"][0]["id"] == ids[0]
    for reply in (api.get(f"/v1/{kind}/{ids[1]}"), api.delete(f"/v1/{kind}/{ids[1]}")):
        refused(reply, 404, f"{kind[:-1]}_not_found")


def test_jobs_filter_by_status(api):
    failed = api.send_train(LINE, learning_rate=99).json()["job_id"]
    api.train(LINE)
    items = ok(api.get("/v1/jobs", params={"status": "failed"}))["items"]
    assert (items[0]["id"], {item["status"] for item in items}) == (failed, {"failed"})


def test_a_model_outlives_its_job_and_its_dataset(api):
    job, twin = api.train(LINE), api.fit(LINE)
    for path in (f"/v1/jobs/{job['id']}", f"/v1/datasets/{job['dataset_id']}"):
        assert api.delete(path).status_code == 204
    model = job["model"]
    assert api.predict(model["id"], {"X": [[0]]})["predictions"] == [model["bias"]]
    assert api.summary(model["id"])["weights"] == api.summary(twin["id"])["weights"]
    assert api.delete(f"/v1/models/{model['id']}").status_code == 204
    refused(api.post(f"/v1/models/{model['id']}/predict", json={"X": [[0]]}), 404)


def test_a_nightly_retraining_keeps_one_url_and_can_roll_back(api):
    rows, name = customers(rows=400), f"churn-{uuid4().hex}"
    today = [dict(reversed(row.items())) for row in rows[300:]]
    old = api.finished(api.submit(yesterday := api.upload(rows[:300]), target="y", name=name))["model"]
    assert api.predict(name, rows[0])["model_id"] == old["id"]
    joined = ok(api.post("/v1/datasets", json={"dataset_ids": [yesterday, api.upload(as_csv(today))]}), 201)
    assert api.delete(f"/v1/datasets/{yesterday}").status_code == 204
    assert joined["columns"] == ok(api.send_table("/v1/datasets", rows))["columns"]
    new = api.finished(api.submit(joined["id"], target="y"))["model"]
    assert new["weights"] == api.fit(rows, target="y")["weights"]
    for model in (new, old):
        assert ok(api.put(f"/v1/models/{model['id']}/name", json={"name": name}))["names"] == [name]
        assert api.predict(name, rows[0])["model_id"] == model["id"]
    for reference in (name, old["id"]):
        refused(api.delete(f"/v1/models/{reference}"), 409, "model_is_named")
    assert ok(api.put(f"/v1/models/{name}/name", json={"name": None}))["names"] == []
    refused(api.get(f"/v1/models/{name}"), 404)
    assert api.delete(f"/v1/models/{old['id']}").status_code == 204


def test_datasets_that_differ_cannot_be_joined(api):
    first = api.upload(b"a,b\n1,2\n")
    for other, code in ((b"a,c\n1,2\n", "different_columns"), (b"a,b\n1,x\n2,y\n", "type_conflict")):
        refused(api.post("/v1/datasets", json={"dataset_ids": [first, api.upload(other)]}), 422, code)


@pytest.mark.parametrize("route", ["datasets", "jobs", "train"])
def test_a_repeat_with_the_same_key_creates_nothing(api, route):
    headers, dataset, kind = (
        {"idempotency-key": uuid4().hex},
        api.upload(LINE),
        "datasets" if route == "datasets" else "jobs",
    )

    def send(seed):
        if route == "jobs":
            return api.post("/v1/jobs", json={"dataset_id": dataset, "seed": seed}, headers=headers)
        return api.post(f"/v1/{route}", files={"file": b"1,2\n2,%d\n4,9\n" % (seed + 3)}, headers=headers)

    before = ok(api.get(f"/v1/{kind}?limit=1"))["items"]
    with ThreadPoolExecutor(8) as pool:
        (made,) = {ok(reply)["id"] for reply in pool.map(send, [0] * 8)}
    newest = [item["id"] for item in ok(api.get(f"/v1/{kind}?limit=2"))["items"]]
    assert newest == [made, *(item["id"] for item in before)]
    refused(send(1), 422, "idempotency_key_reused")


def test_the_order_of_a_join_does_not_change_a_columns_type(api):
    codes, plain = api.upload(b"zip,y\n01234,1\n10001,2\n"), api.upload(b"zip,y\n10001,3\n")
    for ids in ([codes, plain], [plain, codes]):
        assert ok(api.post("/v1/datasets", json={"dataset_ids": ids}))["columns"][0]["commonest"] == {
            "10001": 2,
            "01234": 1,
        }
    refused(
        api.post("/v1/datasets", json={"dataset_ids": [api.upload(b"zip,y\n1,true\n"), plain]}), 422, "type_conflict"
    )


@pytest.mark.parametrize("kind", ["datasets", "jobs", "models"])
def test_a_list_refuses_a_parameter_that_it_does_not_know(api, kind):
    assert "'limit'" in refused(api.get(f"/v1/{kind}", params={"limt": 1}), 422, "unknown_option")["detail"]
