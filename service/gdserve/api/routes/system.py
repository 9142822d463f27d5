from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from gdserve import telemetry
from gdserve.api import contract
from gdserve.api.inputs import backend_of
from gdserve.errors import Unavailable
from gdserve.schemas.common import Health
from gdserve.schemas.jobs import Status

router = APIRouter(tags=["service"])


@router.get("/healthz", openapi_extra=contract.OPEN)
async def check_health() -> Health:
    """Whether the process answers."""
    return Health(status="ok")


@router.get("/readyz", openapi_extra=contract.OPEN)
def check_readiness(request: Request) -> Health:
    """Whether it can reach its database and its storage. If not, this is a 503."""
    if backend_of(request).stopping.is_set():
        raise Unavailable("stopping", "The server is stopping.")
    backend_of(request).check_ready()
    return Health(status="ok")


@router.get("/metrics", response_class=Response, responses=contract.only_as("text/plain"))
def get_service_metrics(request: Request) -> Response:
    """For Prometheus."""
    statuses: list[Status] = ["queued", "running"]
    for status in statuses:
        telemetry.JOBS.labels(status).set(backend_of(request).jobs.count(status))
    return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
