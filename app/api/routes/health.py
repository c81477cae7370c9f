"""Routes for load balancers and monitoring."""

from typing import TypedDict

from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from app.api.access import Access
from app.api.dependencies import ServiceDep
from app.api.routing import RouteTable

routes = RouteTable("health")


class Liveness(TypedDict):
    status: str


class Readiness(Liveness):
    model_version: str | None


@routes.add("GET", "/health/live", Access.PUBLIC)
async def live() -> Liveness:
    """The process answers."""
    return {"status": "live"}


@routes.add("GET", "/health/ready", Access.PUBLIC)
async def ready(service: ServiceDep) -> Readiness:
    """The database answers and the active model, if any, is loaded. Otherwise 503."""
    return {"status": "ready", "model_version": await service.check_ready()}


@routes.add("GET", "/metrics", Access.ADMIN, response_class=PlainTextResponse)
async def metrics(service: ServiceDep) -> Response:
    """For Prometheus, summed over this server's workers."""
    return Response(await service.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
