"""Over HTTP, against servers and scripts. The client shares the machine with the server."""

import io
import json
import re
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from bench import data, peer_servers, report
from tests.harness import ENDLESS, Process, ok
from tests.tables import as_xy, noisy_line


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def table_file(folder, rows, columns):
    (path := folder / f"{rows}.csv").write_bytes(data.csv(*data.table(rows, columns, kind="correlated")))
    return path


def curl_train(server, path):
    command = ["curl", "-sS", "--fail-with-body", f"{server.url}/v1/train", "-F", f"file=@{path}", "-F", "target=y"]
    return list(json.loads(subprocess.check_output(command))["model"]["weights"].values())


def script(path):
    """With the quicker of pandas' two parsers, and the loosest tolerance that gives the same weights."""
    frame = pd.read_csv(path, engine="pyarrow")
    y = frame.pop("y")
    return LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-4).fit(frame, y).coef_[0]


def file_to_weights():
    with scratch() as folder, Process(folder / "ours") as server, peer_servers.h2o(folder) as h2o:
        small, large = table_file(folder, 100, 3), table_file(folder, 10**6, 20)
        for _ in range(100):  # warms the JVM
            peer_servers.h2o_weights(h2o, small)
        theirs, expected = report.median(lambda: peer_servers.h2o_weights(h2o, small), 50)
        ours, model = report.median(lambda: server.api.fit(small, target="y"), 50)
        np.testing.assert_allclose(list(model["weights"].values()), expected, atol=2e-3)
        report.compare("100-row CSV to weights", ours, "H2O-3, warm", theirs, 3)
        with report.PeakMemory(server.process.pid) as our_memory:
            ours, weights = report.best(lambda: curl_train(server, large), at_least=4)
        peer_servers.h2o_weights(h2o, large)
        with report.PeakMemory(h2o.pid) as their_memory:
            theirs, expected = report.best(lambda: peer_servers.h2o_weights(h2o, large))
        np.testing.assert_allclose(weights, expected, atol=2e-3)
        work = f"{report.megabytes(large.stat().st_size)} CSV (1M × 20) to weights"
        report.compare(work, ours, "H2O-3, warm", theirs, 4)
        report.compare(
            "Its peak resident memory", our_memory.resident, "H2O-3", their_memory.resident, 2, report.megabytes
        )
        theirs, expected = report.best(lambda: script(large))
        np.testing.assert_allclose(weights, expected, atol=2e-3)
        report.compare(work, ours, "a pandas and scikit-learn script", theirs, 1)


def load(folder, url, body, seconds=5):
    """Requests a second, and the 99th percentile in seconds, over 16 connections."""
    lua = f'wrk.method = "POST"; wrk.body = [[{json.dumps(body)} ]]; wrk.headers["Content-Type"] = "application/json"\n'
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
        yield folder, server, LogisticRegression(C=np.inf, tol=1e-10).fit(X, y), pd.DataFrame(X).add_prefix("x")


def one_row():
    def rate(value):
        return f"{value:,.0f} a second"

    def best_rate(url, body):
        return max(load(folder, url, body, 3)[0] for _ in range(3))

    with fitted() as (folder, server, peer, frame):
        row, url = frame.iloc[0].to_dict(), f"{server.url}/v1/models/m/predict"
        reply, ours = server.api.predict("m", row), best_rate(url, row)
        with peer_servers.mlserver(folder, peer) as other:
            body = {"inputs": [{"name": "x", "shape": [1, 10], "datatype": "FP64", "data": list(row.values())}]}
            assert ok(other.post("/v2/models/m/infer", json=body))["outputs"][0]["data"] == reply["predictions"]
            theirs = best_rate(f"{other.base_url}/v2/models/m/infer", body)
        report.compare("One-row predictions, 16 connections", ours, "MLServer", theirs, 3, rate, True)
        with peer_servers.plain_routes(folder, peer) as other:
            assert abs(ok(other.post("/row", json=row))["probability"] - reply["probabilities"][0][1]) < 1e-4
            theirs = best_rate(f"{other.base_url}/row", row)
        report.compare("The same", ours, "a bare FastAPI route", theirs, 0.7, rate, True)
        p99 = _p99_under_load(folder, server, url, row)
        report.line(
            "Their p99, while 1M × 20 trains and 170 MB files upload",
            report.duration(p99),
            "",
            "",
            report.goal("50 ms", p99 < 0.05),
        )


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


def tiny_epochs():
    with scratch() as folder, Process(folder) as server:
        for method in ("batch", "stochastic"):
            options = {"method": method, "learning_rate": 1e-4, "epochs": 100_000}
            seconds, job = report.best(lambda: server.api.train(as_xy(*noisy_line()), **options), 0, 2)  # noqa: B023
            assert len(server.api.epochs(job["id"])) == 100_000
            work = f"100,000 `{method}` epochs on 100 rows, all metrics stored"
            report.line(work, f"{1e5 / seconds:,.0f} a second", "", "", report.goal("20,000", seconds <= 5))


def start():
    def ours(**variables):
        with scratch() as own:
            started = time.perf_counter()
            with Process(own, **variables) as server:
                server.api.fit(small, target="y")
                return time.perf_counter() - started

    def theirs():
        started = time.perf_counter()
        with peer_servers.h2o(folder) as h2o:
            peer_servers.h2o_weights(h2o, small)
            return time.perf_counter() - started

    with scratch() as folder:
        small = table_file(folder, 100, 3)
        report.compare(
            "Start to first model", min(ours() for _ in range(3)), "H2O-3", min(theirs() for _ in range(3)), 2
        )
        first = ours(NUMBA_CACHE_DIR=folder / "no kernels yet")
        report.line("The same, the very first time", report.duration(first), "", "", report.goal("30 s", first < 30))


PARTS = [file_to_weights, one_row, many_rows, tiny_epochs, start]
