"""The commands that send tables to a server, and take results from it."""

import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from gdserve.cli import flags
from gdserve.cli.arguments import DEFAULT_URL, AsJson, Key, Model, Table, Url, path_of


class Form(StrEnum):
    sql = "sql"
    onnx = "onnx"
    json = "json"
    summary = "summary"
    quality_png = "quality.png"
    quality_svg = "quality.svg"
    terms_png = "terms.png"
    terms_svg = "terms.svg"


@flags.with_flags(flags.JOB | flags.DATASET | flags.READING)
def train(table: Table, url: Url = DEFAULT_URL, key: Key = None, as_json: AsJson = False, **options: Any) -> None:
    """Train on a table and print the weights. Ctrl-C cancels the job.

    The server's /docs describes each option and its default.
    """
    from gdserve.cli import client, report

    path = "/v1/jobs" if client.is_dataset(table) else "/v1/train"
    with client.connected(url, key, as_json) as server:
        reply = server.follow(server.send(path, table, options, prefer="respond-async"))
        job = reply.json()
        if as_json:
            report.body(reply.content + b"\n")
        if job["status"] != "succeeded":
            reason = job["error"]["message"] if job["error"] else "The job was cancelled."
            raise client.Failure(f"{reason} ({job['id']})")
        if not as_json:
            report.trained(job)


@flags.with_flags(flags.DATASET | flags.READING)
def upload(
    tables: Annotated[
        list[str], typer.Argument(metavar="TABLE...", help="Files, - for standard input, or datasets' ids.")
    ],
    url: Url = DEFAULT_URL,
    key: Key = None,
    **options: Any,
) -> None:
    """Store tables as one dataset, and print its id. Several are joined, in their order."""
    from gdserve.cli import client, report

    with client.connected(url, key, as_json=False) as server:
        ids = []
        for table in tables:
            stored = {"id": table} if client.is_dataset(table) else server.send("/v1/datasets", table, options).json()
            report.notices(stored)
            ids.append(stored["id"])
        if len(ids) > 1 or ids == tables:
            join = {"dataset_ids": ids, "filename": (options["filename"] or [None])[-1]}
            ids = [server.call("POST", "/v1/datasets", json=join).json()["id"]]
    typer.echo(ids[0])


@flags.with_flags(flags.SCORING | flags.PREDICTION | flags.READING)
def predict(
    model: Model,
    table: Table,
    url: Url = DEFAULT_URL,
    key: Key = None,
    as_json: AsJson = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add each term's contribution.")] = False,
    **options: Any,
) -> None:
    """Print a model's prediction for each row of a table, as CSV."""
    from gdserve.cli import client, report

    accept = "application/json" if as_json else "text/csv"
    with client.connected(url, key, as_json) as server:
        reply = server.send(
            path_of("models", model, "predict"), table, options | {"explain": ["true"] * explain}, accept=accept
        )
    report.body(reply.content + b"\n" * as_json)
    if codes := reply.headers.get("notices"):
        report.tell(f"Notices: {codes}. --json has the details.")


@flags.with_flags(flags.SCORING | flags.READING)
def evaluate(
    model: Model,
    table: Table,
    url: Url = DEFAULT_URL,
    key: Key = None,
    as_json: AsJson = False,
    curves: Annotated[bool, typer.Option("--curves", help="Add figures by threshold, and the calibration.")] = False,
    **options: Any,
) -> None:
    """Print a model's metrics on a table that has the target."""
    from gdserve.cli import client, report

    with client.connected(url, key, as_json) as server:
        found = server.send(path_of("models", model, "evaluate"), table, options | {"curves": ["true"] * curves}).json()
    (report.document if as_json else report.evaluated)(found)


@flags.with_flags(flags.READING)
def drift(
    model: Model, table: Table, url: Url = DEFAULT_URL, key: Key = None, as_json: AsJson = False, **options: Any
) -> None:
    """Print how far each column of a table is from a model's training rows, the worst first."""
    from gdserve.cli import client, report

    with client.connected(url, key, as_json) as server:
        found = server.send(path_of("models", model, "drift"), table, options).json()
    (report.document if as_json else report.drifted)(found)


def export(
    model: Model,
    form: Annotated[Form, typer.Argument(help="What to print.")],
    probability_of: Annotated[str | None, typer.Option(metavar="CLASS", help="For sql: give its probability.")] = None,
    url: Url = DEFAULT_URL,
    key: Key = None,
) -> None:
    """Print a model as SQL, ONNX or JSON, or its summary, or a plot."""
    from gdserve.cli import client, report

    is_binary = form.endswith(("onnx", "png"))
    if is_binary and sys.stdout.isatty():
        raise typer.BadParameter(f"It is binary. Add: > model.{form}", param_hint="FORM")
    if probability_of is not None and form != "sql":
        raise typer.BadParameter("It is for sql.", param_hint="--probability-of")
    below = {"json": "", "summary": "summary"}.get(form, f"plots/{form}" if "." in form else f"export/{form}")
    query = {} if probability_of is None else {"probability_of": probability_of}
    with client.connected(url, key, as_json=False) as server:
        report.body(
            server.call("GET", path_of("models", model, below), params=query, headers={"accept": "text/plain"}).content
        )
