"""From what a request carries to checked options and a table."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, cast

from fastapi import Depends, Header, Query, Request
from pydantic import BaseModel, ValidationError

from gdcore.errors import quoted, suggestion
from gdserve import limits
from gdserve.api.problems import invalid_option
from gdserve.api.replies import add_header
from gdserve.api.uploads import Upload, received
from gdserve.backend import Backend
from gdserve.errors import Invalid, Malformed
from gdserve.reading import parse_json
from gdserve.reading.source import content_of
from gdserve.schemas.options import DatasetOptions, PredictOptions
from gdserve.schemas.reading import ReadOptions
from gdserve.store.idempotency import Once

_LISTS = ("features", "exclude", "categorical", "missing_values", "types", "keep")
_OBJECTS = ("search", "metadata", "class_weight", "init", "baselines")
_DEFAULTS: dict[type, BaseModel] = {schema: schema() for schema in (ReadOptions, PredictOptions)}

Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]
After = Annotated[str | None, Query(description="The id of the last item of the page before.")]
Prefer = Annotated[
    str | None,
    Header(alias="prefer", description="`wait=N` holds the reply until the job ends, for N seconds (60 at most)."),
]
IdempotencyKey = Annotated[
    str | None, Header(min_length=1, max_length=255, description="A repeat with the same key makes nothing new.")
]


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


def created(request: Request, kind: str, record_id: str) -> None:
    request.scope["created"] = record_id
    add_header(request, "location", f"{request.scope['root_path']}/v1/{kind}/{record_id}")


def once(request: Request, key: str | None, upload: Upload) -> Once:
    """The same request is the same table and fields, whatever boundary its form has."""
    if not key or not upload.digest:
        return Once()
    fields = sorted(upload.fields, key=lambda field: field[0])
    return Once(
        key, hashlib.sha256(repr((request.scope["route"].path, upload.digest.digest(), fields)).encode()).hexdigest()
    )


def from_fields(fields: list[tuple[str, str]]) -> dict[str, Any]:
    """A list is a repeated field or a JSON array, and a map is a JSON object."""
    given: dict[str, Any] = {}
    for name, text in fields:
        if name in _LISTS:
            is_array = name != "types" and text.startswith('["') and text.endswith('"]')
            given.setdefault(name, []).extend(_json_field(name, text) if is_array else [text])
        elif name in given:
            raise Invalid("invalid_option", f"{quoted(name)} is given twice.", option=name)
        else:
            given[name] = _json_field(name, text) if name in _OBJECTS and text.lstrip().startswith("{") else text
    return given


def _json_field(name: str, text: str) -> Any:
    try:
        return parse_json(text.encode())
    except Malformed as problem:
        raise Invalid("invalid_option", f"{name}: {problem.detail}", option=name) from None


def merged(fields: list[tuple[str, str]], body: dict[str, Any]) -> dict[str, Any]:
    given = from_fields(fields)
    for name in given.keys() & body.keys():
        raise Invalid("invalid_option", f"{quoted(name)} is given both in the query and in the body.", option=name)
    return given | body


def refuse_unknown(given: dict[str, Any], *schemas: type[BaseModel]) -> None:
    _refuse_others(given, [name for schema in schemas for name in schema.model_fields])


def _refuse_others(given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            hint = suggestion(name, known) or f" This route takes: {', '.join(known)}."
            raise Invalid("unknown_option", f"There is no option {quoted(name)}.{hint}", option=name[:100])


def _only_declared(request: Request) -> None:
    _refuse_others(request.query_params, [field.alias for field in request.scope["route"].dependant.query_params])


ONLY_DECLARED = Depends(_only_declared)  # a filter with a slip in its name would silently filter nothing


def options_of[Schema: BaseModel](schema: type[Schema], given: dict[str, Any]) -> Schema:
    """Those of `given` that belong to `schema`."""
    if not given and schema in _DEFAULTS:
        return cast(Schema, _DEFAULTS[schema])
    try:
        return schema.model_validate({name: value for name, value in given.items() if name in schema.model_fields})
    except ValidationError as error:
        raise invalid_option(error.errors()) from None


def only_options[Schema: BaseModel](schema: type[Schema], given: dict[str, Any]) -> Schema:
    refuse_unknown(given, schema)
    return options_of(schema, given)


def json_object(upload: Upload) -> dict[str, Any]:
    if not isinstance(value := parse_json(content_of(upload.source)), dict):
        raise Invalid("invalid_body", "The body should be a JSON object.")
    return value


@cache
def _any_key(keys: tuple[str, ...]) -> re.Pattern[bytes]:
    return re.compile(f'"(?:{"|".join(keys)})"'.encode())


def object_with(upload: Upload, *keys: str) -> dict[str, Any] | None:
    """The body, if it is one JSON object that has one of these keys. Other bodies are tables."""
    if not upload.is_json_object or upload.size > limits.JSON_BYTES:
        return None
    if isinstance(body := upload.source, bytes) and not _any_key(keys).search(body):
        return None
    try:
        value = json_object(upload)
    except Malformed:  # perhaps JSON Lines
        return None
    return value if value.keys() & set(keys) else None


def filename_of(upload: Upload, options: DatasetOptions) -> str | None:
    return printable(options.filename or upload.filename)


def printable(filename: str) -> str | None:
    return re.sub(r"[\x00-\x1f\x7f]", "", filename)[:255] or None


async def receive_options(request: Request) -> tuple[dict[str, Any], Upload]:
    """For routes that take no table: a JSON object, or form fields."""
    with await received(request, limits.OPTIONS_BYTES) as upload:
        if upload.has_file:
            raise Invalid("invalid_body", "This route takes no file. POST it to /v1/train or /v1/datasets.")
        return merged(upload.fields, {} if upload.is_form else json_object(upload)), upload
