from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from gdserve import limits
from gdserve.api import contract, inputs
from gdserve.api.admission import admitted
from gdserve.api.inputs import IdempotencyKey, Prefer, backend_of
from gdserve.api.predictions import prediction_fields
from gdserve.api.problems import with_status
from gdserve.api.replies import json_reply
from gdserve.api.uploads import Upload, received
from gdserve.api.waiting import job_reply, job_within, wait_seconds
from gdserve.backend import Backend
from gdserve.datasets.catalog import described
from gdserve.datasets.conforming import conform
from gdserve.errors import Invalid, Problem
from gdserve.models.scoring import predict
from gdserve.reading import Read, read_file, read_json
from gdserve.reading.formats.json_long import LongText
from gdserve.reading.source import spooled
from gdserve.schemas.jobs import UNFINISHED, Job, TrainedJob
from gdserve.schemas.options import JobOptions, PredictOptions, TrainExtras
from gdserve.schemas.reading import ReadOptions
from gdserve.store.idempotency import Once

router = APIRouter(tags=["jobs"])

_SERVER_FAULTS = {"internal_error": 500, "crashed": 500, "out_of_memory": 500, "data_missing": 500, "storage_full": 507}


@router.post(
    "/v1/train",
    response_model=TrainedJob,
    responses={202: {"model": TrainedJob, "description": "The job is still running."}},
    openapi_extra=contract.train_body(),
)
async def train(request: Request, _prefer: Prefer = None, idempotency_key: IdempotencyKey = None) -> Response:
    """Stores a table, trains on it, and waits up to 60 s for the model.

    A job that fails meanwhile is a problem with its `code` and `job_id`.
    """
    backend = backend_of(request)
    if not idempotency_key and int(request.headers.get("content-length", 2**30)) > 2**20:
        await run_in_threadpool(backend.submissions.check_room)  # before a long upload, not after
    with await received(request, backend.settings.max_upload_bytes) as upload:
        once = inputs.once(request, idempotency_key, upload)
        job_id, extras = await admitted(request, partial(_submit, backend, upload, once))
    inputs.created(request, "jobs", job_id)
    job = await job_within(request, job_id, wait_seconds(request, limits.WAIT_SECONDS))
    if job.error:
        members = job.error.model_dump(exclude={"code", "message"}, exclude_none=True)
        problem = Problem(job.error.code, job.error.message, job_id=job_id, **members)
        raise with_status(problem, _SERVER_FAULTS.get(job.error.code, 422))
    if extras.predictions and job.model:
        return await admitted(request, partial(_with_predictions, backend, job, job.model.id))
    return await job_reply(request, job, 202 if job.status in UNFINISHED else 200)


def _submit(backend: Backend, upload: Upload, once: Once) -> tuple[str, TrainExtras]:
    body = _json_request(upload)
    given = inputs.merged(upload.fields, {name: value for name, value in (body or {}).items() if name != "data"})
    inputs.refuse_unknown(given, JobOptions, ReadOptions, TrainExtras)
    options, reading = inputs.options_of(JobOptions, given), inputs.options_of(ReadOptions, given)
    extras = inputs.options_of(TrainExtras, given)

    def submit() -> str:
        data = described(_read(backend, upload, body, reading), reading, inputs.filename_of(upload, extras))
        if not options.validation_dataset_id:  # whose rows may have to wait for memory, and begin all this again
            upload.close()  # before the system spends the disk's time on it
        return backend.submissions.submit(options, data, once, is_new=True)

    return once.run(backend.database, submit), extras


def _json_request(upload: Upload) -> dict[str, Any] | None:
    """None where the body is the table itself, whose options are then in the query or the form."""
    if upload.fields or not upload.is_json_object:
        return inputs.object_with(upload, "data")
    body = inputs.json_object(upload)
    if body.keys() == {"X", "y"}:
        return {"data": body}
    if "data" not in body:
        hint = (
            "For a stored dataset, POST /v1/jobs." if "dataset_id" in body else 'Like so: {"data": [{…}], "target": …}'
        )
        raise Invalid("data_required", f"Put the table under data, beside the options. {hint}")
    return body


def _read(backend: Backend, upload: Upload, body: dict[str, Any] | None, options: ReadOptions) -> Read:
    if body and not isinstance(body["data"], str | LongText):
        return read_json(body["data"], options)
    text = body and ([body["data"]] if isinstance(body["data"], str) else body["data"])
    source = spooled(piece.encode() for piece in text) if text else upload.source
    return read_file(source, options, max_bytes=backend.settings.max_upload_bytes)


def _with_predictions(backend: Backend, job: Job, model_id: str) -> Response:
    scorer = backend.models.scorer(model_id)
    table = conform(backend.datasets.load(job.dataset_id).table, scorer.encoding.expected)
    fields = prediction_fields(predict(scorer, table, PredictOptions(), []), {})
    return json_reply(dict(backend.jobs.whole(job)) | {"classes": scorer.encoding.classes} | fields)
