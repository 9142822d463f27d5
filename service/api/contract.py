"""What the OpenAPI document says beyond what FastAPI can see, since routes read their bodies themselves."""

from typing import Annotated, Any

from fastapi import FastAPI, Path
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from service.schemas import bodies
from service.schemas.common import ProblemDetails
from service.schemas.options import JobRequest, Naming
from service.schemas.reading import ReadOptions

_MODEL_ID = "The model's id, or a name that points at it."
DatasetId = Annotated[str, Path(description="The dataset's id.")]
JobId = Annotated[str, Path(description="The job's id.")]
ModelId = Annotated[str, Path(description=_MODEL_ID)]

OPEN: dict[str, Any] = {"security": []}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_BODIES: list[type[BaseModel]] = [
    *(bodies.DatasetBody, bodies.ScoringBody, bodies.TableForm, bodies.TrainBody, bodies.TrainForm),
    *(JobRequest, Naming, ProblemDetails),
]
_PROBLEMS = {
    400: "The body is malformed.",
    401: "The API key is missing or wrong.",
    403: "A server without keys refuses foreign hosts and other web pages.",
    404: "There is no such dataset, job or model.",
    409: "The record is in use, or in the wrong state.",
    413: "The request is past a limit.",
    422: "The data or an option is wrong.",
    429: "The queue is full. `Retry-After` says when to try again.",
    500: "A fault of the server.",
    503: "The database or the storage does not answer.",
    507: "The disk is full.",
}


def _schema(name: str) -> dict[str, Any]:
    return {"schema": {"$ref": f"#/components/schemas/{name}"}}


def only_as(*media_types: str) -> dict[int | str, dict[str, Any]]:
    content = {kind: {"schema": {"type": "string"}} if kind.startswith("text/") else _BINARY for kind in media_types}
    return {200: {"content": content}}


also_as = only_as  # FastAPI adds JSON to it where a route has a response model
EVENTS = only_as("text/event-stream") | {204: {"description": "The last event has been received."}}


def json_body(name: str) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {"application/json": _schema(name)}}}


def train_body() -> dict[str, Any]:
    content = {"application/json": _schema("TrainBody"), "multipart/form-data": _schema("TrainForm")}
    return {"requestBody": {"required": True, "content": content}}


def table_body(name: str, *more_options: type[BaseModel], path_id: bool = False) -> dict[str, Any]:
    content = {
        "application/json": _schema(name),
        "multipart/form-data": _schema("TableForm"),
        "application/octet-stream": _BINARY,
    }
    schemas: list[type[BaseModel]] = [*more_options, ReadOptions]
    parameters = [parameter for schema in schemas for parameter in _query_parameters(schema)]
    if path_id:
        parameters.insert(
            0, {"name": "id", "in": "path", "required": True, "description": _MODEL_ID, "schema": {"type": "string"}}
        )
    return {"requestBody": {"required": True, "content": content}, "parameters": parameters}


def _query_parameters(options: type[BaseModel]) -> list[dict[str, Any]]:
    parameters = []
    for name, field in options.model_json_schema()["properties"].items():
        schema = (
            field["anyOf"][0] if "anyOf" in field else {key: field[key] for key in ("type", "items") if key in field}
        )
        if schema["type"] == "object":  # in a query, a map is repeated `name:value`
            schema = {"type": "array", "items": {"type": "string"}}
        parameters.append({"name": name, "in": "query", "description": field["description"], "schema": schema})
    return parameters


def _problem_statuses(path: str, method: str, operation: dict[str, Any]) -> list[int]:
    statuses = [403, 500, 503] + [401] * ("security" not in operation)
    if path.startswith("/v1"):
        statuses += [404, 422] + [400, 413] * ("requestBody" in operation) + [409, 507] * (method != "get")
    return sorted(statuses + [429] * (method == "post" and path in ("/v1/train", "/v1/jobs")))


def document(app: FastAPI) -> dict[str, Any]:
    spec = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes, tags=app.openapi_tags
    )
    schemas = spec["components"]["schemas"]
    _, added = models_json_schema(
        [(body, "validation") for body in _BODIES], ref_template="#/components/schemas/{model}"
    )
    for unused in ("HTTPValidationError", "ValidationError"):
        del schemas[unused]
    spec["components"]["schemas"] = dict(sorted((added["$defs"] | schemas).items()))
    for schema in spec["components"]["schemas"].values():
        for field in schema.get("properties", {}).values():
            field.pop("title", None)  # it only repeats the name, and generators would name types after it
    spec["components"]["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "One of `API_KEYS`, if set."}
    }
    spec["security"] = [{"key": []}, {}]
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            for status in _problem_statuses(path, method, operation):
                content = {"application/problem+json": _schema("ProblemDetails")}
                operation["responses"][str(status)] = {"description": _PROBLEMS[status], "content": content}
    return spec
