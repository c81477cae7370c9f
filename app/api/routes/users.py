"""Routes that merge and erase users."""

from typing import TypedDict

from pydantic import ConfigDict, Field

from app.api.access import Access
from app.api.dependencies import PathId, ServiceDep
from app.api.routing import RouteTable
from app.schemas.fields import Id
from app.schemas.records import StrictModel
from app.store import users

routes = RouteTable("users")


class MergeRequest(StrictModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"from": "visitor-9f3c"}]})

    other_id: Id = Field(alias="from")


class MergeResponse(TypedDict):
    merged: bool


@routes.add("POST", "/users/{user_id}/merge", Access.ADMIN)
async def merge(user_id: PathId, body: MergeRequest, service: ServiceDep) -> MergeResponse:
    """Makes another id's events, past and future, this user's. A repeat gives `merged: false`."""
    return {"merged": await service.merge(user_id, body.other_id)}


@routes.add("DELETE", "/users/{user_id}", Access.ADMIN)
async def erase(user_id: PathId, service: ServiceDep) -> users.Erased:
    """Erases a user, with every id merged into them, and says what was removed."""
    return await service.erase(user_id)
