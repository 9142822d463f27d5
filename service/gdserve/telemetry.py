"""Logs and Prometheus metrics. Neither holds keys or users' data: only ids, routes, codes and times."""

import asyncio
import logging
import sys
import time
import traceback
from contextlib import suppress
from datetime import datetime
from functools import cache

from prometheus_client import Counter, Gauge, Histogram

log = logging.getLogger("gdserve")

REQUEST_SECONDS = Histogram(
    "gdserve_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
JOBS = Gauge("gdserve_jobs", "Unfinished jobs, in all processes.", ["status"])
DATABASE_UP = Gauge("gdserve_service_up", "Whether a service answered for this scrape.", ["service"])
MEMORY = Gauge("gdserve_memory_reserved_bytes", "What jobs and requests hold of MEMORY_BYTES.")
JOBS_ENDED = Counter("gdserve_jobs_ended", "Jobs that ended in this process.", ["status"])
EPOCHS = Counter("gdserve_epochs", "Epochs that this process has recorded.")
PREDICTIONS = Counter("gdserve_predictions", "Rows that this process has predicted.")
WEBHOOKS = Counter("gdserve_webhook_attempts", "Attempts to deliver a webhook.", ["outcome"])

_quiet_until: dict[str, float] = {}
_request_lines: list[str] = []


@cache
def request_timer(method: str, route: str, status: int) -> Histogram:
    return REQUEST_SECONDS.labels(method, route, status)


def log_request(line: str) -> None:
    """The lines of one turn of the event loop are written together. One by one, they take a seventh of a prediction."""
    if not _request_lines:
        asyncio.get_running_loop().call_soon(_write_request_lines)
    _request_lines.append(line)


def _write_request_lines() -> None:
    start = f"{datetime.now().isoformat(' ', 'milliseconds').replace('.', ',')} INFO "  # as `logging` has it
    text = "".join([f"{start}{line}\n" for line in _request_lines])
    _request_lines.clear()
    with suppress(OSError):  # such as a full disk
        sys.stderr.write(text)


def log_fault(subject: str, error: BaseException) -> None:
    """Where it happened, without its message, which may quote a cell."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s fault=%s\n%s", subject, type(error).__qualname__, frames.rstrip())


def cause_of(error: BaseException) -> str:
    """On one line. For failures of other services, whose messages hold no cells."""
    return repr(f"{type(error).__name__}: {' '.join(str(error).split())}"[:1000])


def log_cause(service: str, error: BaseException) -> None:
    """An outage meets every request, so it is told once in a while."""
    if (now := time.monotonic()) > _quiet_until.get(service, 0):
        _quiet_until[service] = now + 5
        log.warning("%s=failed cause=%s", service, cause_of(error))


def configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None  # spares each line a walk up the stack, as the logging manual suggests
    log.setLevel(logging.INFO)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes the bytes that it refuses
