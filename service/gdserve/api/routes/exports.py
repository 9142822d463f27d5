from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from gdserve.api import contract
from gdserve.api.admission import admitted
from gdserve.api.inputs import backend_of
from gdserve.memory import reserve
from gdserve.models.exports.sql import as_sql
from gdserve.models.registry import Scorer

router = APIRouter(prefix="/v1/models", tags=["models"])

ONNX, SQL = "application/octet-stream", "text/plain"
BYTES_A_WEIGHT = 400


async def _download(
    request: Request, model: str, export: Callable[[Scorer], bytes | str], media_type: str, suffix: str
) -> Response:
    def reply() -> Response:
        scorer = backend_of(request).models.scorer(model)
        reserve(export=BYTES_A_WEIGHT * scorer.model.table.size)
        return Response(
            export(scorer), 200, {"content-disposition": f'attachment; filename="{scorer.id}.{suffix}"'}, media_type
        )

    return await admitted(request, reply)


def _as_onnx(scorer: Scorer) -> bytes:
    from gdserve.models.exports.onnx_model import as_onnx  # onnx is slow to import

    return as_onnx(scorer)


@router.get("/{id}/export/onnx", response_class=Response, responses=contract.only_as(ONNX))
async def export_onnx(request: Request, id: contract.ModelId) -> Response:
    """The whole model as ONNX: one input for each raw column, under its name. The first output is the prediction."""
    return await _download(request, id, _as_onnx, ONNX, "onnx")


@router.get("/{id}/export/sql", response_class=Response, responses=contract.only_as(SQL))
async def export_sql(
    request: Request,
    id: contract.ModelId,
    probability_of: Annotated[
        str | None, Query(description="A class. `prediction` is then its probability, not the likeliest class.")
    ] = None,
) -> Response:
    """The whole model as one `SELECT … AS prediction FROM data`, for SQLite and PostgreSQL alike."""
    return await _download(request, id, partial(as_sql, probability_of=probability_of), SQL, "sql")
