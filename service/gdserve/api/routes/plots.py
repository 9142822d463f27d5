import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from gdserve.api import contract
from gdserve.api.inputs import backend_of
from gdserve.api.replies import prefers
from gdserve.backend import Backend
from gdserve.errors import NotFound

router = APIRouter(prefix="/v1")

_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png"}
_DOWNLOAD = "application/octet-stream"  # the only binary type that some client generators know
_HEADERS = {"cache-control": "no-store", "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}
_IMAGES = contract.only_as(*_MEDIA_TYPES.values(), _DOWNLOAD)
ImageFormat = Annotated[Literal["svg", "png"], Path(description="The kind of image.")]
_drawing = asyncio.Semaphore(2)  # the others wait without holding a thread


@router.get("/jobs/{id}/plots/{plot}.{format}", tags=["jobs"], response_class=Response, responses=_IMAGES)
async def get_job_plot(
    request: Request,
    id: contract.JobId,
    plot: Annotated[
        Literal["loss", "fit"],
        Path(description="`loss`: the curves by epoch. `fit`: the data with the fitted line or boundary."),
    ],
    format: ImageFormat,
    epoch: Annotated[
        int | None, Query(ge=0, lt=2**53, description="Show the job as it was after this epoch. By default, as it is.")
    ] = None,
) -> Response:
    """A picture of the job so far, whatever its status. `fit` needs the job's dataset: without it, this is a 404."""
    return await _image(request, format, partial(_draw, backend_of(request), id, plot, epoch))


@router.get("/models/{id}/plots/terms.{format}", tags=["models"], response_class=Response, responses=_IMAGES)
async def get_terms_plot(request: Request, id: contract.ModelId, format: ImageFormat) -> Response:
    """What the twelve most important terms add to the score: each curve, category and pair."""
    return await _image(request, format, partial(_draw_terms, backend_of(request), id))


async def _image(request: Request, image_format: str, draw: Callable[[str], bytes]) -> Response:
    async with _drawing:
        image = await run_in_threadpool(draw, image_format)
    return Response(image, 200, _HEADERS, _DOWNLOAD if prefers(request, _DOWNLOAD) else _MEDIA_TYPES[image_format])


def _draw_terms(backend: Backend, model_id: str, image_format: str) -> bytes:
    from gdserve.plots import terms  # matplotlib is slow to import

    if not (model := backend.models.get(model_id)).terms:
        raise NotFound("terms_unavailable", "This model is from before terms were described. Train it again.")
    return terms.draw(model, model.terms, image_format)


def _draw(backend: Backend, job_id: str, plot: str, epoch: int | None, image_format: str) -> bytes:
    from gdserve.plots import data, fit, loss  # matplotlib is slow to import

    job = backend.jobs.get(job_id)
    if plot == "loss":
        return loss.draw(job, backend.history, epoch, image_format)
    return fit.draw(data.of(job, backend.history, backend.datasets, backend.models, epoch), image_format)
