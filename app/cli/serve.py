"""Commands that keep running."""

import os
import secrets
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from app.cli.context import load_settings, open_app
from app.cli.output import log
from deepcf import runtime
from training.engine.progress import progress_bar
from training.hyperparams.options import Options
lazy from app.api import server
lazy from app.demo.shop import seed_demo
lazy from app.demo.traffic import simulate_traffic
lazy from app.jobs.train import TrainRequest, train_and_register
lazy from app.jobs.worker import run_worker
lazy from deepcf.config import DEFAULT_MODEL

commands = typer.Typer()
Host = Annotated[str, typer.Option(help="Beyond 127.0.0.1 it needs DEEPCF_API_KEY.")]
Port = Annotated[int, typer.Option(min=0, max=65535)]


@commands.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes; one for each core at most.")] = 1,
) -> None:
    """Serve the HTTP API. It picks up each newly activated model by itself."""
    server.serve(load_settings(), host, port, workers)


@commands.command()
def worker() -> None:
    """Train once there is enough data, again as more arrives, and on request."""
    run_worker(load_settings())


@commands.command()
def demo(
    port: Port = 8000,
    folder: Annotated[Path, typer.Option(help="Where the demo keeps its own data.")] = Path(
        "deepcf-demo"
    ),
) -> None:
    """Generate a synthetic shop, train on it and serve it, apart from your own data."""
    runtime.tune_for_training()
    server.check_port("127.0.0.1", port)
    # All are set, so that nothing in the environment or in `.env` can lead to the user's data.
    os.environ["DEEPCF_HOME"] = str(folder)
    os.environ["DEEPCF_DATABASE_URL"] = f"sqlite:///{folder / 'demo.sqlite'}"
    os.environ["DEEPCF_CHECKPOINT_URL"] = str(folder / "checkpoints")
    os.environ["DEEPCF_TOKEN_SECRET"] = secrets.token_hex(32)
    with open_app() as (settings, database):
        if seed_demo(database):
            with progress_bar() as report:
                request = TrainRequest(DEFAULT_MODEL, "cpu", Options(), force=True)
                log(train_and_register(database, settings, request, report).message)
        simulate_traffic(database, settings)
    key = ' -H "Authorization: Bearer $DEEPCF_API_KEY"' if settings.api_key else ""
    address = f"http://127.0.0.1:{port}"
    log(f"The shop and its traffic are made up. Open {address},")
    log(f"or the storefront at {address}/shop/, or try:")
    log(f"  curl{key} '{address}/users/1/recommendations?k=3'")
    with subprocess.Popen([sys.executable, "-P", "-m", "app.cli", "worker"]) as own_worker:
        try:
            server.serve(load_settings(), "127.0.0.1", port, workers=1, demo=True)
        finally:
            own_worker.terminate()
