"""What the client commands print. Users' text is never taken for markup, nor sent to a terminal as a command."""

import re
import sys
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


def _plain(text: object) -> str:
    """Escaped as JSON does it."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text))


def tell(message: str) -> None:
    typer.echo(_plain(message), err=True)


def body(content: bytes) -> None:
    """A file or a pipe gets the very bytes."""
    typer.echo("\n".join(map(_plain, content.decode().split("\n"))) if sys.stdout.isatty() else content, nl=False)


def progress(job: dict[str, Any]) -> dict[str, Any]:
    """The fields of a job's progress bar. It has no end where the job finds its own."""
    so_far, options = job["progress"], job["hyperparameters"]
    done = so_far["epochs_run"]
    if so_far["fits"] and not done:
        return {"completed": so_far["fits_done"], "total": so_far["fits"], "note": f"{so_far['fits_done']} fits"}
    planned = options["epochs"] if options["method"] != "auto" and options["epochs"] != "auto" else None
    note = job["status"] if so_far["loss"] is None else f"epochs {done:,}, loss {so_far['loss']:.6g}"
    return {"completed": done, "total": done if job["status"] == "succeeded" else planned, "note": note}


def trained(job: dict[str, Any]) -> None:
    for notice in job["notices"]:
        tell(f"Notice: {notice['message']}")
    if not (model := job["model"]):
        tell(f"The model of {job['id']} has been deleted.")
        return
    facts = {"model": model["id"], "name": model["name"], "family": model["family"], "target": model["target"]}
    facts |= {"classes": ", ".join(map(str, model["classes"] or ())), "stop_reason": job["stop_reason"]}
    width = max(map(len, facts))
    typer.echo("".join(f"{name:{width}}  {_plain(value)}\n" for name, value in facts.items() if value))
    Console(width=2**20).print(_quality(model), "", _weights(model))  # wide, so that no digit is ever cut to fit


def _quality(model: dict[str, Any]) -> Table:
    columns = {"training rows": model["metrics"]}
    if held_out := model["held_out"]:
        heading = f"held out ({held_out['method']}, {held_out['rows']:,} rows)"
        columns = {heading: held_out["metrics"], "baseline": held_out["baseline"]} | columns
    headers = [Column(name, justify="right") for name in columns]
    table = Table("", *headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in next(iter(columns.values())):
        table.add_row(name, *("" if one.get(name) is None else f"{one[name]:.6g}" for one in columns.values()))
    return table


def _weights(model: dict[str, Any]) -> Table:
    by_class = isinstance(model["bias"], list)
    headers = [Column(Text(_plain(name)), justify="right") for name in (model["classes"] if by_class else ["weight"])]
    table = Table("", *headers, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, weight in (*model["weights"].items(), ("(bias)", model["bias"])):
        table.add_row(Text(_plain(name)), *(f"{one:.6g}" for one in (weight if by_class else [weight])))
    return table
