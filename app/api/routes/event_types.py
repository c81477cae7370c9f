"""Routes that show the event types, and say what each means."""

from typing import TypedDict

from app.api.access import Access
from app.api.dependencies import PathId, ServiceDep
from app.api.routing import RouteTable
from app.schemas.records import RoleChange
from app.store.event_types import EventType, list_types, set_role

routes = RouteTable("types")


class Types(TypedDict):
    types: list[EventType]


@routes.add("GET", "/types", Access.ADMIN)
async def types(service: ServiceDep) -> Types:
    """Each type with its role and its number of events. One with no role has no effect."""
    return {
        "types": await service.read(lambda reading: list_types(reading, service.settings.roles))
    }


@routes.add("PUT", "/types/{name}", Access.ADMIN)
async def set_type(name: PathId, change: RoleChange, service: ServiceDep) -> EventType:
    """Stores a type's role, which holds for past events too. `DEEPCF_ROLES` overrides it."""
    return await service.write(
        lambda writing: set_role(writing, service.settings.roles, name, change.role, change.scale)
    )
