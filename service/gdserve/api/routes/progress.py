"""A job's epochs, as pages and as a stream."""

import time
from collections.abc import AsyncIterator
from functools import partial
from itertools import chain
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from gdserve.api import contract
from gdserve.api.admission import admitted
from gdserve.api.inputs import backend_of
from gdserve.api.replies import csv_bytes, json_reply, prefers
from gdserve.api.waiting import watching
from gdserve.backend import Backend
from gdserve.json_output import json_bytes
from gdserve.memory import BYTES_A_TEXT, reserve
from gdserve.schemas.jobs import UNFINISHED, MetricsPage

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

KEEP_ALIVE_SECONDS = 5
END = "end"  # the id of a job's last event


@router.get("/{id}/metrics", response_model=MetricsPage, responses=contract.also_as("text/csv"))
async def get_job_metrics(
    request: Request,
    id: contract.JobId,
    after: Annotated[int, Query(ge=-1, description="The last epoch of the page before.")] = -1,
    limit: Annotated[int, Query(ge=1, le=10_000, description="The most epochs on a page.")] = 1000,
    weights: Annotated[bool, Query(description="Add the weights and bias of up to 100 evenly spread epochs.")] = False,
    sample: Annotated[bool, Query(description="Only those epochs.")] = False,
) -> Response:
    """One item for each epoch, oldest first. As CSV, the header `Has-More` tells of a further page."""
    history = backend_of(request).history
    page = partial(history.sample if sample else history.page, id, after, limit, weights)
    as_csv = prefers(request, "text/csv")
    return await admitted(request, lambda: (_as_csv if as_csv else _as_json)(*page()))


def _as_json(items: list[dict[str, Any]], has_more: bool) -> Response:
    return json_reply({"items": items, "has_more": has_more})


def _as_csv(items: list[dict[str, Any]], has_more: bool) -> Response:
    reserve(cells=BYTES_A_TEXT * 2 * sum(item["weights"].cells for item in items if "weights" in item))
    rows = [_flat(item) for item in items]
    names = dict.fromkeys(["epoch", "loss", *(name for row in rows for name in row)])
    table = csv_bytes((name, [row.get(name) for row in rows]) for name in names)
    return Response(table, headers={"has-more": str(has_more).lower()}, media_type="text/csv")


def _flat(item: dict[str, Any]) -> dict[str, Any]:
    if "weights" not in item:
        return item
    row = {name: value for name, value in item.items() if name not in ("weights", "bias")}
    weights = (own for some in item["weights"].stretches for own in item["weights"].items_of(some).items())
    for name, weight in chain([("bias", item["bias"])], ((f"weight:{name}", w) for name, w in weights)):
        row |= {f"{name}[{k}]": one for k, one in enumerate(weight)} if isinstance(weight, list) else {name: weight}
    return row


@router.get("/{id}/events", response_class=Response, responses=contract.EVENTS)
async def stream_job_events(
    request: Request,
    id: contract.JobId,
    last_event_id: Annotated[
        str | None, Header(pattern=r"^(end|[0-9]{1,15}|)$", description="The id of the last event received.")
    ] = None,
) -> Response:
    """Server-sent events, until the job ends.

    An `epoch` event holds an item of the metrics, and its id is the epoch. A `status` event holds the job.
    """
    backend = backend_of(request)
    status = await run_in_threadpool(backend.jobs.status, id)
    if last_event_id == END and status not in UNFINISHED:
        return Response(status_code=204)
    after = int(last_event_id) if last_event_id and last_event_id != END else -1
    headers = {"cache-control": "no-store", "x-accel-buffering": "no"}
    return StreamingResponse(_events(backend, id, after), media_type="text/event-stream", headers=headers)


class _Feed:
    def __init__(self, backend: Backend, job_id: str, after: int) -> None:
        self._backend, self._job_id, self._after = backend, job_id, after
        self._status: str | None = None
        self.ended = self.has_more = False

    def news(self) -> bytes:
        # The status is read first: all epochs of a job that had ended by then are stored.
        status = self._backend.jobs.status(self._job_id)
        items, self.has_more = self._backend.history.page(self._job_id, self._after, 2000)
        epochs = b"".join(b"event: epoch\nid: %d\ndata: %b\n\n" % (item["epoch"], orjson.dumps(item)) for item in items)
        self._after = items[-1]["epoch"] if items else self._after
        if status == self._status or (status not in UNFINISHED and self.has_more):
            return epochs
        job = self._backend.jobs.get(self._job_id)
        if job.status != status:  # it has just changed again
            self.has_more = True
            return epochs
        self._status, self.ended, data = status, status not in UNFINISHED, json_bytes(self._backend.jobs.whole(job))
        if self.ended:
            return epochs + b"event: status\nid: %b\ndata: %b\n\n" % (END.encode(), data)
        return b"event: status\ndata: %b\n\n" % data + epochs


async def _events(backend: Backend, job_id: str, after: int) -> AsyncIterator[bytes]:
    feed, last_sent = _Feed(backend, job_id, after), time.monotonic()
    with watching(backend, job_id) as pause:
        while not feed.ended and not backend.stopping.is_set():
            news = await run_in_threadpool(feed.news)
            if news or time.monotonic() - last_sent > KEEP_ALIVE_SECONDS:
                yield news or b": keep-alive\n\n"
                last_sent = time.monotonic()
            if not feed.has_more and not feed.ended:
                await pause(KEEP_ALIVE_SECONDS)
