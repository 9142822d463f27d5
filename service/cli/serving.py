"""The commands of an operator."""

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from service.settings import Settings


def _with_a_flag_for_each_setting(*left_out: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def flag(name: str) -> inspect.Parameter:
        field = Settings.model_fields[name]
        default = f" Default: {field.default}." if field.default not in (None, []) else ""
        option = typer.Option(help=f"{field.description}{default}", metavar="VALUE", show_default=False)
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option]
        )

    def decorate(command: Any) -> Any:
        flags = [flag(name) for name in Settings.model_fields if name not in left_out]
        command.__signature__, command.__annotations__ = (
            inspect.Signature(flags),
            {one.name: one.annotation for one in flags},
        )
        return command

    return decorate


@contextmanager
def _refusals() -> Iterator[None]:
    from service.errors import CannotStart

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
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
        from service import server

        getattr(server, role)(settings)


@_with_a_flag_for_each_setting()
def serve(**flags: Any) -> None:
    """Serve the API and run its jobs. Each flag is also a variable: --data-dir is GDSERVE_DATA_DIR."""
    _run("serve", flags)


@_with_a_flag_for_each_setting("host", "port", "api_keys", "max_upload_bytes", "max_queued_jobs")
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
    from service.store.backup import back_up

    with _refusals():
        back_up(data_dir, destination)


def compile_kernels() -> None:
    """Compile the numerical kernels now, so that the first job need not wait for that."""
    from gdcore import warmup

    warmup.for_default_fits()
    warmup.for_all_fits()


def openapi() -> None:
    """Print the OpenAPI document."""
    from service.api.app import create_app

    typer.echo(json.dumps(create_app(Settings.model_construct()).openapi(), indent=1, ensure_ascii=False))
