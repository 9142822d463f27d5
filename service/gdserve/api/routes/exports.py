from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from gdserve.api import contract
from gdserve.api.inputs import backend_of
from gdserve.models.exports.sql import as_sql

router = APIRouter(prefix="/v1/models", tags=["models"])

ONNX, SQL = "application/octet-stream", "text/plain"


def _download(content: bytes | str, media_type: str, file_name: str) -> Response:
    return Response(content, 200, {"content-disposition": f'attachment; filename="{file_name}"'}, media_type)


@router.get("/{id}/export/onnx", response_class=Response, responses=contract.only_as(ONNX))
def export_onnx(request: Request, id: contract.ModelId) -> Response:
    """The whole model as ONNX: one input for each raw column, under its name. The first output is the prediction."""
    from gdserve.models.exports.onnx_model import as_onnx  # onnx is slow to import

    scorer = backend_of(request).models.scorer(id)
    return _download(as_onnx(scorer), ONNX, f"{scorer.id}.onnx")


@router.get("/{id}/export/sql", response_class=Response, responses=contract.only_as(SQL))
def export_sql(
    request: Request,
    id: contract.ModelId,
    probability_of: Annotated[
        str | None, Query(description="A class. `prediction` is then its probability, not the likeliest class.")
    ] = None,
) -> Response:
    """The whole model as one `SELECT … AS prediction FROM data`, for SQLite and PostgreSQL alike."""
    scorer = backend_of(request).models.scorer(id)
    return _download(as_sql(scorer, probability_of), SQL, f"{scorer.id}.sql")
