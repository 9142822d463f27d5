import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from gdserve.api import contract
from gdserve.api.inputs import backend_of
from gdserve.api.replies import prefers
from gdserve.backend import Backend

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
_DOWNLOAD = "application/octet-stream"  # the only binary type that some client generators know
_HEADERS = {"cache-control": "no-store", "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}
_drawing = asyncio.Semaphore(2)  # the others wait without holding a thread


@router.get(
    "/{id}/plots/{plot}.{format}",
    response_class=Response,
    responses=contract.only_as(*_MEDIA_TYPES.values(), _DOWNLOAD),
)
async def get_job_plot(
    request: Request,
    id: contract.JobId,
    plot: Annotated[
        Literal["loss", "fit"],
        Path(description="`loss`: the curves by epoch. `fit`: the data with the fitted line or boundary."),
    ],
    format: Annotated[Literal["svg", "png"], Path(description="The kind of image.")],
    epoch: Annotated[
        int | None, Query(ge=0, lt=2**53, description="Show the job as it was after this epoch. By default, as it is.")
    ] = None,
) -> Response:
    """A picture of the job so far, whatever its status. `fit` needs the job's dataset: without it, this is a 404."""
    async with _drawing:
        image = await run_in_threadpool(_draw, backend_of(request), id, plot, format, epoch)
    return Response(image, 200, _HEADERS, _DOWNLOAD if prefers(request, _DOWNLOAD) else _MEDIA_TYPES[format])


def _draw(backend: Backend, job_id: str, plot: str, image_format: str, epoch: int | None) -> bytes:
    from gdserve.plots import data, fit, loss  # matplotlib is slow to import

    job = backend.jobs.get(job_id)
    if plot == "loss":
        return loss.draw(job, backend.history, epoch, image_format)
    return fit.draw(data.of(job, backend.history, backend.datasets, backend.models, epoch), image_format)
