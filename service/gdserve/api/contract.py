"""What the OpenAPI document says beyond what FastAPI can see, since routes read their bodies themselves."""

from typing import Annotated, Any

from fastapi import FastAPI, Path
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from gdserve.schemas import bodies
from gdserve.schemas.common import ProblemDetails
from gdserve.schemas.datasets import Renaming
from gdserve.schemas.options import JobRequest, Naming, NewName
from gdserve.schemas.reading import ReadOptions

_MODEL_ID = "The model's id, or a name that points at it."
DatasetId = Annotated[str, Path(description="The dataset's id.")]
JobId = Annotated[str, Path(description="The job's id.")]
ModelId = Annotated[str, Path(description=_MODEL_ID)]

OPEN: dict[str, Any] = {"security": []}
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_BODIES: list[type[BaseModel]] = [
    *(bodies.DatasetBody, bodies.ScoringBody, bodies.TableForm, bodies.TrainBody, bodies.TrainForm),
    *(JobRequest, Naming, NewName, ProblemDetails, Renaming),
]
_SUCCESSES = {
    "200": "What was asked for.",
    "201": "It is stored.",
    "202": "The job has begun.",
    "204": "It is deleted.",
}
_PROBLEMS = {
    400: "The body is malformed.",
    401: "The API key is missing or wrong.",
    403: "A server without keys refuses foreign hosts and other web pages.",
    404: "There is no such dataset, job, model or name.",
    408: "The rest of the request did not arrive.",
    409: "The record is in use, or in the wrong state.",
    413: "The request is past a limit.",
    422: "The data or an option is wrong.",
    429: "The queue is full. `Retry-After` says when to try again.",
    500: "A fault of the server.",
    503: "The database or the storage does not answer, or the server is busy or stopping.",
    507: "The disk is full.",
}

_DATASET, _JOB, _MODEL = (f"{kind}_0123456789abcdef01234567" for kind in ("ds", "job", "mdl"))
_SCORED = {"model_id": _MODEL, "classes": ["no", "yes"], "notices": []}
_JOB_FIELDS = {"id": _JOB, "dataset_id": _DATASET, "status": "succeeded", "error": None, "trials": None}
_EXAMPLES: dict[str, dict[str, Any]] = {
    "JobRequest": {"dataset_id": _DATASET, "target": "passed", "method": "stochastic", "epochs": 20},
    "Naming": {"name": "exam"},
    "Predictions": _SCORED | {"predictions": ["no", "yes"], "probabilities": [[0.87, 0.13], [0.23, 0.77]]},
    "Evaluation": _SCORED | {"rows": 4, "metrics": {"accuracy": 0.5, "confusion_matrix": [[1, 1], [1, 1]]}},
    "EpochMetrics": {"epoch": 0, "loss": 0.62, "accuracy": 0.75},
    "Notice": {"code": "identifier", "message": "'id' was left out: it numbers the rows.", "column": "id"},
    "ProblemDetails": {
        "type": "about:blank",
        "title": "Unprocessable Entity",
        "status": 422,
        "code": "unknown_column",
        "detail": "There is no column 'pased'. Did you mean 'passed'?",
        "column": "pased",
    },
}
_FIELD_EXAMPLES: dict[str, dict[str, Any]] = {
    "Dataset": {"id": _DATASET, "rows": 4},
    "Job": _JOB_FIELDS,
    "TrainedJob": _JOB_FIELDS,
    "Model": {
        "id": _MODEL,
        "family": "logistic",
        "target": "passed",
        "classes": ["no", "yes"],
        "weights": {"hours": 0.78},
        "bias": -3.46,
        "metrics": {"loss": 0.51, "accuracy": 0.5},
    },
}


def _schema(name: str) -> dict[str, Any]:
    return {"schema": {"$ref": f"#/components/schemas/{name}"}}


def only_as(*media_types: str) -> dict[int | str, dict[str, Any]]:
    content = {kind: {"schema": {"type": "string"}} if kind.startswith("text/") else _BINARY for kind in media_types}
    return {200: {"content": content}}


also_as = only_as  # FastAPI adds JSON to it where a route has a response model
_EVENT = {"type": "object", "properties": {part: {"type": "string"} for part in ("event", "id", "data")}}
EVENTS: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/event-stream": {"schema": _EVENT}}},
    204: {"description": "The last event has been received."},
}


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
        statuses += [404, 422] + [400, 408] * ("requestBody" in operation) + [409, 413] + [507] * (method != "get")
    return sorted(statuses + [429] * (method == "post" and path in ("/v1/train", "/v1/jobs")))


def _complete_operation(path: str, method: str, operation: dict[str, Any]) -> None:
    replies = operation["responses"]
    for status, reply in replies.items():
        if reply["description"] == "Successful Response":
            reply["description"] = _SUCCESSES[status]
        if method == "post" and path in ("/v1/train", "/v1/jobs", "/v1/datasets") and status.startswith("2"):
            reply["headers"] = {"Location": {"description": "The path of what was made.", "schema": {"type": "string"}}}
    for code in _problem_statuses(path, method, operation):
        content = {"application/problem+json": _schema("ProblemDetails")}
        replies[str(code)] = {"description": _PROBLEMS[code], "content": content}


def _schemas(of_replies: dict[str, Any]) -> dict[str, Any]:
    modes: list[Any] = [(body, "validation") for body in _BODIES]
    schemas = models_json_schema(modes, ref_template="#/components/schemas/{model}")[1]["$defs"] | of_replies
    for unused in ("HTTPValidationError", "ValidationError"):
        del schemas[unused]
    for name, schema in schemas.items():
        for field in schema.get("properties", {}).values():
            _simplify_for_generators(field)
            if name in ("JobRequest", "TrainBody", "TrainForm"):
                _tell_default_in_words(field)
    for name, example in _EXAMPLES.items():
        schemas[name]["examples"] = [example]
    for name, examples in _FIELD_EXAMPLES.items():
        for field, example in examples.items():
            schemas[name]["properties"][field]["examples"] = [example]
    return dict(sorted(schemas.items()))


def _simplify_for_generators(field: dict[str, Any]) -> None:
    field.pop("title", None)  # it only repeats the name, and they would name types after it
    for choice in field.get("anyOf", ()):
        if "const" in choice:  # openapi-python-client would refuse every other choice
            choice["enum"] = [choice.pop("const")]


def _tell_default_in_words(field: dict[str, Any]) -> None:
    """Generated clients send every `default`. But a job that is sent `method=auto` may not also have a rate."""
    if (default := field.pop("default", None)) is not None:
        field["description"] += f" By default `{str(default).lower()}`."


def document(app: FastAPI) -> dict[str, Any]:
    spec = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes, tags=app.openapi_tags
    )
    key = {"type": "http", "scheme": "bearer", "description": "One of `API_KEYS`, if set."}
    spec["components"] = {"schemas": _schemas(spec["components"]["schemas"]), "securitySchemes": {"key": key}}
    spec["security"] = [{"key": []}, {}]
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            _complete_operation(path, method, operation)
    return spec
