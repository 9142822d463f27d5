from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from gdserve.api import contract, inputs
from gdserve.api.inputs import ONLY_DECLARED, Limit, backend_of
from gdserve.api.replies import json_reply
from gdserve.schemas.names import Name, NamePage
from gdserve.schemas.options import NewName

router = APIRouter(prefix="/v1/names", tags=["names"])

NameInPath = Annotated[str, Path(description="The name.")]


@router.get("", response_model=NamePage, dependencies=[ONLY_DECLARED])
def list_names(
    request: Request,
    limit: Limit = 50,
    after: Annotated[str | None, Query(pattern=r"^[\w.-]*$", description="The last name of the page before.")] = None,
) -> Response:
    """In alphabetical order."""
    return json_reply(backend_of(request).names.page(limit, after))


@router.get("/{name}", response_model=Name)
def get_name(request: Request, name: NameInPath) -> Response:
    """The model that it points at, and those that it pointed at before."""
    return json_reply(backend_of(request).names.get(name))


@router.post("/{name}/rollback", response_model=Name)
def roll_back_name(request: Request, name: NameInPath) -> Response:
    """Points the name at the model that had it before. A second call goes further back."""
    backend_of(request).names.roll_back(name)
    return json_reply(backend_of(request).names.get(name))


@router.put("/{name}/name", response_model=Name, openapi_extra=contract.json_body("NewName"))
async def rename_name(request: Request, name: NameInPath) -> Response:
    """Its model and its history go over to the new name. The old one no longer works."""
    names, new = (
        backend_of(request).names,
        inputs.only_options(NewName, (await inputs.receive_options(request))[0]).name,
    )
    await run_in_threadpool(names.rename, name, new)
    return json_reply(await run_in_threadpool(names.get, new))


@router.delete("/{name}", status_code=204)
def delete_name(request: Request, name: NameInPath) -> None:
    """With its history. Its models stay."""
    backend_of(request).names.delete(name)
