"""What was acknowledged survives."""

import os
import resource
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from gdserve.store import tables
from gdserve.store.reserve import RESERVE_BYTES
from tests.harness import ENDLESS, GDSERVE, eventually, ok, refused
from tests.tables import as_xy, customers, noisy_line, numbers_csv, required, slow_table

LINE = as_xy(*noisy_line())


def everything(api):
    return [ok(api.get(f"/v1/{kind}"))["items"] for kind in ("datasets", "jobs", "models")]


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def query(server, sql):
    with closing(sqlite3.connect(server.data / "records.sqlite", timeout=30)) as connection, connection:
        return connection.execute(sql).fetchall()


def test_a_job_goes_on_through_kills_and_stops_to_the_same_bits(launch, server):
    options = {"target": "y", "method": "stochastic", "optimizer": "adam", "epochs": 16, "features": ["x", "level"]}
    own, rows = launch().start(), customers()
    small = own.api.train(rows, target="y", name="kept")
    job = own.api.submit(own.api.upload(slow_table(40_000)), **options)
    undisturbed = server.api.submit(server.api.upload(slow_table(40_000)), **options)
    eventually(lambda: query(own, "SELECT 1 FROM runs WHERE checkpoint IS NOT NULL"))
    reached = own.api.job(job)["progress"]["epochs_run"]
    own.kill()
    own.start().api.running(job, reached + 1)
    assert own.api.job(job)["status"] == "running"
    own.stop()
    resumed, expected = own.start().api.finished(job), server.api.finished(undisturbed)
    assert resumed["model"]["weights"] == expected["model"]["weights"]
    assert own.api.epochs(job, weights=True) == server.api.epochs(undisturbed, weights=True)
    assert own.api.job(small["id"]) == small
    assert own.api.predict("kept", rows)["model_id"] == small["model"]["id"]


