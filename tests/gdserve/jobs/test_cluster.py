"""Two API processes and two workers, on PostgreSQL and S3, through faults."""

import re
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.harness import ENDLESS, Process, eventually, free_port, ok, refused
from tests.tables import as_xy, noisy_line, numbers_csv, slow_table

LINE = as_xy(*noisy_line())
SLOW = {"target": "y", "method": "stochastic", "optimizer": "adam", "epochs": 10, "features": ["x", "level"]}
DASK = str(Path(sys.executable).with_name("dask"))


class Cluster:
    def __init__(self, folder, postgres, object_store):
        self.dask_port = free_port()
        shared = {"database_url": postgres.new_database(), "worker_timeout": 4, **object_store.new_prefix()}
        dask = {"dask_scheduler": f"tcp://127.0.0.1:{self.dask_port}", "dask_min_cells": 4_000_000}
        self.apis = [Process(folder / f"api{number}", workers=0, **shared) for number in range(2)]
        self.workers = [
            Process(folder / f"worker{n}", command=Process.WORKER, workers=1, **shared, **dask) for n in range(2)
        ]
        self.first, self.second = (process.api for process in self.apis)

    def worker_of(self, job):
        """The one that took the job up last."""
        claims = [
            (line, worker)
            for worker in self.workers
            for line in re.findall(f".*job_id={job} status=running", worker.log)
        ]
        return max(claims, key=lambda claim: claim[0])[1]


@pytest.fixture(scope="module")
def machines(tmp_path_factory, postgres, object_store):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), postgres, object_store)
    processes = [process.launch() for process in (*cluster.apis, *cluster.workers)]  # they migrate at the same moment
    try:
        for process in processes:
            process.ready()
        yield cluster
    finally:
        for process in processes:
            process.__exit__()


@pytest.fixture(scope="module")
def undisturbed(server):
    job = server.api.train(slow_table(30_000), **SLOW)
    return job["model"]["weights"], server.api.epochs(job["id"])


@pytest.fixture
def slow_job(machines, undisturbed):
    """A job under way, which has to end as if nothing had happened to it."""
    job = machines.first.submit(machines.second.upload(slow_table(30_000)), **SLOW)
    assert machines.first.running(job, 2)["status"] == "running"
    yield job
    assert (machines.second.finished(job)["model"]["weights"], machines.first.epochs(job)) == undisturbed
    assert [model["job_id"] for model in ok(machines.first.get("/v1/models"))["items"]].count(job) == 1


def test_any_api_process_answers_for_any_job_and_name(machines):
    first, second = machines.first, machines.second
    job = first.submit(first.upload(LINE), **ENDLESS)
    with second.stream("GET", f"/v1/jobs/{job}/events") as stream:
        lines = stream.iter_lines()
        assert "event: epoch" in lines
        first.cancel(job)
        assert any('"status":"cancelled"' in line for line in lines)
    for model in [first.fit(LINE)["id"] for _ in range(2)]:
        ok(first.put(f"/v1/models/{model}/name", json={"name": "live"}))
        assert second.predict("live", [[1]])["model_id"] == model


def test_a_killed_workers_job_is_taken_over(machines, slow_job):
    victim = machines.worker_of(slow_job)
    victim.kill()
    eventually(lambda: machines.worker_of(slow_job) is not victim, 8)
    victim.start()


def test_a_paused_worker_cannot_overwrite_the_newer_run(machines, slow_job):
    sleeper = machines.worker_of(slow_job)
    sleeper.process.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: machines.worker_of(slow_job) is not sleeper, 15)
    finally:
        sleeper.process.send_signal(signal.SIGCONT)


def test_a_restart_of_the_database_gives_503s_and_loses_no_job(machines, postgres, slow_job):
    postgres.stop()
    try:
        for path in (f"/v1/jobs/{slow_job}", "/readyz"):
            refused(machines.first.get(path), 503, "database_unavailable")
        ok(machines.first.get("/healthz"))
        time.sleep(1.5)
    finally:
        postgres.start()


def test_a_restart_of_the_object_store_gives_503s_and_loses_no_job(machines, object_store):
    api = machines.first
    dataset = api.upload(LINE)
    expected = api.finished(api.submit(dataset))["model"]["weights"]
    api.submit(other := api.upload(LINE), epochs=1)
    for worker in machines.workers:  # they come back with empty caches
        worker.stop()
    job = api.submit(dataset)
    object_store.stop()
    try:
        for worker in machines.workers:
            worker.launch()
        refused(api.post("/v1/datasets", json=LINE), 503, "storage_unavailable")
        refused(machines.second.post("/v1/jobs", json={"dataset_id": other}), 503, "storage_unavailable")
        eventually(lambda: any(f"job_id={job} waiting_for=storage_unavailable" in w.log for w in machines.workers), 60)
    finally:
        object_store.start()
    assert api.finished(job)["model"]["weights"] == expected


def test_dask_gives_the_same_weights_and_survives_the_loss_of_a_worker(machines, server, launch, object_store):
    address, local = (
        f"tcp://127.0.0.1:{machines.dask_port}",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )
    launch("scheduler", command=(DASK, "scheduler", "--port", str(machines.dask_port), *local)).launch()
    command = (DASK, "worker", address, "--nthreads", "1", "--no-nanny", *local)
    helpers = [launch(f"dask{number}", command=command, **object_store.variables).launch() for number in range(2)]
    eventually(lambda: all("Registered to" in helper.log for helper in helpers), 60)
    table, clients = numbers_csv(100_000, 8), (machines.first, server.api)
    datasets = [
        ok(api.post("/v1/datasets", json={"dataset_ids": [api.upload(table) for _ in range(6)]}))["id"]
        for api in clients
    ]
    for options in ({}, {"method": "exact", "family": "linear"}, {"method": "batch", "epochs": 100}):
        spread, alone = (api.submit(dataset, **options) for api, dataset in zip(clients, datasets, strict=True))
        if options.get("epochs"):
            assert machines.first.running(spread)["status"] == "running"
            helpers[0].kill()
        assert machines.second.finished(spread)["model"]["weights"] == server.api.finished(alone)["model"]["weights"]
        assert re.findall(f"job_id={spread} dask=(\\w+)", machines.worker_of(spread).log) == ["spread"]
