from functools import cache
from importlib.metadata import version

from fastapi import FastAPI

from service.api import contract
from service.api.access import Access
from service.api.gate import Gate
from service.api.problems import handle_framework_errors
from service.api.routes import datasets, jobs, models, progress, scoring, system, train
from service.settings import Settings

_TAGS = {
    "datasets": "Stored tables.",
    "jobs": "Training, and its progress.",
    "models": "Fitted weights, and what can be done with them.",
    "service": "Health and monitoring.",
}


def create_app(settings: Settings) -> FastAPI:
    """Before it serves, `app.state.backend` must be set."""
    app = FastAPI(
        title="gdserve",
        version=version("gdserve"),
        description="Trains linear models by gradient descent. Start with `POST /v1/train`.",
        openapi_tags=[{"name": name, "description": text} for name, text in _TAGS.items()],
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
    )
    for routes in (scoring, train, datasets, jobs, progress, models, system):  # the busiest is matched first
        app.include_router(routes.router)
    handle_framework_errors(app)
    app.add_middleware(Gate, access=Access(settings))
    app.openapi = cache(lambda: contract.document(app))  # type: ignore[method-assign]
    return app
