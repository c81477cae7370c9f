"""The `deepcf` command. Each command imports what it needs when it runs, so `--help` is quick."""

import logging
import signal
import sys

import typer

from app.cli import data, evaluation, lists, models, running
from training.cli import run_command


def main() -> None:
    app = typer.Typer(
        help="Send it what your users did, and ask what to show them.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in (data, models, evaluation, lists, running):
        app.add_typer(module.commands)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("deepcf").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    run_command(app)
