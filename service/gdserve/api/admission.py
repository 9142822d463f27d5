"""Heavy work waits here for its turn and memory. No wait holds a thread, outlives its client or lacks a deadline."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from anyio import CapacityLimiter, to_thread
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from gdserve.api.inputs import backend_of
from gdserve.errors import Unavailable, stopping
from gdserve.memory import NoRoom, Reservation

LOOK_SECONDS = 0.05

WORKING, DRAWING = asyncio.Semaphore(32), asyncio.Semaphore(2)
_THREADS = CapacityLimiter(1000)  # apart from those of the light routes, which heavy work then cannot starve


class _Patience:
    def __init__(self, request: Request) -> None:
        self._request, self._backend = request, backend_of(request)
        self._seconds_left = self._backend.settings.request_timeout

    async def spend(self, since: float, then: Unavailable) -> None:
        self._seconds_left -= time.monotonic() - since
        if self._backend.stopping.is_set():
            raise stopping()
        if await self._request.is_disconnected():
            raise ClientDisconnect
        if self._seconds_left < 0:
            raise then

    async def room(self, reservation: Reservation) -> None:
        reservation.release()
        reservation.budget.waiting += 1
        try:
            while not reservation.take(2 * reservation.needed):  # it may not yet have learnt all that it needs
                since = time.monotonic()
                await asyncio.sleep(LOOK_SECONDS)
                await self.spend(since, NoRoom())
        finally:
            reservation.budget.waiting -= 1

    @asynccontextmanager
    async def turn(self, turns: asyncio.Semaphore) -> AsyncIterator[None]:
        while True:
            since = time.monotonic()
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await turns.acquire()
                break
            await self.spend(since, Unavailable("server_busy", "The server has too much work. Try again."))
        try:
            yield
        finally:
            turns.release()


async def admitted[Result](request: Request, work: Callable[[], Result], turns: asyncio.Semaphore = WORKING) -> Result:
    """Work that meets a lack of memory begins again once there is room. A reply keeps its memory until it is sent."""
    patience, result = _Patience(request), None
    reservation = request.scope["reservation"] = Reservation(backend_of(request).memory, is_urgent=True)
    try:
        while True:
            with suppress(NoRoom):
                async with patience.turn(turns):
                    return (result := await to_thread.run_sync(reservation.run, work, limiter=_THREADS))
            await patience.room(reservation)
    finally:
        if not isinstance(result, Response):
            reservation.release()
