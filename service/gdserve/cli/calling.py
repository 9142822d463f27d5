"""The commands that call a server."""

from typing import Annotated, Any

import typer

from gdserve.cli import flags

File = Annotated[
    typer.FileBinaryRead,
    typer.Argument(metavar="FILE", help="CSV, a workbook, Parquet, JSON or the like; - for standard input."),
]
Url = Annotated[str, typer.Option("--url", metavar="URL", envvar="GDSERVE_URL", help="The server.")]
Key = Annotated[
    str | None, typer.Option("--api-key", "--key", metavar="KEY", envvar="GDSERVE_API_KEY", help="If it needs one.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the API's reply.")]

DEFAULT_URL = "http://127.0.0.1:8000"


@flags.with_flags(flags.JOB | flags.READING)
def train(file: File, url: Url = DEFAULT_URL, key: Key = None, as_json: AsJson = False, **options: Any) -> None:
    """Upload a table, train on it and print the weights. Ctrl-C cancels the job.

    The server's /docs describes each option and its default.
    """
    from gdserve.cli import client, report

    with client.connected(url, key, as_json) as server:
        reply = server.follow(server.send("/v1/train", file, options, prefer="respond-async"))
        job = reply.json()
        if as_json:
            report.body(reply.content + b"\n")
        if job["status"] != "succeeded":
            reason = job["error"]["message"] if job["error"] else "The job was cancelled."
            raise client.Failure(f"{reason} ({job['id']})")
        if not as_json:
            report.trained(job)


@flags.with_flags(flags.PREDICTION | flags.READING)
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model's id or name.")],
    file: File,
    url: Url = DEFAULT_URL,
    key: Key = None,
    as_json: AsJson = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add each term's contribution.")] = False,
    **options: Any,
) -> None:
    """Print a model's prediction for each row of a table, as CSV."""
    from urllib.parse import quote

    from gdserve.cli import client, report

    path, accept = f"/v1/models/{quote(model, safe='')}/predict", "application/json" if as_json else "text/csv"
    with client.connected(url, key, as_json) as server:
        reply = server.send(path, file, options | {"explain": explain}, accept=accept)
    report.body(reply.content + b"\n" * as_json)
    if codes := reply.headers.get("notices"):
        report.tell(f"Notices: {codes}. --json has the details.")
