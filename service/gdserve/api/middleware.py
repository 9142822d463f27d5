"""What every request passes through: an id, the access check, errors as problems, a log line and a metric."""

import asyncio
import os
import re
import time

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gdserve import telemetry
from gdserve.api.access import Access
from gdserve.api.problems import problem_reply
from gdserve.errors import Malformed, Problem, stopping
from gdserve.store.faults import as_problem

_PLAIN_ID = re.compile(rb"[\w-]{1,64}")
_METHODS = ("GET", "POST", "PUT", "DELETE", "HEAD")
_RECORD_ID = re.compile(r"\b(ds|job|mdl)_[0-9a-f]{24}\b")
_ID_NAMES = {"ds": "dataset_id", "job": "job_id", "mdl": "model_id"}
_UNLOGGED = ("/healthz", "/readyz", "/metrics")


class Middleware:
    def __init__(self, app: ASGIApp, access: Access, root_path: str) -> None:
        self._app, self._access, self._root = app, access, root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, headers, status = time.perf_counter(), dict(scope["headers"]), 0
        path, method = scope["path"], scope["method"]
        if self._root and (path + "/").startswith(self._root + "/"):  # a proxy may or may not take it off
            path = path.removeprefix(self._root) or "/"
        # A copy, since the server leaves the body out by the method in its own.
        own = {"path": self._root + path, "root_path": self._root, "method": "GET" if method == "HEAD" else method}
        scope = {**scope, **own, "reply_headers": {}}
        given_id = headers.get(b"x-request-id", b"")
        request_id = given_id if _PLAIN_ID.fullmatch(given_id) else os.urandom(8).hex().encode()

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    *scope["reply_headers"].items(),
                    (b"x-request-id", request_id),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            self._access.check(path, headers)
            await self._app(scope, receive, send_marked)
        except (Exception, asyncio.CancelledError) as error:
            problem = _problem(error, request_id.decode())
            if not status:
                await problem_reply(problem)(scope, receive, send_marked)
        finally:
            if reservation := scope.get("reservation"):
                reservation.release()
        _observe(scope, status, time.perf_counter() - started, request_id.decode())


def _problem(error: BaseException, request_id: str) -> Problem:
    if isinstance(error, asyncio.CancelledError):
        return stopping()
    if isinstance(error, ClientDisconnect):
        return Malformed("incomplete_request", "The connection closed before the body was complete.")
    if problem := as_problem(error):
        return problem
    telemetry.log_fault(f"request_id={request_id}", error)
    return Problem("internal_error", f"The server met a fault of its own, and logged it under {request_id}.")


def _observe(scope: Scope, status: int, seconds: float, request_id: str) -> None:
    """By the route's pattern: the path itself may hold a user's text."""
    route, method = (
        getattr(scope.get("route"), "path", "other"),
        scope["method"] if scope["method"] in _METHODS else "other",
    )
    telemetry.request_timer(method, route, status).observe(seconds)
    if route not in _UNLOGGED or status >= 400:
        found = _RECORD_ID.search(scope.get("created", scope["path"]))
        subject = f" {_ID_NAMES[found[1]]}={found[0]}" if found else ""
        telemetry.log_request(
            f"request_id={request_id} {method} {route} status={status} ms={seconds * 1e3:.1f}{subject}"
        )
