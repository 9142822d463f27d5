"""No wait holds a thread, outlives its client or lacks a deadline."""

import gzip
import io
import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pandas as pd

from tests.harness import ENDLESS, eventually, ok, refused
from tests.tables import as_xy, noisy_line, numbers_csv

LINE = as_xy(*noisy_line())
LONG = gzip.compress(b"1,0\n2,1\n3,0\n4,1\n" * 100_000)  # to read it, or to train on it, takes about 23 MB
HEAD = b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"


def sending(server, start):
    connection = socket.create_connection(("127.0.0.1", server.api.base_url.port), timeout=20)
    connection.sendall(start)
    return connection


def problem_on(connection):
    head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert b"application/problem+json" in head
    return json.loads(body)


def explaining(server, model):
    """A connection whose long reply has begun."""
    path, body = f"/v1/models/{model['id']}/predict?explain=true", json.dumps({"dataset_id": model["dataset_id"]})
    connection = sending(server, (HEAD % len(body)).replace(b"/v1/datasets", path.encode()) + body.encode())
    assert connection.recv(12) == b"HTTP/1.1 200"
    return connection


def reserved(api):
    return float(re.search(r"^gdserve_memory_reserved_bytes (.*)", api.get("/metrics").text, re.MULTILINE)[1])


def test_an_ordinary_upload_does_not_wait_for_a_long_job(launch):
    api, file = launch(memory_bytes=10**9, request_timeout=2).start().api, io.BytesIO()
    api.running(api.submit(api.upload(numbers_csv(200_000, 10)), **ENDLESS))
    pd.DataFrame(np.random.default_rng(0).normal(size=(200_000, 11))).add_prefix("x").to_parquet(file)
    assert ok(api.send_table("/v1/datasets", file.getvalue()))["rows"] == 200_000


def test_a_job_that_holds_all_the_memory_makes_way_for_an_upload(launch, either_database):
    api = launch(memory_bytes=30_000_000, **either_database).start().api
    api.running(job := api.submit(api.upload(LONG), **ENDLESS))
    assert api.upload(LONG)
    api.running(job, api.job(job)["progress"]["epochs_run"] + 1)


def test_work_that_waits_for_memory_holds_up_nothing_and_ends(launch):
    api = (server := launch(memory_bytes=30_000_000, request_timeout=3).start()).api
    parts = {"dataset_ids": [api.upload(numbers_csv(20_000, 10)) for _ in range(3)]}
    model = api.finished(api.submit(ok(api.post("/v1/datasets", json=parts))["id"]))["model"]
    holder, before = explaining(server, model), len(server.log)

    def read_slowly():
        time.sleep(0.1)
        return holder.recv(2**16)

    with holder, ThreadPoolExecutor(2) as pool:
        reading = pool.submit(lambda: all(read_slowly() for _ in range(60)))
        with ExitStack() as abandoned:
            for _ in range(60):
                abandoned.enter_context(sending(server, HEAD % len(LONG) + LONG))
            assert [api.get(path).status_code for path in ("/readyz", "/v1/jobs", "/v1/models")] == [200] * 3
        reply = api.send_table("/v1/datasets", LONG)
        assert (refused(reply, 503)["code"], reply.headers["retry-after"]) == ("memory_busy", "2")
        assert server.log[before:].count("POST /v1/datasets status=400") == 60
        assert reading.result()
        waiting = pool.submit(api.upload, LONG)
        time.sleep(0.3)
        holder.close()
        assert waiting.result()
    eventually(lambda: reserved(api) == 0)


def test_words_count_against_the_budget_in_training_and_in_predictions(launch):
    def reviews(rows, words):
        return b"review,y\n" + b"".join(b"n%d %b,%d\n" % (row, b"a b " * (words // 2), row % 2) for row in range(rows))

    api = launch(memory_bytes=100_000_000).start().api
    api.fit(reviews(50, 10), formula="y ~ text(review)", name="words")
    api.upload(many := reviews(3000, 1000))
    for path in ("/v1/train?formula=y~text(review)", "/v1/models/words/predict"):
        refused(api.post(path, content=many), 413, "too_large_for_memory")
    assert reserved(api) == 0


def test_a_request_that_could_never_fit_is_refused_at_once(launch):
    api = launch(memory_bytes=30_000_000).start().api
    refused(api.send_table("/v1/datasets", gzip.compress(b"1,0\n" * 3_000_000)), 413, "too_large_for_memory")
    assert reserved(api) == 0


def test_a_wait_for_a_job_ends_with_its_client(server):
    job, before = server.api.submit(server.api.upload(LINE), **ENDLESS), len(server.log)
    with sending(server, b"GET /v1/jobs/%b HTTP/1.1\r\nHost: localhost\r\nPrefer: wait=60\r\n\r\n" % job.encode()):
        time.sleep(0.2)
    eventually(lambda: re.search(f"GET /v1/jobs/.* job_id={job}", server.log[before:]), 10)
    server.api.cancel(job)


def test_half_sent_requests_are_timed_out_and_slow_ones_are_not(launch):
    server, table = launch(request_timeout=1).start(), b"a,b\n1,2\n3,4\n"
    with ExitStack() as stack:
        starts = (
            b"",
            b"GET /healthz HTTP/1.1\r\nHost: loc",
            HEAD % 99 + table,
            HEAD % 2**40 + table,
            HEAD % len(table),
        )
        silent, *half_sent, answered, slow = (stack.enter_context(sending(server, start)) for start in starts)
        for at in range(0, len(table), 2):
            time.sleep(0.4)
            slow.sendall(table[at : at + 2])
        assert slow.recv(12) == b"HTTP/1.1 201"
        assert silent.recv(1) == b""
        assert [problem_on(one)["code"] for one in (*half_sent, answered)] == ["request_timeout"] * 2 + ["too_large"]


def test_a_client_that_takes_no_more_of_its_reply_gives_its_memory_back(launch):
    api = (server := launch(request_timeout=1).start()).api
    with explaining(server, api.fit(numbers_csv(100_000, 10))):
        assert reserved(api) > 0
        eventually(lambda: reserved(api) == 0, 10)


def test_sigterm_during_an_upload_is_a_problem_that_asks_to_retry(launch):
    server = launch().start()
    with sending(server, HEAD % 99 + b"a,b\n1,2\n") as connection:
        ok(server.api.get("/healthz"))
        server.stop()
        assert {"status": 503, "code": "stopping"}.items() <= problem_on(connection).items()


def test_a_frozen_database_hangs_no_request(launch, postgres):
    api = (server := launch(database_url=postgres.new_database()).start()).api
    api.fit(LINE)
    with postgres.frozen(), ThreadPoolExecutor(51) as pool:
        listing, probes = pool.submit(api.get, "/v1/jobs"), [pool.submit(api.get, "/readyz") for _ in range(50)]
        assert 'gdserve_service_up{service="database"} 0' in api.get("/metrics").text
        for reply in (*probes, listing):
            refused(reply.result(), 503, "database_unavailable")
    eventually(lambda: api.get("/readyz").is_success)
    assert 'gdserve_jobs{status="queued"} 0' in api.get("/metrics").text
    assert api.fit(LINE)
    assert "fault=" not in server.log
