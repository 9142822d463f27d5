"""Over HTTP, against servers and scripts. The client shares the machine with the server."""

import json
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.linear_model import LogisticRegression

from bench import data, peer_servers, report
from tests.harness import Process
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


def pandas_script(path):
    """With the quicker of pandas' two parsers, and the loosest tolerance that gives the same weights."""
    frame = pd.read_csv(path, engine="pyarrow")
    y = frame.pop("y")
    return LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-4).fit(frame, y).coef_[0]


def polars_script(path):
    frame = pl.read_csv(path)
    X, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
    return LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-4).fit(X, y).coef_[0]


def small_file():
    with scratch() as folder, Process(folder / "ours") as server, peer_servers.h2o(folder) as h2o:
        path = table_file(folder, 100, 3)
        works = partial(server.api.fit, path, target="y"), partial(peer_servers.h2o_weights, h2o, path)
        for _ in range(100):  # warms the JVM
            model, expected = (work() for work in works)
        np.testing.assert_allclose(list(model["weights"].values()), expected, atol=2e-3)
        ours, theirs = np.median([[report.median(work, 10)[0] for work in works] for _ in range(7)], axis=0)
        report.compare("100-row CSV to weights", ours, "H2O-3, warm", theirs, 3)


def large_file():
    with scratch() as folder, Process(folder / "ours") as server:
        path = table_file(folder, 10**6, 20)
        work = f"{report.megabytes(path.stat().st_size)} CSV (1M × 20) to weights"
        scripts = {"pandas": partial(pandas_script, path), "Polars": partial(polars_script, path)}
        with report.PeakMemory(server.process.pid) as our_memory:
            weights = curl_train(server, path)
            ours, *theirs = report.in_turns(partial(curl_train, server, path), *scripts.values())
        for (name, script), seconds, wanted in zip(scripts.items(), theirs, (2, 1), strict=True):
            np.testing.assert_allclose(weights, script(), atol=2e-3)
            report.compare(work, ours, f"a {name} and scikit-learn script", seconds, wanted)
        with peer_servers.h2o(folder) as h2o, report.PeakMemory(h2o.pid) as their_memory:
            np.testing.assert_allclose(weights, peer_servers.h2o_weights(h2o, path), atol=2e-3)
            seconds, _ = report.best(lambda: peer_servers.h2o_weights(h2o, path), at_least=2)
        report.compare(work, ours, "H2O-3, warm", seconds, 4)
        memories = our_memory.resident, "H2O-3", their_memory.resident
        report.compare("Its peak resident memory", *memories, 2, report.megabytes)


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


PARTS = [small_file, large_file, tiny_epochs, start]
