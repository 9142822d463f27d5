from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from starlette.concurrency import run_in_threadpool

from gdserve.api import contract, inputs
from gdserve.api.admission import admitted
from gdserve.api.inputs import ONLY_DECLARED, After, Limit, backend_of
from gdserve.api.replies import json_reply, prefers
from gdserve.models.summaries import as_text
from gdserve.schemas.models import Model, ModelPage, Summary
from gdserve.schemas.options import Naming

router = APIRouter(prefix="/v1/models", tags=["models"])


@router.get("", response_model=ModelPage, dependencies=[ONLY_DECLARED])
def list_models(request: Request, limit: Limit = 50, after: After = None) -> Response:
    """Newest first."""
    return json_reply(backend_of(request).models.page(limit, after))


@router.get("/{id}", response_model=Model)
async def get_model(request: Request, id: contract.ModelId) -> Response:
    """The weights, and all else that scoring needs."""
    return await _model_reply(request, id)


async def _model_reply(request: Request, model: str) -> Response:
    models = backend_of(request).models
    return await admitted(request, lambda: json_reply(models.whole(models.get(model))))


@router.delete("/{id}", status_code=204)
def delete_model(request: Request, id: contract.ModelId) -> None:
    """By its id only. A model that has a name is a 409."""
    backend_of(request).models.delete(id)
    backend_of(request).cleanup.wake()


@router.put("/{id}/name", response_model=Model, openapi_extra=contract.json_body("Naming"))
async def name_model(request: Request, id: contract.ModelId) -> Response:
    """Points a name at this model: to publish it after a check, or to roll back."""
    name = inputs.only_options(Naming, (await inputs.receive_options(request))[0]).name
    return await _model_reply(request, await run_in_threadpool(backend_of(request).names.point, name, id))


@router.get("/{id}/summary", response_model=Summary, responses=contract.also_as("text/plain"))
async def get_model_summary(request: Request, id: contract.ModelId) -> Response:
    """Standard errors, p-values, intervals, deviance and AIC, as R gives them."""
    backend, wants_text = backend_of(request), prefers(request, "text/plain")

    def reply() -> Response:
        summary = backend.summaries.get(id)
        if wants_text:
            return PlainTextResponse(as_text(summary, backend.models.scorer(summary.model_id)))
        return json_reply(backend.summaries.whole(summary))

    return await admitted(request, reply)
