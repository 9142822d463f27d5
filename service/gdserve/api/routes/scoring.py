from dataclasses import replace
from typing import TypeVar

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from gdcore.errors import Notice, quoted
from gdcore.tables.table import Table
from gdserve import telemetry
from gdserve.api import contract, inputs
from gdserve.api.inputs import backend_of
from gdserve.api.predictions import predictions_as_csv, predictions_as_json
from gdserve.api.replies import json_reply, prefers
from gdserve.api.uploads import Upload, receiving
from gdserve.backend import Backend
from gdserve.datasets.conforming import conform
from gdserve.errors import Invalid
from gdserve.models import scoring
from gdserve.models.registry import Scorer
from gdserve.reading import Expected, read_file, read_json
from gdserve.schemas.models import Evaluation, Predictions
from gdserve.schemas.options import PredictOptions, ScoringOptions
from gdserve.schemas.reading import ReadOptions

router = APIRouter(prefix="/v1/models", tags=["models"])

Options = TypeVar("Options", bound=ScoringOptions)
INLINE_BYTES = 4096  # so little JSON is quicker to score than to hand to a thread


@router.post(
    "/{id}/predict",
    response_model=Predictions,
    responses=contract.also_as("text/csv"),
    openapi_extra=contract.table_body("ScoringBody", PredictOptions, path_id=True),
)
async def predict(request: Request) -> Response:
    """One prediction for each row, in order. Named columns are matched by name, and others are ignored.

    As CSV, the header `Notices` holds the codes of the notices.
    """
    backend, model, as_csv = backend_of(request), request.path_params["id"], prefers(request, "text/csv")
    ready = backend.models.ready_scorer(model)
    scorer = ready or await run_in_threadpool(backend.models.scorer, model)
    async with receiving(request, backend.settings.max_upload_bytes) as upload:
        if upload.size <= INLINE_BYTES and backend.kernels.default.is_set() and not as_csv and _is_plain_json(upload):
            return _predict(backend, scorer, upload, as_csv)
        return await run_in_threadpool(_predict_when_room, backend, scorer, upload, as_csv)


def _is_plain_json(upload: Upload) -> bool:
    return not upload.is_form and upload.head.startswith((b"{", b"[")) and b"dataset_id" not in upload.read()


def _predict_when_room(backend: Backend, scorer: Scorer, upload: Upload, as_csv: bool) -> Response:
    with inputs.room_to_read(backend, upload):
        return _predict(backend, scorer, upload, as_csv)


def _predict(backend: Backend, scorer: Scorer, upload: Upload, as_csv: bool) -> Response:
    table, options, notices = _rows(backend, upload, scorer.encoding.expected, PredictOptions)
    scored = scoring.predict(scorer, table, options, notices)
    telemetry.PREDICTIONS.inc(table.rows)
    if as_csv:
        return predictions_as_csv(scored)
    beside = {
        "model_id": scorer.id,
        "classes": scorer.encoding.classes,
        "notices": [notice.model_dump() for notice in scored.notices],
    }
    return predictions_as_json(scored, beside | scored.explained())


@router.post(
    "/{id}/evaluate", response_model=Evaluation, openapi_extra=contract.table_body("ScoringBody", ScoringOptions)
)
async def evaluate(request: Request, id: contract.ModelId) -> Response:
    """The model's metrics on a table that has the target, by the model's `weight_column` if it has that."""
    backend = backend_of(request)
    scorer = await run_in_threadpool(backend.models.scorer, id)

    def judge(upload: Upload) -> Evaluation:
        with inputs.room_to_read(backend, upload):
            table, options, notices = _rows_to_evaluate(backend, upload, scorer)
        backend.memory.check(size := table.rows * (40 + 24 * len(scorer.model.table)), "This evaluation")
        with backend.memory.holding(size):
            return scoring.evaluate(scorer, table, options, notices)

    async with receiving(request, backend.settings.max_upload_bytes) as upload:
        return json_reply(await run_in_threadpool(judge, upload))


def _rows_to_evaluate(backend: Backend, upload: Upload, scorer: Scorer) -> tuple[Table, ScoringOptions, list[Notice]]:
    expected, weight = scorer.encoding.expected_with_target, backend.models.get(scorer.id).hyperparameters.weight_column
    if weight is None:
        return _rows(backend, upload, expected, ScoringOptions)
    try:
        return _rows(backend, upload, replace(expected, types=expected.types | {weight: "number"}), ScoringOptions)
    except Invalid as problem:
        if problem.code not in ("missing_column", "wrong_width"):
            raise
    table, options, notices = _rows(backend, upload, expected, ScoringOptions)
    message = f"The model's rows were weighted by {quoted(weight)}. This table lacks it, so all its rows count alike."
    return table, options, [*notices, Notice(code="unweighted", message=message, column=weight)]


def _rows(
    backend: Backend, upload: Upload, expected: Expected, schema: type[Options]
) -> tuple[Table, Options, list[Notice]]:
    """The table, from the body or a dataset. A JSON body may hold options too, under names that no column has."""
    own_keys = [key for key in ("dataset_id", *schema.model_fields) if key not in expected.layout]
    body = inputs.object_with(upload, *own_keys)
    in_body = {key: body.pop(key) for key in own_keys if key in body} if body else {}
    given = inputs.merged(upload.fields, in_body) if upload.fields or in_body else {}
    dataset_id = given.pop("dataset_id", None)
    if given:
        inputs.refuse_unknown(given, schema, *([ReadOptions] if dataset_id is None else []))
    options, reading = inputs.options_of(schema, given), inputs.options_of(ReadOptions, given)
    if dataset_id is not None:
        if body or upload.has_file or (upload.size and body is None) or not isinstance(dataset_id, str):
            raise Invalid("invalid_body", "Send either a table, or the id of a dataset as dataset_id.")
        return conform(backend.datasets.load(dataset_id).table, expected), options, []
    limit = backend.settings.max_upload_bytes
    read = (
        read_file(upload.source, reading, expected, max_bytes=limit)
        if body is None
        else read_json(body, reading, expected)
    )
    return read.table, options, read.notices
