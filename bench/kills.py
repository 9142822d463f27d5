"""100 kills at random moments under mixed load: nothing acknowledged is lost, and no weight changes."""

import random
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx

from bench import report
from tests.harness import Client, Process, ok
from tests.tables import as_csv, customers, numbers_csv, slow_table

TABLES = {"small": as_csv(customers()), "large": numbers_csv(150_000, 12), "slow": slow_table(15_000)}
RECIPES = [
    ("small", {"target": "y"}),
    ("small", {"target": "y", "learning_rate": 0.01, "epochs": 3000, "order": "shuffle"}),
    ("small", {"target": "y", "search": {"l2": [0.01, 1]}}),
    ("small", {"formula": "y ~ s(age) + plan * spend"}),
    ("small", {"target": "y", "formula": "auto"}),
    ("small", {"warm_start": "first"}),
    ("large", {"warm_start": "descent", "epochs": 10}),
    ("large", {}),
    ("large", {"method": "minibatch", "optimizer": "adam", "epochs": 30}),
    ("slow", {"target": "y", "features": ["x", "level"], "method": "stochastic", "optimizer": "adam", "epochs": 12}),
]


class Load:
    def __init__(self, url):
        self.datasets, self.jobs, self.models, self.faults = {}, {}, {}, []
        self.done = threading.Event()
        self.threads = [threading.Thread(target=self._client, args=(Client(url), seed)) for seed in range(3)]

    def _client(self, api, seed):
        rng = random.Random(seed)
        while not self.done.wait(rng.uniform(0, 0.3)):
            try:
                self._one_job(api, rng.choices(range(len(RECIPES)), [20, 5, 5, 4, 4, 6, 2, 4, 2, 1])[0])
            except httpx.TransportError:
                pass
            except AssertionError as fault:
                self.faults.append(fault)

    def _one_job(self, api, recipe):
        table, options = RECIPES[recipe]
        dataset = ok(api.send_table("/v1/datasets", TABLES[table]))
        self.datasets[dataset["id"]] = dataset
        job = api.submit(dataset["id"], **options)
        self.jobs[job] = recipe
        ok(api.get(f"/v1/jobs/{job}", headers={"prefer": "wait=0.3"}))
        self.models |= {model["id"]: model for model in ok(api.get("/v1/models"))["items"]}


def outcome(api, job_id):
    while (job := api.finished(job_id))["status"] in ("queued", "running"):
        pass
    return job["status"], job["model"] and job["model"]["weights"], api.epochs(job_id)


def name_parents(api):
    api.fit(as_csv(customers(rows=90)), target="y", name="first")
    api.fit(numbers_csv(500, 12), method="stochastic", optimizer="adam", name="descent")


def main(folder, kills):
    with Process(folder / "undisturbed") as calm:
        name_parents(calm.api)
        expected = [
            outcome(calm.api, calm.api.submit(calm.api.upload(TABLES[table]), **options)) for table, options in RECIPES
        ]
    server, rng = Process(folder / "killed"), random.Random(report.SEED)
    with Process(server.folder) as first:
        name_parents(first.api)
    load = Load(server.url)
    for thread in load.threads:
        thread.start()
    for _ in range(kills):
        server.launch()
        if rng.random() < 0.9:  # the others are killed while they start
            server.ready()
        time.sleep(rng.uniform(0, 2))
        server.kill()
    load.done.set()
    with server:
        for thread in load.threads:
            thread.join()
        api = server.api
        wrong = [job for job, recipe in load.jobs.items() if outcome(api, job) != expected[recipe]]
        records = {f"datasets/{id}": seen for id, seen in load.datasets.items()} | {
            f"models/{id}": seen for id, seen in load.models.items()
        }
        lost = [path for path, seen in records.items() if api.get(f"/v1/{path}").json() != seen]
        stray = len(list((server.data / "blobs").iterdir())) - count(api, "datasets")
    print(
        f"{kills} kills. Acknowledged: {len(load.datasets)} datasets, {len(load.jobs)} jobs, {len(load.models)} models."
    )
    print(f"Lost: {len(lost)}. Unlike the undisturbed: {len(wrong)}. Stray blobs: {stray}. Errors: {len(load.faults)}.")
    return bool(lost or wrong or stray or load.faults)


def count(api, kind, **after):
    page = ok(api.get(f"/v1/{kind}", params={"limit": 1000, **after}))
    return len(page["items"]) + (count(api, kind, after=page["items"][-1]["id"]) if page["has_more"] else 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100))
