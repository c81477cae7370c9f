from fastapi import APIRouter
from typing_extensions import TypedDict

from app.api.parameters import NO_QUERY, Running

router = APIRouter(prefix="/health", tags=["health"], dependencies=NO_QUERY)


class Live(TypedDict):
    status: str


class Ready(Live):
    model_version: str | None


@router.get("/live")
async def live() -> Live:
    """The process answers."""
    return {"status": "live"}


@router.get("/ready")
async def ready(service: Running) -> Ready:
    """The database answers and the active model, if any, is loaded. Otherwise 503."""
    return {"status": "ready", "model_version": await service.check_ready()}
