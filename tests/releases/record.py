"""Keeps a small data folder of this release, with what the API said of it: python -m tests.releases.record"""

import json
import sqlite3
import subprocess
import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.harness import GDSERVE, Process, eventually, ok
from tests.tables import customers


def fill(api):
    rows, classes = customers(rows=60), customers(rows=60, classes=3)
    first = api.train(rows, target="y", name="live", metadata={"team": "a"})
    joined = ok(api.post("/v1/datasets", json={"dataset_ids": [first["dataset_id"], api.upload(rows[:9])]}))["id"]
    api.finished(api.submit(joined, target="y", features=["age", "spend"], search={"l2": [0, 1]}, folds=2))
    api.train(classes, target="y", method="minibatch", optimizer="adam", epochs=3, validation_fraction=0.2)
    api.send_train(rows, target="y", learning_rate=1e6, epochs=3)
    orphan = api.train(customers("poisson", rows=40), target="y", family="poisson", features=["age"])
    api.delete(f"/v1/datasets/{orphan['dataset_id']}")
    return rows


def replies(api, rows):
    """The paths and bodies of requests, with their answers."""
    lists = {kind: ok(api.get(f"/v1/{kind}"))["items"] for kind in ("datasets", "jobs", "models")}
    requests = [(f"/v1/{kind}/{item['id']}", None) for kind, items in lists.items() for item in items]
    requests += [(f"/v1/jobs/{job['id']}/metrics?weights=true", None) for job in lists["jobs"]]
    requests += [(f"/v1/models/{model['id']}/predict", rows[28:33]) for model in lists["models"]]
    requests += [("/v1/models/live/predict", {"dataset_id": dataset["id"]}) for dataset in lists["datasets"]]
    requests += [(f"/v1/models/{lists['models'][0]['id']}/summary", None)]
    return [[path, body, ok(api.post(path, json=body) if body else api.get(path))] for path, body in requests]


def interrupt_a_job(server, dataset):
    """Each epoch is slow, so that few are stored."""
    ids = {"dataset_ids": [dataset] * 10_000}
    job = server.api.submit(
        ok(server.api.post("/v1/datasets", json=ids))["id"], target="y", order="shuffle", optimizer="adam", epochs=8
    )
    eventually(lambda: server.api.job(job)["progress"]["epochs_run"])
    server.stop()
    return job


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        with Process(scratch) as process:
            recorded = replies(process.api, fill(process.api))
            unfinished = interrupt_a_job(process, process.api.upload(customers(rows=60)))
            subprocess.run([GDSERVE, "backup", "--data-dir", process.data, copy], check=True)
            assert process.start().api.job(unfinished)["status"] != "succeeded"
            weights = process.api.finished(unfinished)["model"]["weights"]
        with closing(sqlite3.connect(copy / "records.sqlite")) as records:
            records.execute("VACUUM")
        (copy / "expected.json").write_text(
            json.dumps({"replies": recorded, "unfinished": unfinished, "weights": weights})
        )
        with tarfile.open(Path(__file__).with_name(f"{version('gdserve')}.tar.xz"), "w:xz") as archive:
            archive.add(copy, "data", filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False))