def test_a_kill_during_uploads_leaves_no_half_written_data(launch):
    server, table = launch().start(), numbers_csv(300_000, 10)
    with (
        ThreadPoolExecutor(1) as pool,
        socket.create_connection(("127.0.0.1", int(server.url.rsplit(":")[-1]))) as unfinished,
    ):
        unfinished.sendall(b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n" + table)
        pool.submit(server.api.upload, table)
        while not any((server.data / "blobs").iterdir()):
            time.sleep(0.001)
        server.kill()
    datasets = everything(server.start().api)[0]
    assert [dataset["rows"] for dataset in datasets] in ([], [300_000])
    assert len(list((server.data / "blobs").iterdir())) == len(datasets)
    assert folder_bytes(server.data / "scratch") == 0


def test_sigterm_ends_streams_and_waiters_within_five_seconds(launch):
    server = launch().start()
    job = server.api.submit(server.api.upload(LINE), **ENDLESS)
    with ThreadPoolExecutor(2) as pool:
        waiter, stream = pool.submit(server.api.finished, job), pool.submit(server.api.get, f"/v1/jobs/{job}/events")
        server.api.running(job, 5000)
        assert server.stop() < 5
        assert waiter.result()["status"] == "running"
        assert "event: epoch" in stream.result().text
    assert query(server, "SELECT status, fruitless_runs FROM jobs") == [("queued", 0)]


def test_cancel_and_time_limit_act_in_the_middle_of_an_epoch(server):
    api, options = server.api, {"target": "y", "method": "stochastic", "optimizer": "adam", "features": ["x", "level"]}
    dataset = api.upload(slow_table(1_000_000))  # an epoch takes well over ten seconds
    limited = api.finished(api.submit(dataset, **options, time_limit=0.5))
    assert (limited["stop_reason"], limited["progress"]["epochs_run"]) == ("time_limit", 1)
    assert np.diff([np.datetime64(limited[key].rstrip("Z")) for key in ("started_at", "finished_at")]) < np.timedelta64(
        4, "s"
    )
    job = api.submit(dataset, **options)
    eventually(lambda: api.job(job)["hyperparameters"]["learning_rate"] != "auto")
    api.cancel(job)
    time.sleep(1)
    assert psutil.Process(server.process.pid).cpu_percent(0.5) < 25


POISONED = """
import os, gdcore.selection.selection, gdserve.cli
step = gdcore.selection.selection.ModelSelection.step
gdcore.selection.selection.ModelSelection.step = lambda self: os._exit(9) if self._options.seed == 666 else step(self)
gdserve.cli.app(["serve"])
"""


def test_a_job_that_keeps_killing_its_process_fails(launch):
    server = launch(command=(sys.executable, "-c", POISONED), workers=0).start()
    job = server.api.submit(server.api.upload(LINE), seed=666)
    server.kill()
    server.variables["GDSERVE_WORKERS"] = 1
    query(server, "UPDATE jobs SET fruitless_runs = 3")  # spares the test three starts
    assert [server.launch().process.wait(60) for _ in range(2)] == [9, 9]
    assert server.start().api.finished(job)["error"]["code"] == "crashed"
    assert server.api.fit(LINE)


def test_a_full_disk_is_a_clear_error_and_corrupts_nothing(launch):
    server = launch().start()
    before, process = server.api.train(LINE), psutil.Process(server.process.pid)
    process.rlimit(resource.RLIMIT_FSIZE, (1_500_000, resource.RLIM_INFINITY))
    for table in (numbers_csv(30_000, 10), b"a,b\n" + b"1,2\n" * 200_000):  # too large as an upload, and once stored
        refused(server.api.post("/v1/datasets", content=table), 507, "storage_full")
    assert (len(everything(server.api)[0]), len(list((server.data / "blobs").iterdir()))) == (1, 1)
    process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert server.api.fit(LINE)["weights"] == before["model"]["weights"]
    assert query(server, "PRAGMA integrity_check") == [("ok",)]


def test_a_disk_without_a_free_byte_fails_the_running_job_and_still_lets_callers_delete(launch, tmp_path):
    own_mounts = ("unshare", "--mount", "--map-root-user", "sh", "-c")
    can_mount = shutil.which("unshare") and not subprocess.run([*own_mounts, f"mount -t tmpfs x {tmp_path}"]).returncode
    required(can_mount, "a mount namespace")
    server = launch(
        command=(*own_mounts, f"mkdir data && mount -t tmpfs -o size=12m small data && exec {GDSERVE} serve")
    )
    api, large = server.start().api, server.api.upload(numbers_csv(40_000, 10))
    api.running(job := api.submit(api.upload(LINE), **ENDLESS))
    with suppress(OSError):
        Path(f"/proc/{server.process.pid}/cwd/data/filler").write_bytes(bytes(12 * 2**20))
    assert api.finished(job)["error"]["code"] == "storage_full"
    assert [item["epoch"] for item in api.epochs(job)] == list(range(api.job(job)["progress"]["epochs_run"]))
    assert api.delete(f"/v1/datasets/{large}").status_code == 204
    assert api.fit(LINE)["metrics"]["r2"] > 0.9


def test_a_second_server_and_an_older_release_refuse_the_folder(launch):
    first = launch().start()
    assert "Another gdserve is using" in launch("second", data_dir=first.data).refusal()
    first.kill()
    query(first, "UPDATE alembic_version SET version_num = '9999'")
    assert "newer release" in first.refusal()


def test_the_migrations_build_the_tables_that_the_code_uses(server):
    with sa.create_engine(f"sqlite:///{server.data}/records.sqlite").connect() as connection:
        ours = {"include_name": lambda name, kind, _: kind != "table" or name in tables.metadata.tables}
        assert compare_metadata(MigrationContext.configure(connection, opts=ours), tables.metadata) == []


def test_small_jobs_pass_any_number_of_long_ones(launch):
    api = launch(workers=2).start().api
    dataset = api.upload(LINE)
    long_jobs = [api.submit(dataset, **ENDLESS) for _ in range(5)]
    api.running(long_jobs[0])
    assert ok(api.post("/v1/train", json={"data": LINE}, headers={"prefer": "wait=15"}), 200)["model"]
    for job in long_jobs[2:]:
        api.cancel(job)
    reached = api.job(long_jobs[0])["progress"]["epochs_run"]
    api.running(long_jobs[0], reached + 100)
    api.cancel(long_jobs[0])
    assert [item["epoch"] for item in api.epochs(long_jobs[0])] == list(
        range(api.job(long_jobs[0])["progress"]["epochs_run"])
    )


def test_deleting_frees_the_disk(launch):
    server = launch().start()
    empty = RESERVE_BYTES
    jobs = [server.api.train(numbers_csv(50_000, 10)), server.api.train(LINE, learning_rate=1e-6, epochs=40_000)]
    assert folder_bytes(server.data) > empty + 6_000_000
    for job in jobs:
        for path in (f"models/{job['model']['id']}", f"jobs/{job['id']}", f"datasets/{job['dataset_id']}"):
            assert server.api.delete(f"/v1/{path}").status_code == 204
    eventually(
        lambda: folder_bytes(server.data) < empty + 600_000 and not query(server, "SELECT 1 FROM workflow_status")
    )


def test_a_backup_of_a_running_server_restores_whole(launch, tmp_path):
    server = launch().start()
    done = server.api.train(customers(), target="y", name="live")
    running = server.api.submit(server.api.upload(LINE), **ENDLESS)
    reached = server.api.running(running)["progress"]["epochs_run"]
    command = [GDSERVE, "backup", tmp_path / "copy"]
    subprocess.run(command, env=os.environ | {"GDSERVE_DATA_DIR": str(server.data)}, check=True)
    server.kill()
    restored = launch("restored", data_dir=tmp_path / "copy").start().api
    assert restored.job(done["id"]) == done
    assert restored.evaluate("live", {"dataset_id": done["dataset_id"]})["loss"] == pytest.approx(
        done["model"]["metrics"]["loss"]
    )
    restored.running(running, max(reached, restored.job(running)["progress"]["epochs_run"]) + 1)
