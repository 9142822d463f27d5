"""The gdserve command. Heavy libraries are imported by the command that needs them, so that --help is quick."""

import typer

from service.cli import serving

app = typer.Typer(
    help="Trains linear models by gradient descent.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(serving.serve)
app.command()(serving.worker)
app.command("compile")(serving.compile_kernels)
app.command()(serving.openapi)
