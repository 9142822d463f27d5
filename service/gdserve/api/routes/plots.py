from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Request, Response

from gdserve.api import contract
from gdserve.api.admission import DRAWING, admitted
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


@router.get("/models/{id}/plots/quality.{format}", tags=["models"], response_class=Response, responses=_IMAGES)
async def get_quality_plot(request: Request, id: contract.ModelId, format: ImageFormat) -> Response:
    """On held-out rows: the ROC curve and the calibration, or predicted against actual. Without any, this is a 404."""
    return await _image(request, format, partial(_draw_quality, backend_of(request), id))


async def _image(request: Request, image_format: str, draw: Callable[[str], bytes]) -> Response:
    image = await admitted(request, partial(draw, image_format), DRAWING)
    return Response(image, 200, _HEADERS, _DOWNLOAD if prefers(request, _DOWNLOAD) else _MEDIA_TYPES[image_format])


def _draw_terms(backend: Backend, model_id: str, image_format: str) -> bytes:
    from gdserve.plots import terms  # matplotlib is slow to import

    if not (found := backend.models.terms(model := backend.models.get(model_id))):
        raise NotFound("terms_unavailable", "This model is from before terms were described. Train it again.")
    return terms.draw(model, found, image_format)


def _draw_quality(backend: Backend, model_id: str, image_format: str) -> bytes:
    from gdserve.plots import quality  # matplotlib is slow to import

    if not (outcomes := (stored := backend.models.stored(model_id)).state.outcomes):
        detail = "This model has kept no held-out rows. Train it again; by textbook descent, with validation_fraction."
        raise NotFound("quality_unavailable", detail)
    return quality.draw(stored.model, outcomes, image_format)


def _draw(backend: Backend, job_id: str, plot: str, epoch: int | None, image_format: str) -> bytes:
    from gdserve.plots import data, fit, loss  # matplotlib is slow to import

    job = backend.jobs.get(job_id)
    if plot == "loss":
        return loss.draw(job, backend.history, epoch, image_format)
    return fit.draw(data.of(job, backend.history, backend.datasets, backend.models, epoch), image_format)
