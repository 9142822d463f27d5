from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from gdserve.api import contract
from gdserve.api.access import Access
from gdserve.api.middleware import Middleware
from gdserve.api.problems import handle_framework_errors
from gdserve.api.routes import datasets, exports, jobs, models, names, pages, plots, progress, scoring, system, train
from gdserve.api.shortcut import Shortcut
from gdserve.backend import Backend

_DESCRIPTION = """Trains linear models by gradient descent.

Start with `POST /v1/train`, which takes a table and answers with the job and its model. Then
`POST /v1/models/{id}/predict`. Every error is an RFC 9457 problem with a stable `code`.
"""
_TAGS = {
    "datasets": "Stored tables.",
    "jobs": "Training, and its progress.",
    "models": "Fitted weights, and what can be done with them.",
    "names": "What callers use in place of a model's id, and its history.",
    "service": "Health and monitoring.",
}


def serving(backend: Backend) -> ASGIApp:
    app = create_app()
    app.state.backend = backend
    return Middleware(Shortcut(app), Access(backend.settings), backend.settings.root_path)


def create_app() -> FastAPI:
    app = FastAPI(
        title="gdserve",
        version=version("gdserve"),
        description=_DESCRIPTION,
        openapi_tags=[{"name": name, "description": text} for name, text in _TAGS.items()],
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
    )
    for routes in (train, datasets, jobs, progress, plots, models, scoring, exports, names, system, pages):
        app.include_router(routes.router)
    app.mount("/static/docs", StaticFiles(packages=[("fastapi_offline", "static")]))  # Swagger UI
    app.mount("/static", pages.PageFiles())
    handle_framework_errors(app)
    app.openapi = cache(lambda: contract.document(app))  # type: ignore[method-assign]
    return app
