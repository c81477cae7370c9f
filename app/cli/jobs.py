"""Commands that ask the worker for a training, and follow it."""

from typing import Annotated

import typer

from app.cli.context import open_app
from app.cli.output import Json, result, table
from training import cli
lazy from app.store import jobs

commands = typer.Typer(
    help="Queue, follow and cancel the worker's trainings.", no_args_is_help=True
)
Force = Annotated[bool, typer.Option("--force", help="Activate it even if it fails the gate.")]
JobId = Annotated[str, typer.Argument(metavar="ID")]


@commands.command()
def add(model: cli.ModelOption = None, force: Force = False, json: Json = False) -> None:
    """Queue a training for `deepcf worker`."""
    with open_app() as (settings, database), database.write() as transaction:
        spec = jobs.JobSpec(model or settings.model, force, named=model is not None)
        job = jobs.enqueue(transaction, spec).to_response()
    result(job, f"Queued the job {job.id}.", as_json=json)


@commands.command("list")
def list_(json: Json = False) -> None:
    """The newest jobs, with their progress or their result."""
    with open_app() as (_, database), database.read() as transaction:
        listed = jobs.list_jobs(transaction)
    rows = [[job.id, job.created[:19], job.model, job.status, _detail(job)] for job in listed]
    text = table(["Job", "Created (UTC)", "Model", "Status", ""], rows)
    result({"jobs": listed}, text if rows else "There is no job yet.", as_json=json)


@commands.command()
def cancel(job_id: JobId, json: Json = False) -> None:
    """Stop a queued or running job."""
    with open_app() as (_, database), database.write() as transaction:
        job = jobs.cancel(transaction, job_id).to_response()
    result(job, f"Cancelled the job {job.id}.", as_json=json)


def _detail(job: jobs.JobResponse) -> str:
    return f"{job.progress.stage} {job.progress.share:.0%}" if job.progress else job.message or ""
