from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from gdcore.errors import Notice, quoted
from gdserve import telemetry
from gdserve.api import contract, inputs
from gdserve.api.admission import admitted
from gdserve.api.inputs import backend_of
from gdserve.api.predictions import prediction_fields, predictions_as_csv
from gdserve.api.replies import json_reply, prefers
from gdserve.api.uploads import Upload, received
from gdserve.backend import Backend
from gdserve.datasets.conforming import conform
from gdserve.errors import Invalid
from gdserve.models import scoring
from gdserve.models.registry import Scorer
from gdserve.reading import Expected, Read, read_file, read_json
from gdserve.reading.kept import kept_of_table
from gdserve.schemas.models import Drift, Evaluation, Predictions
from gdserve.schemas.options import DriftOptions, EvaluateOptions, PredictOptions
from gdserve.schemas.reading import ReadOptions

router = APIRouter(prefix="/v1/models", tags=["models"])

INLINE_BYTES = 2**15  # so little JSON is quicker to score than to hand to a thread; less for many classes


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
    with await received(request, backend.settings.max_upload_bytes) as upload:
        is_little = upload.size * (1 + len(scorer.model.table) // 8) <= INLINE_BYTES
        if is_little and backend.kernels.default.is_set() and not as_csv and _is_plain_json(upload):
            return _predict(backend, scorer, upload, as_csv)
        return await admitted(request, partial(_predict, backend, scorer, upload, as_csv))


def _is_plain_json(upload: Upload) -> bool:
    body = b"" if upload.is_form else upload.source
    return isinstance(body, bytes) and body.startswith((b"{", b"[")) and b"dataset_id" not in body


def _predict(backend: Backend, scorer: Scorer, upload: Upload, as_csv: bool) -> Response:
    read, options = _rows(backend, upload, scorer.encoding.expected, PredictOptions)
    scored = scoring.predict(scorer, read.table, options, read.notices)
    telemetry.PREDICTIONS.inc(read.table.rows)
    if as_csv:
        return predictions_as_csv(scored, read.kept)
    beside = {"model_id": scorer.id, "classes": scorer.encoding.classes, "notices": scored.notices}
    return json_reply(beside | prediction_fields(scored, read.kept))


@router.post(
    "/{id}/evaluate", response_model=Evaluation, openapi_extra=contract.table_body("ScoringBody", EvaluateOptions)
)
async def evaluate(request: Request, id: contract.ModelId) -> Response:
    """The model's metrics on a table that has the target, by the model's `weight_column` if it has that."""
    backend = backend_of(request)
    scorer = await run_in_threadpool(backend.models.scorer, id)

    def judge(upload: Upload) -> Evaluation:
        read, options = _rows_to_evaluate(backend, upload, scorer)
        return scoring.evaluate(scorer, read.table, options, read.notices)

    with await received(request, backend.settings.max_upload_bytes) as upload:
        return json_reply(await admitted(request, partial(judge, upload)))


@router.post("/{id}/drift", response_model=Drift, openapi_extra=contract.table_body("ScoringBody"))
async def measure_drift(request: Request, id: contract.ModelId) -> Response:
    """How far each column of a table is from the model's training rows. The table needs no target."""
    backend = backend_of(request)
    stored = await run_in_threadpool(backend.models.stored, id)

    def measure(upload: Upload) -> Drift:
        read, _ = _rows(backend, upload, stored.encoding.expected, DriftOptions)
        return scoring.drift_of(stored, read.table, read.notices)

    with await received(request, backend.settings.max_upload_bytes) as upload:
        return json_reply(await admitted(request, partial(measure, upload)))


def _rows_to_evaluate(backend: Backend, upload: Upload, scorer: Scorer) -> tuple[Read, EvaluateOptions]:
    expected, weight = scorer.encoding.expected_with_target, backend.models.get(scorer.id).hyperparameters.weight_column
    if weight is None:
        return _rows(backend, upload, expected, EvaluateOptions)
    try:
        return _rows(backend, upload, replace(expected, types=expected.types | {weight: "number"}), EvaluateOptions)
    except Invalid as problem:
        if problem.code not in ("missing_column", "wrong_width"):
            raise
    read, options = _rows(backend, upload, expected, EvaluateOptions)
    message = f"The model's rows were weighted by {quoted(weight)}. This table lacks it, so all its rows count alike."
    return replace(read, notices=[*read.notices, Notice(code="unweighted", message=message, column=weight)]), options


def _rows[Options: BaseModel](
    backend: Backend, upload: Upload, expected: Expected, schema: type[Options]
) -> tuple[Read, Options]:
    """The table, from the body or a dataset. A JSON body may hold options too, under names that no column has."""
    own_keys = [key for key in ("dataset_id", *schema.model_fields) if key not in expected.layout]
    body = inputs.object_with(upload, *own_keys)
    in_body = {key: body.pop(key) for key in own_keys if key in body} if body else {}
    given = inputs.merged(upload.fields, in_body) if upload.fields or in_body else {}
    dataset_id = given.pop("dataset_id", None)
    if given:
        inputs.refuse_unknown(given, schema, *([ReadOptions] if dataset_id is None else []))
    options, reading = inputs.options_of(schema, given), inputs.options_of(ReadOptions, given)
    keep = options.keep if isinstance(options, PredictOptions) else []
    if dataset_id is not None:
        if body or upload.has_file or (upload.size and body is None) or not isinstance(dataset_id, str):
            raise Invalid("invalid_body", "Send either a table, or the id of a dataset as dataset_id.")
        data = backend.datasets.load(dataset_id)
        return Read(conform(data.table, expected), data.dataset.reading, [], kept_of_table(data.table, keep)), options
    if body is not None:
        return read_json(body, reading, expected, keep), options
    return read_file(upload.source, reading, expected, backend.settings.max_upload_bytes, keep), options
