"""Who may call, and how much they may send."""

import gzip
import json
import re
import socket

import pytest

from gdserve import limits
from gdserve.settings import Settings
from tests.harness import ENDLESS, Client, Process, eventually, ok, refused
from tests.tables import ROOT, as_xy, noisy_line, numbers_csv

LINE = as_xy(*noisy_line())


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    settings = {"api_keys": "first-key, second-key", "max_upload_bytes": 3_000_000, "max_queued_jobs": 2}
    with Process(tmp_path_factory.mktemp("guarded"), workers=2, memory_bytes=30_000_000, **settings) as process:
        process.api.headers["authorization"] = "Bearer second-key"
        yield process


def test_with_keys_every_route_that_touches_data_needs_one(guarded):
    stranger, open_paths = Client(guarded.url), []
    for path, operations in ok(stranger.get("/openapi.json"))["paths"].items():
        for method in operations:
            replies = [
                stranger.request(method, path, headers={"authorization": key})
                for key in ("", "Bearer first", "first-key")
            ]
            open_paths += [path] * any(reply.status_code != 401 for reply in replies)
    assert set(open_paths) == {"/healthz", "/readyz"}
    assert stranger.get("/v1/jobs").headers["www-authenticate"] == "Bearer"
    ok(stranger.get("/v1/jobs", headers={"authorization": "bearer first-key", "host": "models.example"}))


def test_without_keys_it_refuses_to_listen_beyond_loopback(launch):
    assert "Set API_KEYS" in launch(host="0.0.0.0").refusal()
    assert "WORKERS: " in launch(workers="many").refusal()


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"host": "evil.example"}, "foreign_host"),
        ({"host": "localhost.evil.example:8000"}, "foreign_host"),
        ({"origin": "https://evil.example"}, "cross_site_request"),
        ({"origin": "null"}, "cross_site_request"),
        ({"origin": "http://127.0.0.1:1"}, "cross_site_request"),
        ({"sec-fetch-site": "cross-site"}, "cross_site_request"),
    ],
)
def test_without_keys_a_web_page_cannot_drive_it(server, headers, code):
    refused(server.api.post("/v1/datasets", json=LINE, headers=headers), 403, code)
    refused(server.api.get("/v1/models", headers=headers), 403, code)
    ok(server.api.get("/v1/models", headers={"origin": server.url, "sec-fetch-site": "same-origin"}))


def test_an_upload_past_the_limit_is_refused_however_it_comes(guarded):
    api, table = guarded.api, b"a,b\n" + b"1,2\n" * 1_000_000
    for sent in (
        {"content": table},
        {"content": iter([table])},
        {"files": {"file": table}},
        {"content": gzip.compress(table)},
    ):
        assert refused(api.post("/v1/datasets", **sent), 413, "too_large")["limit"] == 3_000_000
    with socket.create_connection(("127.0.0.1", api.base_url.port), timeout=5) as connection:
        head = "POST /v1/train HTTP/1.1\r\nAuthorization: Bearer first-key\r\nHost: x\r\nContent-Length: 9000000000"
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_each_limit_is_named(server):
    api = server.api
    refused(api.post("/v1/datasets", content=b"[" * 100_000), 400, "json_too_deep")
    refused(api.post("/v1/datasets", content=b",".join([b"1"] * 30_000) + b"\n"), 413, "too_many_columns")
    refused(api.post("/v1/jobs", json={"features": ["x" * 2**20]}), 413, "too_large")
    refused(api.send_train(LINE, metadata={"a": "x" * 20_000}), 422, "invalid_option")
    assert "10000000" in refused(api.send_train(LINE, epochs=10**12), 422)["detail"]
    many_classes = as_xy([[row] for row in range(6000)], [f"c{row % 1500}" for row in range(6000)])
    assert "1,000" in refused(api.send_train(many_classes), 422, "too_many_classes")["detail"]


def test_jobs_wait_for_memory_and_a_full_queue_asks_to_retry(guarded):
    api = guarded.api
    dataset = api.upload(table := gzip.compress(b"1,0\n2,1\n3,0\n4,1\n" * 100_000))  # a job on it needs about 23 MB
    first, second = api.submit(dataset, **ENDLESS), api.submit(dataset, **ENDLESS)
    running = eventually(lambda: ok(api.get("/v1/jobs?status=running"))["items"])[0]["id"]
    api.running(running, 3)
    assert sorted(api.job(job)["status"] for job in (first, second)) == ["queued", "running"]
    replies = [api.post("/v1/jobs", json={"dataset_id": dataset, **ENDLESS}) for _ in range(5)]
    assert replies[0].status_code == 202  # though a job makes way for its memory
    full = next(reply for reply in replies if reply.status_code != 202)
    assert (refused(full, 429, "queue_full")["limit"], full.headers["retry-after"]) == (2, "5")
    for job in (first, *(reply.json()["id"] for reply in replies if reply.status_code == 202)):
        api.cancel(job)
    api.cancel(api.running(second)["id"])
    twice = ok(api.post("/v1/datasets", json={"dataset_ids": [dataset, api.upload(table)]}))["id"]
    refused(api.post("/v1/jobs", json={"dataset_id": twice}), 413, "too_large_for_memory")


def test_logs_hold_ids_and_neither_keys_nor_data(guarded):
    api, rows = guarded.api, [{"secret-column": x, "y": f"secret-{x % 2}"} for x in range(9)]
    reply = api.post(
        "/v1/train", json={"data": rows, "target": "y", "name": "secret-name"}, headers={"x-request-id": "mine-1"}
    )
    api.post(
        "/v1/models/secret-name/predict?delimiter=secret",
        content=b"secret-column\nsecret\n",
        headers={"x-request-id": "secret!"},
    )
    api.get("/secret%0Apath")
    api.post("/v1/train", content=b"secret", headers={"content-type": "multipart/form-data; boundary=b"})
    eventually(lambda: "status=400" in guarded.log)
    assert reply.headers["x-request-id"] == "mine-1"
    assert re.search(f"request_id=mine-1 POST /v1/train status=200 .* job_id={ok(reply)['id']}", guarded.log)
    assert not re.search("secret|-key", guarded.log + api.get("/metrics").text)


def test_a_long_reply_is_streamed_whole(server):
    table = numbers_csv(70_000, 2)
    for family in ("logistic", "linear"):
        job = server.api.train(table, family=family, predictions=True)
        tail = server.api.predict(job["model"]["id"], b"\n".join(table.split(b"\n")[-4:]))
        assert (len(job["predictions"]), job["predictions"][-3:]) == (70_000, tail["predictions"])
        assert (job["probabilities"] and job["probabilities"][-3:]) == tail["probabilities"]
        lines = server.api.post(
            f"/v1/models/{job['model']['id']}/predict", content=table, headers={"accept": "text/csv"}
        ).text.splitlines()
        assert [json.loads(line.split(",")[0]) for line in lines[1:]] == job["predictions"]


def test_every_setting_and_limit_is_in_the_operating_guide():
    guide = (ROOT / "docs" / "operating.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in guide] == []
    sizes = {name: value for name, value in vars(limits).items() if name.isupper()}
    spellings = {
        name: (f"{value:,}", f"{value / 2**10:g} KiB", f"{value / 2**20:g} MiB", f"{value / 2**30:g} GiB")
        for name, value in sizes.items()
    }
    assert [name for name, forms in spellings.items() if not any(form in guide for form in forms)] == []
