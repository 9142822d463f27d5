"""Many small jobs: 2,000 from 32 clients on one process, then jobs a second with one worker and with two."""

import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import psutil

from bench import data, report
from tests.harness import Process, eventually, ok
from tests.services import ObjectStore, Postgres

SMALL = data.csv(*data.table(100, 3))


def embedded(folder):
    with Process(folder / "embedded") as server, ThreadPoolExecutor(32) as pool:
        process, statuses, sizes = psutil.Process(server.process.pid), Counter(), []
        for _ in range(10):
            started = time.perf_counter()
            statuses.update(pool.map(lambda _: server.api.send_train(SMALL, target="y").status_code, range(2000)))
            rate = 2000 / (time.perf_counter() - started)
            time.sleep(6)
            sizes.append(process.memory_info().rss)
        locked = server.log.count("locked") + server.log.count("fault=") + server.log.count("waiting_for")
    print(f"10 rounds of 2,000 jobs from 32 clients: {rate:.0f} a second, statuses {dict(statuses)}, {locked} faults.")
    print(f"Resident memory after each round: {', '.join(map(report.megabytes, sizes))}.")
    # The first round fills the caches, and one reading can be a tenth off, as the allocator gives pages back late.
    return set(statuses) == {200} and not locked and median(sizes[-3:]) < 1.05 * median(sizes[1:4])


def cpu_seconds(pid):
    """With its children, and those that have ended."""
    processes = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def workers(folder, postgres, store, count, table, jobs, **options):
    """The workers start on a queue that is already full, and are timed over its last four fifths."""
    shared = {"database_url": postgres.new_database(), **store.new_prefix()}
    with Process(folder / "api", workers=0, **shared) as front, ExitStack() as stack:
        dataset = front.api.upload(table)
        ids = [front.api.submit(dataset, target="y", **options) for _ in range(jobs)]
        crew = [
            Process(folder / f"worker{n}", command=Process.WORKER, workers=1, GDCORE_THREADS=1, **shared)
            for n in range(count)
        ]
        for worker in crew:
            stack.callback(worker.launch().kill)
        front.api.finished(ids[jobs // 5])
        pids = [
            int((postgres.folder / "data" / "postmaster.pid").read_text().split()[0]),
            *(w.process.pid for w in crew),
        ]
        started, before = time.perf_counter(), list(map(cpu_seconds, pids))
        front.api.finished(ids[-1])
        seconds, used = (
            time.perf_counter() - started,
            [cpu_seconds(pid) - earlier for pid, earlier in zip(pids, before, strict=True)],
        )
        eventually(lambda: all(front.api.job(job)["status"] == "succeeded" for job in ids[-10:]))
        assert not ok(front.api.get("/v1/jobs?status=failed"))["items"]
    timed = jobs - 1 - jobs // 5
    return f"{timed / seconds:.1f}", report.duration(sum(used[1:]) / timed), report.duration(used[0] / timed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        holds = embedded(Path(scratch))
        report.heading("Job", "Workers", "Jobs a second", "Workers' CPU a job", "PostgreSQL's CPU a job")
        with closing(Postgres()) as database, closing(ObjectStore()) as blobs:
            for name, table, total in (
                ("100 × 3", SMALL, 250),
                ("500,000 × 20", data.csv(*data.table(500_000, 20)), 30),
            ):
                for number in (1, 2):
                    report.line(name, number, *workers(Path(scratch), database, blobs, number, table, total))
    sys.exit(not holds)
