"""Keeps a small data folder of this release, with what the API said of it: python -m tests.releases.record"""

import json
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.harness import GDSERVE, Process, eventually, ok
from tests.tables import FAMILIES, customers

# A server whose jobs save a checkpoint and stand still, one step after the progress that their metadata names.
HOLDING = """
import threading, gdserve.cli
from gdserve.jobs.run import Run

def hold(run, _setup):
    if getattr(run, "has_arrived", False):
        run._checkpoint_due = 0
        pause(run, 1e9)
        print("holding", flush=True)
        threading.Event().wait()
    run._report()
    ((measure, count),) = run._job.request["metadata"].items()
    run.has_arrived = run._progress[measure] >= count

pause, Run._pause_if_due = Run._pause_if_due, hold
gdserve.cli.app(["serve"])
"""
TYPES = {"types": "floor:category"}
ADAM = {"method": "minibatch", "optimizer": "adam", "batch_size": 16, "epochs": 3}
SEARCH = {"features": ["age", "plan", "spend"], "search": {"l2": [10, 0.01, 1]}, "folds": 3}


def table(family="logistic", rows=240, seed=0, classes=2):
    """With digits that sort otherwise as text, and numbers that serve as levels."""
    return [
        row | {"floor": ["2", "10", "33"][number % 3], "rooms": [1, 2.5, 12, 2.5, None][number % 5]}
        for number, row in enumerate(customers(family, rows, seed, classes))
    ]


def with_strangers(rows):
    return [*rows[9:12], *rows[29:31], rows[0] | {"plan": "new", "floor": "7", "rooms": 3}, dict.fromkeys(rows[0])]


