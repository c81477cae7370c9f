"""Commands that train models and choose the active one."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import jobs
from app.cli.context import open_app
from app.cli.jobs import Force
from app.cli.output import Json, log, result, table
from deepcf import runtime
from training import cli
from training.engine.progress import progress_bar
lazy from app.jobs.train import TrainRequest, train_and_register
lazy from app.registry import versions
lazy from app.registry.register import Registration, register
lazy from deepcf.checkpoint import Checkpoint

commands = typer.Typer()
models = typer.Typer(help="List model versions, and choose the active one.", no_args_is_help=True)
REFUSED = 3


@commands.command()
def train(
    context: typer.Context,
    model: cli.ModelOption = None,
    device: cli.DeviceOption = None,
    seed: cli.Seed = 0,
    max_minutes: cli.MaxMinutes = None,
    force: Force = False,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Do not start from the active model.")
    ] = False,
    json: Json = False,
    config: cli.Config = None,
    factors: cli.Factors = None,
    gmf_size: cli.GmfSize = None,
    mlp_size: cli.MlpSize = None,
    layers: cli.Layers = None,
    dropout: cli.Dropout = None,
    negatives: cli.TrainNegatives = None,
    batch_size: cli.BatchSize = None,
    learning_rate: cli.LearningRate = None,
    weight_decay: cli.WeightDecay = None,
    epochs: cli.Epochs = None,
    pretrain: cli.Pretrain = None,
) -> None:
    """Train on the stored events, and activate the model unless it fails the gate."""
    deadline, options = cli.deadline_in(max_minutes), cli.options_from(context.params)
    runtime.tune_for_training()
    with open_app() as (settings, database), progress_bar() as report:
        request = TrainRequest(
            model or settings.model,
            device or settings.device,
            options,
            seed,
            deadline,
            force,
            from_scratch,
        )
        outcome = train_and_register(database, settings, request, report)
    if outcome.resumed:
        log("Went on from an interrupted training.")
    _finish(outcome, as_json=json)


commands.add_typer(models, name="models")
commands.add_typer(jobs.commands, name="jobs")


@models.command("list")
def list_(json: Json = False) -> None:
    """Every version that is kept, newest first, with its validation score."""
    with open_app() as (_, database), database.read() as transaction:
        listed = versions.describe_versions(transaction)
    rows = []
    for one in listed:
        own, lead = one.scores.primary_metrics(one.model), one.scores.ndcg_delta(one.model)
        status = "active" if one.active else "refused" if one.refusal else ""
        over = f"{lead.value:+.4f}" if lead else ""
        rows.append([one.version, one.model, own.ndcg if own else "", over, status])
    text = table(["Version", "Model", "NDCG@10", "Over trending", ""], rows)
    result(
        {"models": listed},
        text if rows else "There is no model yet; run `deepcf train`.",
        as_json=json,
    )


@models.command()
def activate(version: str, json: Json = False) -> None:
    """Serve this version. Running servers follow within a second."""
    _activate(version, as_json=json)


@models.command()
def rollback(json: Json = False) -> None:
    """Serve the version that was active before this one."""
    _activate(None, as_json=json)


@models.command()
def add(folder: Path, force: Force = False, json: Json = False) -> None:
    """Take in a checkpoint from `python -m training`, and activate it as `train` would."""
    with open_app() as (settings, database):
        _finish(register(database, settings, Checkpoint.load(folder), force=force), as_json=json)


def _activate(version: str | None, *, as_json: bool) -> None:
    with open_app() as (settings, database):
        done = versions.activate(database, settings, version)
    result(done, f"Activated {done.version}.", as_json=as_json)


def _finish(outcome: Registration, *, as_json: bool) -> None:
    result(outcome, outcome.message if outcome.activated else None, as_json=as_json)
    if not outcome.activated:
        log(outcome.message)
        raise typer.Exit(REFUSED)
