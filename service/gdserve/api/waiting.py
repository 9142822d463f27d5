"""Waits for news of a job without holding a thread."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from starlette.concurrency import run_in_threadpool

from gdserve.backend import Backend
from gdserve.schemas.jobs import UNFINISHED, Job

LOOK_SECONDS = 1.0  # in case a signal is lost


@contextmanager
def watching(backend: Backend, job_id: str) -> Iterator[Callable[[float], Awaitable[None]]]:
    """Gives a pause, which ends early if the job has changed since the pause before."""
    loop, changed = asyncio.get_running_loop(), asyncio.Event()

    async def pause(seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(changed.wait(), min(seconds, LOOK_SECONDS))
        changed.clear()

    with backend.signals.listening(job_id, lambda: loop.call_soon_threadsafe(changed.set)):
        yield pause


async def job_within(backend: Backend, job_id: str, seconds: float) -> Job:
    """The job once it has ended, or as it stands when the time is up or the server stops."""
    deadline = time.monotonic() + seconds

    def look() -> Job | None:
        waits = time.monotonic() < deadline and not backend.stopping.is_set()
        return None if waits and backend.jobs.status(job_id) in UNFINISHED else backend.jobs.get(job_id)

    with watching(backend, job_id) as pause:
        while not (job := await run_in_threadpool(look)):
            await pause(deadline - time.monotonic())
    return job
