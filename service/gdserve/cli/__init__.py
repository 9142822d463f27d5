"""The gdserve command. A command's module is imported only once it is called, so that --help is quick."""

from importlib import import_module
from typing import Any

import typer

_COMMANDS = {
    "serve": ("serving", "serve", "Serve the API and the web page, and run jobs."),
    "train": ("calling", "train", "Train on a table and print the weights."),
    "predict": ("calling", "predict", "Print a model's predictions for a table."),
    "evaluate": ("calling", "evaluate", "Print a model's metrics on a table."),
    "drift": ("calling", "drift", "Print how far a table is from a model's training rows."),
    "export": ("calling", "export", "Print a model as SQL, ONNX or JSON; its summary; or a plot."),
    "upload": ("calling", "upload", "Store tables, or join datasets, as one dataset."),
    "list": ("records", "list_records", "List datasets, jobs, models or names."),
    "show": ("records", "show", "Print a dataset, job, model or name."),
    "name": ("records", "name", "Point a name at a model."),
    "rollback": ("records", "rollback", "Point a name at the model that had it before."),
    "delete": ("records", "delete", "Delete datasets, jobs, models or names."),
    "worker": ("serving", "worker", "Run the jobs of other API processes."),
    "backup": ("serving", "backup", "Copy a data folder, also while it is served."),
    "compile": ("serving", "compile_kernels", "Compile the numerical kernels ahead of the first job."),
    "openapi": ("serving", "openapi", "Print the OpenAPI document."),
}
_PLAIN: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False, "rich_markup_mode": None}
_ANY_ARGUMENTS = {"allow_extra_args": True, "ignore_unknown_options": True, "allow_interspersed_args": False}

app = typer.Typer(help="Trains linear models by gradient descent.", no_args_is_help=True, **_PLAIN)


def _run(context: typer.Context) -> None:
    module, function, _ = _COMMANDS[str(context.info_name)]
    command = typer.Typer(**_PLAIN)
    command.command()(getattr(import_module(f"gdserve.cli.{module}"), function))
    command(context.args, prog_name=context.command_path)


for name, (*_, summary) in _COMMANDS.items():
    app.command(name, help=summary, add_help_option=False, context_settings=_ANY_ARGUMENTS)(_run)
