"""Every error becomes an RFC 9457 problem here."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match

from gdcore.errors import quoted
from gdserve.errors import Invalid, Problem

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "2"}}


def problem_reply(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    status = problem.status
    content = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "code": problem.code}
    body = orjson.dumps(content | {"detail": problem.detail} | problem.members)
    return Response(body, status, headers or _HEADERS.get(status), "application/problem+json")


def with_status(problem: Problem, status: int) -> Problem:
    problem.status = status
    return problem


def _wish(error: Mapping[str, Any]) -> str:
    return (
        str(error["msg"])
        .removeprefix("Value error, ")
        .replace("Input should", "it should")
        .replace(f"1{'0' * 100}", "1e100")
    )


def invalid_option(errors: Sequence[Mapping[str, Any]], depth: int = 0) -> Invalid:
    """From pydantic's errors, whose locations hold the option's name at `depth`."""
    name = str(errors[0]["loc"][depth])
    own = [error for error in errors if error["loc"][depth] == name]
    if own[0]["type"] == "missing":
        return Invalid("invalid_option", f"{name} is required.", option=name)
    wishes = dict.fromkeys(_wish(error) for error in own)
    return Invalid(
        "invalid_option", f"{name} cannot be {quoted(own[-1]['input'])}: {', or '.join(wishes)}.", option=name
    )


async def _invalid_request(_: Request, error: Any) -> Response:
    return problem_reply(invalid_option(error.errors(), depth=1))


async def _unrouted(request: Request, error: Any) -> Response:
    code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
    detail = f"There is no route {request.method} {quoted(request.scope['path'])}. /docs lists them."
    headers = {"Allow": ", ".join(_allowed(request))} if error.status_code == 405 else error.headers
    return problem_reply(with_status(Problem(code, detail), error.status_code), headers)


def _allowed(request: Request) -> list[str]:
    """Starlette names only those of the first route that has the path."""

    def is_routed(method: str) -> bool:
        return any(route.matches({**request.scope, "method": method})[0] == Match.FULL for route in request.app.routes)

    methods = [] if "/static/" in request.scope["path"] else list(filter(is_routed, ("GET", "POST", "PUT", "DELETE")))
    return ["GET", "HEAD", *methods[1:]] if methods[:1] in ([], ["GET"]) else methods


async def _left_to_the_middleware(_: Request, error: Exception) -> Response:
    raise error


def handle_framework_errors(app: FastAPI) -> None:
    app.add_exception_handler(RequestValidationError, _invalid_request)
    app.add_exception_handler(HTTPException, _unrouted)
    app.add_exception_handler(Exception, _left_to_the_middleware)
