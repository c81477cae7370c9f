"""Routes that choose the active model and ask for trainings, which a worker carries out."""

import asyncio
from typing import TypedDict

from pydantic import Field, StrictBool

from app.api.access import Access
from app.api.dependencies import PathId, ServiceDep
from app.api.routing import RouteTable
from app.registry import versions
from app.schemas.records import StrictModel
from app.store import jobs
from deepcf.config import ModelName

routes = RouteTable("models")


class JobRequest(StrictModel):
    model: ModelName | None = Field(None, description="By default, the worker's `DEEPCF_MODEL`.")
    force: StrictBool = Field(False, description="Activates it even if it fails the gate.")


class Models(TypedDict):
    models: list[versions.ModelVersionResponse]


class Jobs(TypedDict):
    jobs: list[jobs.JobResponse]


@routes.add("GET", "/models", Access.ADMIN)
async def list_models(service: ServiceDep) -> Models:
    """Every version that is kept, newest first, with its scores."""
    return {"models": await service.read(versions.describe_versions)}


@routes.add("POST", "/models/{version}/activate", Access.ADMIN)
async def activate(version: PathId, service: ServiceDep) -> versions.Activated:
    """Every replica follows within seconds. A checkpoint that does not load gets a 409."""
    return await asyncio.to_thread(versions.activate, service.database, service.settings, version)


@routes.add("POST", "/models/rollback", Access.ADMIN)
async def roll_back(service: ServiceDep) -> versions.Activated:
    """Activates the version that was active before this one."""
    return await asyncio.to_thread(versions.activate, service.database, service.settings, None)


@routes.add("POST", "/jobs", Access.ADMIN, status_code=202)
async def request_training(
    service: ServiceDep, training: JobRequest | None = None
) -> jobs.JobResponse:
    """Queues a training for `deepcf worker`. If an equal one is queued already, gives that."""
    asked = training or JobRequest()
    spec = jobs.JobSpec(asked.model or service.settings.model, asked.force, asked.model is not None)
    return await service.write(lambda writing: jobs.enqueue(writing, spec).to_response())


@routes.add("GET", "/jobs", Access.ADMIN)
async def list_jobs(service: ServiceDep) -> Jobs:
    """The newest hundred, newest first."""
    return {"jobs": await service.read(jobs.list_jobs)}


@routes.add("GET", "/jobs/{job_id}", Access.ADMIN)
async def get_job(job_id: PathId, service: ServiceDep) -> jobs.JobResponse:
    """A job's progress or, once it has ended, its result."""
    return await service.read(lambda reading: jobs.get_job(reading, job_id).to_response())


@routes.add("POST", "/jobs/{job_id}/cancel", Access.ADMIN)
async def cancel_job(job_id: PathId, service: ServiceDep) -> jobs.JobResponse:
    """Stops a queued or running job. One that has ended otherwise gets a 409."""
    return await service.write(lambda writing: jobs.cancel(writing, job_id).to_response())
