"""What the commands that call a server have in common."""

from typing import Annotated
from urllib.parse import quote

import typer

Table = Annotated[
    str,
    typer.Argument(
        metavar="TABLE", help="CSV, a workbook, Parquet, JSON or the like; - for standard input; or a dataset's id."
    ),
]
Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model's id or name.")]
Url = Annotated[str, typer.Option("--url", metavar="URL", envvar="GDSERVE_URL", help="The server.")]
Key = Annotated[
    str | None, typer.Option("--api-key", "--key", metavar="KEY", envvar="GDSERVE_API_KEY", help="If it needs one.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the API's reply.")]
DEFAULT_URL = "http://127.0.0.1:8000"


def path_of(kind: str, record: str, below: str = "") -> str:
    return f"/v1/{kind}/{quote(record, safe='')}/{below}".rstrip("/")
