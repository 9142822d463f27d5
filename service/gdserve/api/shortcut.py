import re

from fastapi import FastAPI, Request
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from gdserve.api.routes import scoring

_PREDICT = re.compile(r"/v1/models/([^/]+)/predict")


class Shortcut:
    """Hands predictions straight to their route. FastAPI's layers would cost more than scoring a row does."""

    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._route = next(
            route for route in scoring.router.routes if isinstance(route, APIRoute) and route.name == "predict"
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST" and (match := _PREDICT.fullmatch(scope["path"], len(scope["root_path"]))):
            scope.update(app=self._app, route=self._route, path_params={"id": match[1]})
            await (await scoring.predict(Request(scope, receive)))(scope, receive, send)
        else:
            await self._app(scope, receive, send)
