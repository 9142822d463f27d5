"""Starts a tiny job at once in the process that stored it, since the queue would take longer than its training.

Its workflow is queued as any other, but with a delay. It runs only if this process does not end the job.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from gdserve.jobs.plan import Plan
from gdserve.jobs.queue import Queue

DELAY = 3.0  # seconds
Record = dict[str, Any]


class DirectRuns:
    def __init__(
        self, queue: Queue, slots: int, is_free: Callable[[Plan], bool], run: Callable[[Record, Plan], bool]
    ) -> None:
        """`run` says whether it has seen the job's first run to its end."""
        self._queue, self._is_free, self._run = queue, is_free, run
        self._threads, self._lock = ThreadPoolExecutor(slots, "direct"), threading.Lock()
        self._under_way: dict[str, threading.Event] = {}
        self._ended: list[str] = []

    def takes(self, plan: Plan) -> bool:
        return plan.is_tiny() and self._is_free(plan)

    def start(self, job: Record, plan: Plan) -> None:
        self._under_way[job["id"]] = threading.Event()
        self._threads.submit(self._see_through, job, plan)

    def wait_for(self, job_id: str) -> None:
        if ended := self._under_way.get(job_id):
            ended.wait()

    @property
    def count(self) -> int:
        return len(self._under_way)

    def _see_through(self, job: Record, plan: Plan) -> None:
        try:
            if self._run(job, plan):
                with self._lock:
                    if not self._ended:
                        threading.Timer(DELAY / 3, self._drop_workflows).start()
                    self._ended.append(job["id"])
        finally:
            self._under_way.pop(job["id"]).set()

    def _drop_workflows(self) -> None:
        with self._lock:
            ended, self._ended = self._ended, []
        with suppress(Exception):  # then they run, and find nothing to do
            self._queue.drop_first_runs(ended)
