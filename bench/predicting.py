"""Predictions over HTTP. The load generator shares the machine with the server."""

import io
import json
import re
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from bench import data, peer_servers, report
from bench.serving import scratch, table_file
from tests.harness import ENDLESS, Process, ok
from tests.tables import ROOT


def load(folder, url, body, seconds=5):
    """Requests a second, and the 99th percentile in seconds, over 16 connections."""
    lua = (
        f'wrk.method = "POST"; wrk.body = [=[{json.dumps(body)}]=]; wrk.headers["Content-Type"] = "application/json"\n'
    )
    (folder / "post.lua").write_text(lua + 'function done(_, latency) print("p99 " .. latency:percentile(99)) end')
    out = subprocess.check_output(["wrk", "-t1", "-c16", f"-d{seconds}s", "-s", folder / "post.lua", url], text=True)
    assert "Non-2xx" not in out, out
    assert "Socket errors" not in out, out
    return float(re.search(r"Requests/sec: +(\S+)", out)[1]), float(re.search(r"p99 (\S+)", out)[1]) / 1e6


@contextmanager
def fitted():
    """A server with the model `m`, and the same model by scikit-learn."""
    X, y = data.table(100_000, 10)
    X = X.round(5)
    with scratch() as folder, Process(folder / "ours") as server:
        server.api.train(data.csv(X, y), target="y", name="m")
        yield folder, server, LogisticRegression(alpha=0, tol=1e-10).fit(X, y), pd.DataFrame(X).add_prefix("x")


def _requests(server, frame):
    """For each kind of request: its model, its body, and the share of a bare route's rate that it should reach."""
    rows, days = frame[:100].to_dict("records"), pd.date_range("2024-01-01", periods=2000).strftime("%Y-%m-%d")
    dated = frame[:2000].assign(x9=days, y=np.arange(2000) % 2)
    server.api.train(dated.to_csv(index=False).encode(), target="y", name="dated", features=list(frame))
    server.api.train(ROOT / "examples/rides.csv", target="rides", family="poisson", formula="auto", name="rides")
    return {
        "One row of ten numbers": ("m", rows[0], 0.7),
        "The same with a null": ("m", rows[0] | {"x3": None}, 0.7),
        "The same with a date": ("dated", rows[0] | {"x9": "2026-05-01"}, 0.7),
        "The same as a list": ("m", [list(rows[0].values())], 0.7),
        "Ten rows": ("m", rows[:10], 0.5),
        "100 rows": ("m", rows, 0.25),
        "One row for the README's curves": ("rides", {"time": "2026-01-05 08:00", "celsius": 6, "sky": "rain"}, 0.7),
    }


def few_rows():
    def compare(work, peer, wanted):
        report.compare(work, rates[work], peer, rates[peer], wanted, "{:,.0f} a second".format, higher_is_better=True)

    with (
        fitted() as (folder, server, peer, frame),
        peer_servers.mlserver(folder, peer) as mlserver,
        peer_servers.plain_routes(folder, peer) as plain,
    ):
        row, requests, bare = frame.iloc[0].to_dict(), _requests(server, frame), "a bare FastAPI route, one row"
        reply = server.api.predict("m", row)
        tensor = {"inputs": [{"name": "x", "shape": [1, 10], "datatype": "FP64", "data": list(row.values())}]}
        assert ok(mlserver.post("/v2/models/m/infer", json=tensor))["outputs"][0]["data"] == reply["predictions"]
        assert abs(ok(plain.post("/row", json=row))["probability"] - reply["probabilities"][0][1]) < 1e-4
        loads = {work: (f"{server.url}/v1/models/{name}/predict", body) for work, (name, body, _) in requests.items()}
        loads |= {"MLServer": (f"{mlserver.base_url}/v2/models/m/infer", tensor), bare: (f"{plain.base_url}/row", row)}
        rounds = [[load(folder, *one, seconds=1)[0] for one in loads.values()] for _ in range(5)]
    rates = dict(zip(loads, np.median(rounds, axis=0), strict=True))
    for work, (_, _, wanted) in requests.items():
        compare(work, bare, wanted)
    compare(min(list(requests)[:4], key=rates.get), "MLServer", 3)


def under_load():
    with fitted() as (folder, server, _, frame):
        p99 = _p99_under_load(folder, server, f"{server.url}/v1/models/m/predict", frame.iloc[0].to_dict())
    work = "The 99th percentile of one-row predictions, while 1M × 20 trains and 170 MB files upload"
    report.line(work, report.duration(p99), "", "", report.goal("50 ms", p99 < 0.05))


def _p99_under_load(folder, server, url, row):
    large, done = table_file(folder, 10**6, 20), threading.Event()
    server.api.running(server.api.submit(server.api.upload(large), target="y", **ENDLESS))

    def keep_uploading():
        while not done.is_set():
            subprocess.run(
                ["curl", "-sSf", "-o", "/dev/null", f"{server.url}/v1/datasets", "-F", f"file=@{large}"], check=True
            )

    (uploads := threading.Thread(target=keep_uploading)).start()
    try:
        return load(folder, url, row, 12)[1]
    finally:
        done.set()
        uploads.join()


def many_rows():
    def chances(form, reply):
        return reply.json()["probabilities"] if form == "json" else pd.read_csv(io.BytesIO(reply.content)).iloc[:, 1:]

    with fitted() as (folder, server, peer, frame), peer_servers.plain_routes(folder, peer) as other:
        for form, body in (("json", frame.to_json(orient="records")), ("csv", frame.to_csv(index=False))):
            request = {"content": body.encode(), "headers": {"accept": "text/csv" if form == "csv" else "*/*"}}
            ours, reply = report.best(lambda: server.api.post("/v1/models/m/predict", **request), 3)  # noqa: B023
            theirs, expected = report.best(lambda: other.post(f"/{form}", **request), 3)  # noqa: B023
            np.testing.assert_allclose(chances(form, reply), chances(form, expected), atol=1e-4)
            report.compare(
                f"100,000 rows predicted, as {form.upper()}", ours, "FastAPI, pandas and scikit-learn", theirs, 2
            )


PARTS = [few_rows, under_load, many_rows]
