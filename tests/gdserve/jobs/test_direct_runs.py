"""A tiny job starts in the process that stored it, and is as safe as any other."""

import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest

from tests.harness import eventually
from tests.tables import as_xy, noisy_line

# A server whose tiny jobs stand still, if they started at once and have metadata.
HOLDING = """
import threading, gdserve.cli
from gdserve.jobs.run import Run

def hold(run):
    if run._planned and run._job.request.get("metadata"):
        print("holding", flush=True)
        threading.Event().wait()
    train(run)

train, Run.train = Run.train, hold
gdserve.cli.app(["serve"])
"""


def test_a_tiny_job_takes_a_workers_place_and_outlives_a_kill(launch, either_database):
    server = launch(workers=1, worker_timeout=2, **either_database)
    plain, server.command = server.command, [sys.executable, "-c", HOLDING]
    api, (X, y) = server.start().api, noisy_line()
    dataset = api.train(as_xy(X, y))["dataset_id"]  # by its end, the kernels are ready

    def held_job():
        job = api.submit(dataset, metadata={"hold": True})
        return eventually(lambda: "holding" in server.log or api.job(job)["finished_at"]) is True and job

    held, behind = eventually(held_job), api.submit(dataset)
    assert api.get(f"/v1/jobs/{behind}", headers={"prefer": "wait=1"}).json()["status"] == "queued"
    server.kill()
    server.command = plain
    server.start()
    for job in (held, behind):
        assert api.finished(job)["model"]["weights"]["c1"] == pytest.approx(np.polyfit(X[:, 0], y, 1)[0])


def test_a_tiny_job_runs_once_and_leaves_no_workflow(launch):
    server = launch().start()
    jobs = [server.api.train(as_xy(*noisy_line()))["id"] for _ in range(4)]
    with closing(sqlite3.connect(server.data / "records.sqlite")) as records:
        eventually(lambda: not records.execute("SELECT count(*) FROM workflow_status").fetchone()[0])
    assert [server.log.count(f"job_id={job} status=running") for job in jobs] == [1] * 4
