from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from gdserve.api import contract, inputs
from gdserve.api.admission import admitted
from gdserve.api.inputs import ONLY_DECLARED, After, IdempotencyKey, Limit, Prefer, backend_of
from gdserve.api.replies import json_reply
from gdserve.api.waiting import job_reply, job_within, wait_seconds
from gdserve.schemas.jobs import UNFINISHED, Job, JobPage, Status
from gdserve.schemas.options import JobRequest

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


@router.post(
    "",
    status_code=202,
    response_model=Job,
    responses={200: {"model": Job, "description": "The job ended within `Prefer: wait`."}},
    openapi_extra=contract.json_body("JobRequest"),
)
async def create_job(request: Request, _prefer: Prefer = None, idempotency_key: IdempotencyKey = None) -> Response:
    """Trains on a stored dataset, in the background."""
    backend, (given, upload) = backend_of(request), await inputs.receive_options(request)
    once = inputs.once(request, idempotency_key, upload)

    def submit() -> str:
        options = inputs.only_options(JobRequest, given)
        return backend.submissions.submit(options, backend.datasets.load(options.dataset_id), once)

    inputs.created(request, "jobs", job_id := await admitted(request, partial(once.run, backend.database, submit)))
    job = await job_within(request, job_id, seconds := wait_seconds(request))
    return await job_reply(request, job, 200 if seconds and job.status not in UNFINISHED else 202)


@router.get("", response_model=JobPage, dependencies=[ONLY_DECLARED])
def list_jobs(
    request: Request,
    limit: Limit = 50,
    after: After = None,
    status: Annotated[Status | None, Query(description="Only the jobs that have this status.")] = None,
) -> Response:
    """Newest first."""
    return json_reply(backend_of(request).jobs.page(limit, after, status))


@router.get("/{id}", response_model=Job)
async def get_job(request: Request, id: contract.JobId, _prefer: Prefer = None) -> Response:
    """The job, with its model once it has succeeded."""
    return await job_reply(request, await job_within(request, id, wait_seconds(request)))


@router.post("/{id}/cancel", response_model=Job)
def cancel_job(request: Request, id: contract.JobId) -> Response:
    """Stops the job. Its metrics so far stay. A job that has succeeded or failed is a 409."""
    backend_of(request).jobs.cancel(id)
    return json_reply(backend_of(request).jobs.get(id))


@router.delete("/{id}", status_code=204)
def delete_job(request: Request, id: contract.JobId) -> None:
    """Deletes a finished job and its metrics. Its model and its dataset stay."""
    backend_of(request).jobs.delete(id)
    backend_of(request).cleanup.wake()
