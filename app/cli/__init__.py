"""The `deepcf` command. Its modules import the service lazily, so `--help` is quick."""

import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from app.cli import data, evaluate, imports, models, placements, recommend, results, serve
from app.logs import configure_logs
from deepcf import runtime
from training.cli import run_command


def _print_version(asked: bool) -> None:
    if asked:
        print(f"deepcf {version('deepcf')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    app = typer.Typer(
        help="Send it what your users did, and ask what to show them.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    for module in (imports, data, models, evaluate, recommend, results, serve):
        app.add_typer(module.commands)
    app.add_typer(placements.commands, name="placements")
    configure_logs(None)
    runtime.tune_for_rows()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    run_command(app)