class Recording:
    def __init__(self, api):
        self.api, self._datasets, self._further = api, {}, {}
        self._many = self.dataset(rows=400, seed=2)  # more rows than any model has seen, which changes a warm start

    def dataset(self, **kind):
        if (key := str(sorted(kind.items()))) not in self._datasets:
            self._datasets[key] = self.api.upload(table(**kind), **TYPES)
        return self._datasets[key]

    def submit(self, family="logistic", classes=2, **options):
        usual = {"target": "y", "family": family}
        usual |= {} if options.keys() & {"features", "formula"} else {"categorical": ["rooms"]}
        return self.api.submit(self.dataset(family=family, classes=classes), **usual | options)

    def train(self, name, family="logistic", classes=2, **options):
        job = self.api.finished(self.submit(family, classes, name=name, **options))
        assert job["status"] == "succeeded", job
        self._further[name] = self.dataset(family=family, classes=classes, rows=40, seed=1)

    def fill(self):
        for family in FAMILIES:
            self.train(family, family, **({"l2": 0.01} if family in ("hinge", "sigmoid") else {}))
        self.train("live", metadata={"team": "a"}, features=["age", "spend"])
        self.train("classes", classes=3)
        self.train("exact", "linear", method="exact")
        self.train("lasso", "linear", l1=0.2, fit_bias=False)
        self.train("searched", **SEARCH)
        self.train("adam", classes=3, validation_fraction=0.2, class_weight="balanced", **ADAM)
        self.train("momentum", "linear", optimizer="momentum", learning_rate=1e-4, epochs=4, l2=0.1, fit_bias=False)
        self.train("adagrad", "poisson", method="stochastic", optimizer="adagrad", epochs=2, l1=0.01)
        unscaled = {"standardize": False, "features": ["spend", "floor"], "order": "given", "learning_rate": 1e-4}
        self.train("unscaled", "linear", epochs=2, **unscaled)
        self.train("curves", "linear", formula="auto")
        self.train("written", formula="y ~ s(age) + log(age) * plan + cut(spend, 50)", threshold=0.3)
        self.train("path", "linear", l1="auto")
        self._train_on("nudged", "logistic")
        self._train_on("poisson", "poisson")
        self.api.finished(self.submit(learning_rate=1e6, epochs=3))
        orphan = self.api.train(customers("poisson", rows=40), target="y", family="poisson", features=["age"])
        self.api.delete(f"/v1/datasets/{orphan['dataset_id']}")
        ok(self.api.post("/v1/datasets", json={"dataset_ids": [self.dataset(), self._further["live"]]}))

    def _train_on(self, name, parent):
        self.api.finished(self.api.submit(self._further[parent], warm_start=parent, name=name))
        self._further[name] = self._further[parent]

    def replies(self):
        """The paths and bodies of requests, with their answers."""
        api, rows = self.api, with_strangers(table())
        lists = {kind: ok(api.get(f"/v1/{kind}"))["items"] for kind in ("datasets", "jobs", "models")}
        requests = [(f"/v1/{kind}/{item['id']}", None) for kind, items in lists.items() for item in items]
        requests += [(f"/v1/jobs/{job['id']}/metrics?weights=true&limit=3", None) for job in lists["jobs"]]
        requests += [(f"/v1/models/{model['id']}/predict?explain=true", rows) for model in lists["models"]]
        requests += [(f"/v1/models/{name}/predict", {"dataset_id": one}) for name, one in self._further.items()]
        requests += [("/v1/models/live/summary", None), ("/v1/names/poisson", None), ("/v1/models/live/drift", rows)]
        return [[path, body, ok(api.post(path, json=body) if body else api.get(path))] for path, body in requests]

    def leave_unfinished(self, server):
        """Each held job takes up one of the server's workers, so the last ones stay in the queue."""
        further = self._further
        held = {
            "auto": self.submit(classes=3, metadata={"epochs_run": 1}),
            "textbook": self.submit("linear", metadata={"epochs_run": 1}, **ADAM),
            "search in its folds": self.submit(metadata={"fits_done": 4}, **SEARCH),
            "search in its last fit": self.submit(metadata={"epochs_run": 1}, **SEARCH),
            "path": self.submit("linear", metadata={"fits_done": 12}, l1="auto"),
            "warm start": self.api.submit(further["momentum"], warm_start="momentum", metadata={"epochs_run": 1}),
        }
        eventually(lambda: server.log.count("holding") == len(held), 120)
        return held | {
            "queued": self.submit("poisson", l2=0.1),
            "queued search": self.submit(**SEARCH),
            "queued warm start": self.api.submit(further["adam"], warm_start="adam"),
        }

    def warm_starts(self):
        """Requests, with the models that they give."""
        requests = [{"dataset_id": dataset, "warm_start": name} for name, dataset in self._further.items()]
        requests += [{"dataset_id": self._many, "warm_start": name} for name in ("nudged", "adagrad")]
        return [[request, outcome(self.api, self.api.submit(**request))] for request in requests]

    def summaries(self):
        return {name: self.api.summary(name) for name in self._further}


def outcome(api, job_id):
    job = api.finished(job_id)
    model = {part: job["model"][part] for part in ("weights", "bias", "columns", "metrics")}
    return {"model": model, "trials": job["trials"], "stop_reason": job["stop_reason"]}


def record(scratch, copy, holding):
    with Process(scratch, workers=6) as server:
        recording, plain = Recording(server.api), server.command
        recording.fill()
        expected = {"replies": recording.replies()}
        server.stop()
        server.command = [sys.executable, "-c", holding]
        unfinished = recording.leave_unfinished(server.start())
        server.kill()
        subprocess.run([GDSERVE, "backup", "--data-dir", server.data, copy], check=True)
        server.command = plain
        server.start()
        endings = {kind: [job, outcome(server.api, job)] for kind, job in unfinished.items()}
        return expected | {
            "endings": endings,
            "warm_starts": recording.warm_starts(),
            "summaries": recording.summaries(),
        }


def main(archive, holding=HOLDING):
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        expected = record(scratch, copy, holding)
        (copy / "expected.json").write_text(json.dumps(expected))
        with closing(sqlite3.connect(copy / "records.sqlite")) as records:
            records.execute("VACUUM")
        with tarfile.open(archive, "x:xz") as packed:
            packed.add(copy, "data", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False))


if __name__ == "__main__":
    main(Path(__file__).with_name(f"{version('gdserve')}.tar.xz"))
