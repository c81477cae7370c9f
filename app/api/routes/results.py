"""Routes for what the placements earn, and for experiments."""

from functools import partial
from typing import Annotated, TypedDict

from fastapi import Path, Query, Response
from pydantic import Field

from app.api.access import Access
from app.api.dependencies import ServiceDep
from app.api.routes.placements import Name
from app.api.routing import RouteTable
from app.ingest.output import csv_text
from app.results import experiments, reports
from app.results.experiments import ExperimentResult
from app.schemas.experiments import ExperimentDefinition
from app.schemas.records import StrictModel
from app.store.results.experiments import remove
from app.store.results.totals import Grouping

routes = RouteTable("results")


class Experiments(TypedDict):
    experiments: list[ExperimentResult]


class Stop(StrictModel):
    adopt: str | None = Field(None, description="The arm whose settings the placements then take.")


@routes.add("GET", "/reports/{by}", Access.ADMIN, response_model=reports.Report)
async def report(
    by: Annotated[Grouping, Path()],
    query: Annotated[reports.ReportQuery, Query()],
    service: ServiceDep,
) -> reports.Report | Response:
    """Lists, clicks, purchases and credited revenue. Credited revenue is not extra revenue."""
    await service.recorder.settle()
    rows = await service.read(lambda reading: reports.report_rows(reading, by, query))
    if query.format == "csv":
        return Response(csv_text(reports.columns_of(by), rows), media_type="text/csv")
    return reports.as_document(by, rows)


@routes.add("GET", "/experiments", Access.ADMIN)
async def list_experiments(service: ServiceDep) -> Experiments:
    """Newest first."""
    return {"experiments": await service.experiments()}


@routes.add("GET", "/experiments/{name}", Access.ADMIN)
async def get_experiment(name: Name, service: ServiceDep) -> ExperimentResult:
    """Its verdict and figures, which hold however often you look."""
    return (await service.experiments(name))[0]


@routes.add("PUT", "/experiments/{name}", Access.ADMIN)
async def start_experiment(
    name: Name, definition: ExperimentDefinition, service: ServiceDep
) -> ExperimentResult:
    """Starts it. Its placements cannot be edited, or join another experiment, until it stops."""
    await service.change_experiment(partial(experiments.start, name=name, definition=definition))
    return await get_experiment(name, service)


@routes.add("POST", "/experiments/{name}/stop", Access.ADMIN)
async def stop_experiment(
    name: Name, service: ServiceDep, asked: Stop | None = None
) -> ExperimentResult:
    """Stops it, and adopts an arm if one is named."""
    adopt = asked.adopt if asked else None
    await service.change_experiment(partial(experiments.stop, name=name, adopt=adopt))
    return await get_experiment(name, service)


@routes.add("DELETE", "/experiments/{name}", Access.ADMIN, status_code=204)
async def delete_experiment(name: Name, service: ServiceDep) -> None:
    """Deletes a stopped one with its figures."""
    await service.write(lambda writing: remove(writing, name))
