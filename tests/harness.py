"""Real gdserve processes on loopback, and a client for them. The benchmarks use these too."""

import itertools
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

GDSERVE = str(Path(sys.executable).with_name("gdserve"))
ENDLESS = {"method": "stochastic", "epochs": 10_000_000, "learning_rate": 1e-4}
# Below those that the system gives to outgoing connections, which could take one before its server listens.
# Each of pytest's processes has a range of its own.
_FIRST_PORT = 11_000 + 2_500 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw7")[2:]) % 8)
_PORTS = (_FIRST_PORT + number % 2_500 for number in itertools.count(os.getpid() * 997))


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(_PORTS))) as probe:
            return probe.getsockname()[1]


def eventually(condition, seconds=30.0):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.03)
    return result


def environment(**variables):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("GDSERVE_", "AWS_"))}
    return own | {name: str(value) for name, value in variables.items()}


def ok(reply, *statuses):
    assert reply.status_code in (statuses or (200, 201, 202)), f"{reply.status_code}: {reply.text[:2000]}"
    return reply.json()


def refused(reply, status, code=None):
    problem = ok(reply, status)
    assert reply.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status
    assert code in (None, problem["code"]), problem
    return problem


class Client(httpx.Client):
    def __init__(self, url, **options):
        super().__init__(base_url=url, timeout=120, trust_env=False, verify=False, **options)

    def send_train(self, table, **options):
        if isinstance(table, Path | bytes):
            content = table.read_bytes() if isinstance(table, Path) else table
            return self.post("/v1/train", files={"file": ("table", content)}, data=options)
        return self.post("/v1/train", json={"data": table, **options})

    def train(self, table, **options):
        return ok(self.send_train(table, **options), 200)

    def fit(self, table, **options):
        return self.train(table, **options)["model"]

    def send_table(self, path, table, **params):
        if isinstance(table, Path | bytes):
            return self.post(path, content=table.read_bytes() if isinstance(table, Path) else table, params=params)
        return self.post(path, json=table, params=params)

    def upload(self, table, **params):
        return ok(self.send_table("/v1/datasets", table, **params), 201)["id"]

    def submit(self, dataset_id, **options):
        return ok(self.post("/v1/jobs", json={"dataset_id": dataset_id, **options}), 202)["id"]

    def job(self, job_id):
        return ok(self.get(f"/v1/jobs/{job_id}"))

    def finished(self, job_id):
        return ok(self.get(f"/v1/jobs/{job_id}", headers={"prefer": "wait=60"}))

    def running(self, job_id, epochs=1):
        return eventually(lambda: (job := self.job(job_id))["progress"]["epochs_run"] >= epochs and job, 60)

    def cancel(self, job_id):
        return ok(self.post(f"/v1/jobs/{job_id}/cancel"))

    def epochs(self, job_id, **params):
        items, more = [], True
        while more:
            query = {"limit": 10_000, "after": items[-1]["epoch"] if items else -1, **params}
            page = ok(self.get(f"/v1/jobs/{job_id}/metrics", params=query))
            items, more = items + page["items"], page["has_more"]
        return items

    def predict(self, model, table, **params):
        return ok(self.send_table(f"/v1/models/{model}/predict", table, **params))

    def evaluate(self, model, table, **params):
        return ok(self.send_table(f"/v1/models/{model}/evaluate", table, **params))["metrics"]

    def summary(self, model):
        return ok(self.get(f"/v1/models/{model}/summary"))


class Process:
    """`gdserve serve` or `gdserve worker`. Lower-case keywords are settings; upper-case ones, other variables."""

    WORKER = (GDSERVE, "worker")

    def __init__(self, folder, command=(GDSERVE, "serve"), **settings):
        self.folder, self.command = Path(folder), list(command)
        self.data = self.folder / "data"
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = {"data_dir": self.data, "port": free_port(), **settings}
        self.variables = {
            name if name.isupper() else f"GDSERVE_{name.upper()}": value for name, value in settings.items()
        }
        self.url = f"http://127.0.0.1:{settings['port']}"
        self.api = Client(self.url)
        self.process = None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def launch(self):
        with (self.folder / "log").open("a") as log:
            self._earlier = len(self.log)
            self.process = subprocess.Popen(
                self.command,
                env=environment(**self.variables),
                stdout=log,
                stderr=log,
                stdin=subprocess.DEVNULL,
                cwd=self.folder,
            )
        return self

    def ready(self):
        def announced():
            assert self.process.poll() is None, self.log
            return re.search("Serving on|Working on", self.log[self._earlier :])

        eventually(announced, 90)
        return self

    def start(self):
        return self.launch().ready()

    def refusal(self):
        """What it says as it refuses to start."""
        assert self.launch().process.wait(60) == 1, self.log
        return self.log[self._earlier :]

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        """How many seconds it took."""
        started = time.monotonic()
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(20) == 0, self.log
        return time.monotonic() - started

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.api.close()
