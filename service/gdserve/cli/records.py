"""The commands that list, show, name and delete what a server holds."""

from enum import StrEnum
from typing import Annotated

import typer

from gdserve.cli.arguments import DEFAULT_URL, AsJson, Key, Model, Url, path_of

Record = Annotated[str, typer.Argument(metavar="RECORD", help="The id of a dataset, job or model, or a name.")]
Name = Annotated[str, typer.Argument(metavar="NAME")]
PAGE = 1000


class Kind(StrEnum):
    datasets = "datasets"
    jobs = "jobs"
    models = "models"
    names = "names"


def _path(record: str) -> str:
    kinds = {"ds": "datasets", "job": "jobs", "mdl": "models"}
    prefix, _, rest = record.partition("_")
    return path_of(kinds.get(prefix, "names") if len(rest) == 24 else "names", record)


def list_records(
    kind: Annotated[Kind, typer.Argument(help="What to list.")],
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 50,
    url: Url = DEFAULT_URL,
    key: Key = None,
    as_json: AsJson = False,
) -> None:
    """List datasets, jobs or models, newest first, or names."""
    from gdserve.cli import client, report

    page = {"items": (items := list[dict[str, str]]()), "has_more": True}
    with client.connected(url, key, as_json) as server:
        while page["has_more"] and len(items) < limit:
            after = {"after": items[-1]["name" if kind == "names" else "id"]} if items else {}
            found = server.call("GET", f"/v1/{kind}", params={"limit": min(PAGE, limit - len(items)), **after}).json()
            items += found["items"]
            page["has_more"] = found["has_more"]
    (report.document if as_json else report.LISTS[kind])(page)
    if page["has_more"]:
        report.tell("There are more. Raise --limit.")


def show(record: Record, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Print a dataset, a job, a model, or a name with its history, as JSON."""
    from gdserve.cli import client, report

    with client.connected(url, key, as_json=True) as server:
        report.document(server.call("GET", _path(record)).json())


def delete(
    records: Annotated[list[str], typer.Argument(metavar="RECORD...")], url: Url = DEFAULT_URL, key: Key = None
) -> None:
    """Delete datasets, jobs and models by their ids, or names. A name's models stay."""
    from gdserve.cli import client

    with client.connected(url, key, as_json=False) as server:
        for record in records:
            server.call("DELETE", _path(record))


def name(model: Model, name: Name, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Point a name at a model, and print that model's id."""
    from gdserve.cli import client

    with client.connected(url, key, as_json=False) as server:
        typer.echo(server.call("PUT", path_of("models", model, "name"), json={"name": name}).json()["id"])


def rollback(name: Name, url: Url = DEFAULT_URL, key: Key = None) -> None:
    """Point a name at the model that had it before, and print that model's id."""
    from gdserve.cli import client

    with client.connected(url, key, as_json=False) as server:
        typer.echo(server.call("POST", path_of("names", name, "rollback")).json()["model_id"])
