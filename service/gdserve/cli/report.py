"""What the client commands print. Users' text is never taken for markup, nor sent to a terminal as a command."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

CURVE_LINES = 40  # at most; the JSON has all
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


def document(content: Any) -> None:
    body(json.dumps(content, ensure_ascii=False).encode() + b"\n")


def notices(reply: dict[str, Any]) -> None:
    for notice in reply.get("notices", ()):
        tell(f"Notice: {notice['message']}")


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else _plain(value)


def _table(headers: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Numbers to the right, and so wide that no digit is ever cut to fit."""
    lines = list(rows)
    are_numbers = (any(isinstance(line[at], int | float) for line in lines) for at in range(len(headers)))
    columns = (
        Column(Text(_plain(one)), justify="right" if own else "left")
        for one, own in zip(headers, are_numbers, strict=True)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for line in lines:
        table.add_row(*(Text(_cell(value)) for value in line))
    Console(width=2**20).print(table)


def _objects(items: list[dict[str, Any]]) -> None:
    _table(list(items[0]), (list(item.values()) for item in items))


def trained(job: dict[str, Any]) -> None:
    notices(job)
    if not (model := job["model"]):
        tell(f"The model of {job['id']} has been deleted.")
        return
    facts = {"model": model["id"], "name": model["name"], "family": model["family"], "target": model["target"]}
    facts |= {"classes": ", ".join(map(str, model["classes"] or ())), "stop_reason": job["stop_reason"]}
    facts |= {"threshold": model["hyperparameters"]["threshold"]}
    if compared := job["comparison"]:
        figures = f"{compared['metric']} {_cell(compared['model'])}, against {_cell(compared['holder'])}"
        facts["promoted"] = f"{'yes' if job['promoted'] else 'no'}: {figures} of {compared['holder_id']}"
    width = max(map(len, facts))
    typer.echo("".join(f"{name:{width}}  {_plain(value)}\n" for name, value in facts.items() if value))
    _quality(model)
    typer.echo()
    by_class = isinstance(model["bias"], list)
    weights = (*model["weights"].items(), ("(bias)", model["bias"]))
    _table(
        ["", *(model["classes"] if by_class else ["weight"])],
        ([name, *(one if by_class else [one])] for name, one in weights),
    )


def _quality(model: dict[str, Any]) -> None:
    scale = re.match(r"\s*(log1p|log)\s*\(.*~", model["hyperparameters"]["formula"] or "")
    columns = {f"training rows{f', on the scale of {scale[1]}' if scale else ''}": model["metrics"]}
    if held_out := model["held_out"]:
        heading = f"held out ({held_out['method']}, {held_out['rows']:,} rows)"
        columns = {heading: held_out["metrics"], "baseline": held_out["baseline"]} | columns
    _table(
        ["", *columns], ([name, *(one.get(name) for one in columns.values())] for name in next(iter(columns.values())))
    )


def evaluated(evaluation: dict[str, Any]) -> None:
    notices(evaluation)
    metrics, classes = evaluation["metrics"], evaluation["classes"]
    confusion = metrics.pop("confusion_matrix", None)
    _table(["", f"{evaluation['rows']:,} rows"], metrics.items())
    if confusion:
        typer.echo()
        _table(
            ["actual \\ predicted", *classes],
            ([str(name), *line] for name, line in zip(classes, confusion, strict=True)),
        )
    for curve in filter(None, (evaluation["curves"] or {}).values()):
        typer.echo()
        _objects(curve[:: -(-len(curve) // CURVE_LINES)])


def drifted(drift: dict[str, Any]) -> None:
    notices(drift)
    _objects(drift["columns"])


def _lister(**columns: Callable[[Any], object]) -> Callable[[dict[str, Any]], None]:
    return lambda page: _table(list(columns), ([cell(item) for cell in columns.values()] for item in page["items"]))


def _held_out(model: dict[str, Any]) -> str:
    metrics = model["held_out"]["metrics"] if model["held_out"] else {}
    return next((f"{name} {metrics[name]:.3f}" for name in ("auc", "r2") if metrics.get(name) is not None), "")


_ANY: dict[str, Callable[[Any], object]] = {
    "id": itemgetter("id"),
    "created": lambda item: item["created_at"][:19] + "Z",
    "filename": itemgetter("filename"),
}
LISTS = {
    "datasets": _lister(**_ANY, rows=itemgetter("rows"), columns=lambda dataset: len(dataset["columns"])),
    "jobs": _lister(**_ANY, status=itemgetter("status"), model=lambda job: job["model"] and job["model"]["id"]),
    "models": _lister(
        **_ANY, target=itemgetter("target"), held_out=_held_out, names=lambda model: " ".join(model["names"])
    ),
    "names": _lister(
        name=itemgetter("name"), model=itemgetter("model_id"), since=lambda name: name["history"][0]["since"][:19] + "Z"
    ),
}
