import asyncio

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from gdserve import errors
from gdserve.api import contract
from gdserve.api.inputs import backend_of
from gdserve.schemas.common import Health

router = APIRouter(tags=["service"])


@router.get("/healthz", openapi_extra=contract.OPEN)
async def check_health() -> Health:
    """Whether the process answers."""
    return Health(status="ok")


@router.get("/readyz", openapi_extra=contract.OPEN)
async def check_readiness(request: Request) -> Health:
    """Whether its database and its storage answer within two seconds. If not, this is a 503."""
    backend = backend_of(request)
    if backend.stopping.is_set():
        raise errors.stopping()
    await asyncio.gather(backend.health.database.answer(), backend.health.storage.answer())
    return Health(status="ok")


@router.get("/metrics", response_class=Response, responses=contract.only_as("text/plain"))
async def get_service_metrics(request: Request) -> Response:
    """For Prometheus. It also answers while the database does not."""
    await backend_of(request).health.count_jobs()
    return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
