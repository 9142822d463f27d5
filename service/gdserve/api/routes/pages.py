"""The web page and its files."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

_WEB = Path(__file__).parents[2] / "web"
_HEADERS = {
    "cache-control": "no-cache",  # or a browser may mix the files of two releases
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
}


def _page(request: Request, name: str) -> str:
    return (_WEB / name).read_text("utf-8").replace('="/', f'="{request.scope["root_path"]}/')


@router.get("/")
def get_page(request: Request) -> Response:
    return HTMLResponse(_page(request, "index.html"), headers=_HEADERS)


@router.get("/docs")
def get_reference(request: Request) -> Response:
    return HTMLResponse(_page(request, "reference.html"))


class PageFiles(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=_WEB)

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response
