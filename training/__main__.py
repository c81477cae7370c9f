"""`python -m training`: from a snapshot file to a checkpoint, with no database.

Under `torchrun` it trains across GPUs and hosts.
"""

import logging
import shutil
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from deepcf import runtime
from deepcf.config import DEFAULT_MODEL
from deepcf.errors import DeepCFError
from training import cli
from training.data.snapshot import Snapshot
from training.engine.progress import progress_bar, silent
from training.evaluation.results import Evaluation
lazy from training.engine import distributed
lazy from training.engine.context import RunContext, choose_device
lazy from training.engine.resume import ResumeKey, resumable
lazy from training.pipeline import train

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    snapshot: Annotated[Path, typer.Argument(help="From `deepcf snapshot`.")],
    output: Annotated[Path, typer.Argument(help="The checkpoint folder to create.")],
    model: cli.ModelOption = None,
    device: cli.DeviceOption = None,
    seed: cli.Seed = 0,
    max_minutes: cli.MaxMinutes = None,
    config: cli.Config = None,
) -> None:
    """Train from a snapshot file. An interrupted run goes on from its last epoch."""
    runtime.tune_for_training()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("deepcf").setLevel(logging.INFO)
    if output.exists():
        raise DeepCFError(f"{output} exists already; name a new folder.")
    deadline, chosen = cli.deadline_in(max_minutes), choose_device(device or "auto")
    events, work = Snapshot.load(snapshot), output.with_name(f"{output.name}.unfinished")
    options = cli.options_from({"config": config})
    key = ResumeKey(model=model or DEFAULT_MODEL, options=options, seed=seed, events=events.digest)
    with distributed.init(chosen):
        leads = distributed.rank() == 0
        if leads:
            resumable(work, key)
        with progress_bar() if leads else nullcontext(silent) as report:
            checkpoint = train(
                events, key.model, options, RunContext(seed, chosen, deadline, work, report)
            )
    if leads:
        checkpoint.save(output)
        shutil.rmtree(work)
        typer.echo(Evaluation.model_validate(checkpoint.scores).verdict(key.model), err=True)


if __name__ == "__main__":
    cli.run_command(app)
