"""The commands of an operator."""

import gc
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from gdserve.cli.flags import Flags, with_flags
from gdserve.settings import Settings


def _flags(*left_out: str) -> Flags:
    fields = {name: field for name, field in Settings.model_fields.items() if name not in left_out}
    defaults = {
        name: "" if field.default in (None, [], "") else f" Default: {field.default}." for name, field in fields.items()
    }
    return {name: ("VALUE", f"{field.description}{defaults[name]}") for name, field in fields.items()}


@contextmanager
def _refusals() -> Iterator[None]:
    from gdserve.errors import CannotStart

    try:
        yield
    except ValidationError as error:
        reason = "; ".join(f"{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
    except (CannotStart, OSError) as error:
        reason = str(error)
    else:
        return
    typer.echo(f"gdserve: {reason}", err=True)
    raise typer.Exit(1)


def _run(role: str, flags: dict[str, Any]) -> None:
    with _refusals():
        settings = Settings(**{name: values[-1] for name, values in flags.items() if values})
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # training has its own threads, and would set this for each job
        if not os.access(Path(__file__).parent, os.W_OK) and not os.access(Path.home(), os.W_OK):
            os.environ.setdefault("NUMBA_CACHE_DIR", str(settings.data_dir.resolve() / "kernels"))
        gc.disable()  # until the server has started: imports make many objects and no garbage
        from gdserve import server

        getattr(server, role)(settings)


@with_flags(_flags())
def serve(**flags: Any) -> None:
    """Serve the API and run its jobs. Each flag is also a variable: --data-dir is GDSERVE_DATA_DIR."""
    _run("serve", flags)


@with_flags(_flags("port", "root_path", "request_timeout", "api_keys", "max_upload_bytes", "max_queued_jobs"))
def worker(**flags: Any) -> None:
    """Run the jobs of the API processes that share this database and storage."""
    _run("work", flags)


def backup(
    destination: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    data_dir: Annotated[Path, typer.Option(envvar="GDSERVE_DATA_DIR", help="The folder to copy.")] = Path(
        "gdserve-data"
    ),
) -> None:
    """Copy a data folder, also while it is served. To restore, serve the copy."""
    from gdserve.store.backup import back_up

    with _refusals():
        back_up(data_dir, destination)


def compile_kernels() -> None:
    """Compile the numerical kernels now, so that the first job need not wait for that."""
    from gdcore import warmup

    warmup.for_default_fits()
    warmup.for_all_fits()


def openapi() -> None:
    """Print the OpenAPI document."""
    from gdserve.api.app import create_app

    typer.echo(json.dumps(create_app().openapi(), indent=1, ensure_ascii=False))
