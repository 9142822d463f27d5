from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from gdserve.api import contract, inputs
from gdserve.api.admission import admitted
from gdserve.api.inputs import ONLY_DECLARED, After, IdempotencyKey, Limit, backend_of
from gdserve.api.replies import json_reply
from gdserve.api.uploads import Upload, received
from gdserve.backend import Backend
from gdserve.datasets.catalog import described
from gdserve.reading import Kept, read_file
from gdserve.schemas.datasets import Dataset, DatasetPage, Join, Renaming, Rows
from gdserve.schemas.options import DatasetOptions
from gdserve.schemas.reading import ReadOptions
from gdserve.store.idempotency import Once

router = APIRouter(prefix="/v1/datasets", tags=["datasets"])


@router.post(
    "", status_code=201, response_model=Dataset, openapi_extra=contract.table_body("DatasetBody", DatasetOptions)
)
async def create_dataset(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Stores a table, sent as the raw body or as the multipart field `file`, or joins stored datasets."""
    backend = backend_of(request)
    with await received(request, backend.settings.max_upload_bytes) as upload:
        dataset = await admitted(
            request, partial(_create, backend, upload, inputs.once(request, idempotency_key, upload))
        )
    inputs.created(request, "datasets", dataset.id)
    return json_reply(dataset, 201)


def _create(backend: Backend, upload: Upload, once: Once) -> Dataset:
    def create() -> str:
        if upload.size <= 2**20 and (body := inputs.object_with(upload, "dataset_ids")):
            join = inputs.only_options(Join, inputs.merged(upload.fields, body))
            return backend.datasets.join(join.dataset_ids, inputs.filename_of(upload, join), once)
        inputs.refuse_unknown(given := inputs.from_fields(upload.fields), ReadOptions, DatasetOptions)
        filename = inputs.filename_of(upload, inputs.options_of(DatasetOptions, given))
        options = inputs.options_of(ReadOptions, given)
        new = described(
            read_file(upload.source, options, max_bytes=backend.settings.max_upload_bytes), options, filename
        )
        upload.close()
        return backend.datasets.add(new, once)

    return backend.datasets.get(once.run(backend.database, create))


@router.get("", response_model=DatasetPage, dependencies=[ONLY_DECLARED])
def list_datasets(request: Request, limit: Limit = 50, after: After = None) -> Response:
    """Newest first."""
    return json_reply(backend_of(request).datasets.page(limit, after))


@router.get("/{id}", response_model=Dataset)
def get_dataset(request: Request, id: contract.DatasetId) -> Response:
    """Its columns, and how its file was read."""
    return json_reply(backend_of(request).datasets.get(id))


@router.get("/{id}/rows", response_model=Rows, dependencies=[ONLY_DECLARED])
async def get_dataset_rows(
    request: Request, id: contract.DatasetId, limit: Annotated[int, Query(ge=1, le=100, description="How many.")] = 10
) -> Response:
    """Its first rows, to check how they were read. Of a join, those of its first upload."""

    def reply() -> Response:
        columns = [one for one in backend_of(request).datasets.first_upload(id).columns if one.values.ndim == 1]
        rows = zip(*(Kept([column])[:limit] for column in columns), strict=True)
        return json_reply({"columns": [column.name for column in columns], "rows": list(rows)})

    return await admitted(request, reply)


@router.put("/{id}/filename", response_model=Dataset, openapi_extra=contract.json_body("Renaming"))
async def rename_dataset(request: Request, id: contract.DatasetId) -> Response:
    """Changes its `filename`, also in its jobs and models."""
    filename = inputs.only_options(Renaming, (await inputs.receive_options(request))[0]).filename
    return json_reply(await run_in_threadpool(backend_of(request).datasets.rename, id, inputs.printable(filename)))


@router.delete("/{id}", status_code=204)
def delete_dataset(request: Request, id: contract.DatasetId) -> None:
    """Its jobs, its models and the datasets that join it stay. While an unfinished job uses it, this is a 409."""
    backend_of(request).delete_dataset(id)
