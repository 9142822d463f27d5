"""Whether the database and the storage answer, told within a deadline however long they hang."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from gdserve import telemetry
from gdserve.errors import Unavailable
from gdserve.jobs.catalog import Jobs
from gdserve.schemas.jobs import UNFINISHED
from gdserve.store.blobs import Blobs

DEADLINE_SECONDS = 2


class Probe[Result]:
    """Those who ask meanwhile share one call, so that a hanging service holds one thread."""

    def __init__(self, service: str, call: Callable[[], Result]) -> None:
        self._service, self._call, self._thread = service, call, ThreadPoolExecutor(1, "probe")
        self._under_way: Future[Result] | None = None

    async def answer(self) -> Result:
        if not self._under_way or self._under_way.done():
            self._under_way = self._thread.submit(self._call)
        waiting = asyncio.wrap_future(self._under_way)
        waiting.add_done_callback(asyncio.Future.exception)  # or a late failure would be logged as unnoticed
        try:
            return await asyncio.wait_for(asyncio.shield(waiting), DEADLINE_SECONDS)
        except TimeoutError:
            raise Unavailable(f"{self._service}_unavailable", f"The {self._service} does not answer.") from None


class Health:
    def __init__(self, jobs: Jobs, blobs: Blobs) -> None:
        self.database = Probe("database", lambda: {status: jobs.count(status) for status in UNFINISHED})
        self.storage = Probe("storage", blobs.check)

    async def count_jobs(self) -> None:
        try:
            counts = await self.database.answer()
        except Exception:
            counts = {}
        telemetry.DATABASE_UP.labels("database").set(bool(counts))
        telemetry.JOBS.clear()
        for status, count in counts.items():
            telemetry.JOBS.labels(status).set(count)
