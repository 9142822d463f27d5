"""Logs and Prometheus metrics. Neither holds keys or users' data: only ids, routes, codes and times."""

import logging
import traceback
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
JOBS_ENDED = Counter("gdserve_jobs_ended", "Jobs that ended in this process.", ["status"])
EPOCHS = Counter("gdserve_epochs", "Epochs that this process has recorded.")
PREDICTIONS = Counter("gdserve_predictions", "Rows that this process has predicted.")
WEBHOOKS = Counter("gdserve_webhook_attempts", "Attempts to deliver a webhook.", ["outcome"])


@cache
def request_timer(method: str, route: str, status: int) -> Histogram:
    return REQUEST_SECONDS.labels(method, route, status)


def log_fault(subject: str, error: BaseException) -> None:
    """Where it happened, without its message, which may quote a cell."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s fault=%s\n%s", subject, type(error).__qualname__, frames.rstrip())


def configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None  # spares each line a walk up the stack, as the logging manual suggests
    log.setLevel(logging.INFO)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes the bytes that it refuses
