"""The life of a process: start, serve or work, and stop within five seconds."""

import asyncio
import logging
import os
import signal
import socket
import sys
import threading
from typing import NoReturn, cast

import uvicorn
from prometheus_client import start_http_server

from gdserve import telemetry
from gdserve.api.access import check_address
from gdserve.api.app import serving
from gdserve.api.connections import Connection
from gdserve.backend import Backend
from gdserve.errors import CannotStart
from gdserve.garbage import collect_between_work
from gdserve.settings import Settings

STOP_DEADLINE = 4.5


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, backend: Backend) -> None:
        super().__init__(config)
        self._backend = backend

    async def on_tick(self, counter: int) -> bool:
        for connection in list(self.server_state.connections) if counter % 5 == 0 else ():
            cast(Connection, connection).close_if_silent(self._backend.settings.request_timeout)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Streams and waiters end first, or they would hold the server open."""
        _exit_by_deadline()
        self._backend.begin_stopping()
        await super().shutdown(sockets)
        await asyncio.sleep(0)  # the requests that it cancelled still answer
        await asyncio.to_thread(self._backend.stop)
        _exit()


def _exit() -> NoReturn:
    """At once: all that matters is committed, and a thread may be deep in a long computation."""
    logging.shutdown()
    os._exit(0)


def _exit_by_deadline() -> None:
    threading.Timer(STOP_DEADLINE, _exit).start()


def _start(settings: Settings) -> Backend:
    telemetry.configure_logging()
    sys.setswitchinterval(0.001)  # requests then wait less for a thread that holds the GIL
    if settings.metrics_port:
        start_http_server(settings.metrics_port, settings.host)
    backend = Backend(settings)
    collect_between_work(backend.memory, backend.kernels.all)
    return backend


def _listen(settings: Settings) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise CannotStart(f"Cannot listen on {settings.host}:{settings.port}: {reason}.") from None


def serve(settings: Settings) -> None:
    check_address(settings)
    listener, backend = _listen(settings), _start(settings)
    config = uvicorn.Config(
        serving(backend),
        http=Connection,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=2,
        timeout_keep_alive=75,
    )
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    telemetry.log.info("Serving on http://%s:%d, with data in %s", host, listener.getsockname()[1], settings.data_dir)
    _Server(config, backend).run([listener])


def work(settings: Settings) -> None:
    if not settings.database_url or not settings.job_slots:
        raise CannotStart(
            "A worker needs DATABASE_URL, and WORKERS of 1 or more. Otherwise gdserve serve runs the jobs."
        )
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    backend = _start(settings)
    telemetry.log.info("Working on up to %d jobs at once", settings.job_slots)
    stop.wait()
    _exit_by_deadline()
    backend.stop()
    _exit()
