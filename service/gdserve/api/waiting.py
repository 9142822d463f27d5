"""Waits for news of a job without holding a thread."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool

from gdserve import limits
from gdserve.api.admission import admitted
from gdserve.api.inputs import backend_of
from gdserve.api.replies import add_header, json_reply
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


def wait_seconds(request: Request, default: float = 0) -> float:
    prefer = ",".join(request.headers.getlist("prefer")).lower()
    add_header(request, "vary", "Prefer")
    if asked := re.search(r'\bwait\s*=\s*"?(\d{1,9}(?:\.\d+)?)', prefer):
        add_header(request, "preference-applied", f"wait={(seconds := min(float(asked[1]), limits.WAIT_SECONDS)):g}")
        return seconds
    if "respond-async" in prefer and request.method == "POST":
        add_header(request, "preference-applied", "respond-async")
        return 0
    return default


async def job_within(request: Request, job_id: str, seconds: float) -> Job:
    """The job once it has ended, or as it stands when the time is up, the client leaves or the server stops."""
    backend, deadline = backend_of(request), time.monotonic() + seconds

    def look() -> Job | None:
        waits = time.monotonic() < deadline and not backend.stopping.is_set()
        return None if waits and backend.jobs.status(job_id) in UNFINISHED else backend.jobs.get(job_id)

    with watching(backend, job_id) as pause:
        while not (job := await run_in_threadpool(look)):
            await pause(deadline - time.monotonic())
            deadline = 0 if await request.is_disconnected() else deadline
    return job


async def job_reply(request: Request, job: Job, status: int = 200) -> Response:
    jobs = backend_of(request).jobs
    if job.model and not job.model.weights:  # they have to be made
        return await admitted(request, lambda: json_reply(jobs.whole(job), status))
    return json_reply(job, status)
