"""Routes that fill placements, and those that define them."""

from typing import Annotated, Any, TypedDict

from fastapi import Path, Query
from pydantic import Field

from app.api.access import Access
from app.api.dependencies import CallerDep, ServiceDep
from app.api.routing import RouteTable
from app.schemas.placements import (
    CheckedPlacement,
    Definition,
    PageLists,
    PageQuery,
    PageRequest,
    Placement,
    PlacementList,
    PlacementName,
    PlacementQuery,
    PreviewRequest,
    StoredPlacement,
    presets,
)
from app.schemas.records import StrictModel
from app.serving.service import Service
from app.store import placements

routes = RouteTable("placements")
Name = Annotated[PlacementName, Path()]


class Placements(TypedDict):
    placements: list[CheckedPlacement]


class Versions(TypedDict):
    versions: list[StoredPlacement]


class Presets(TypedDict):
    presets: dict[str, dict[str, Any]]


class Rollback(StrictModel):
    version: int | None = Field(None, ge=1, description="By default, the one before.")


@routes.add("GET", "/placements/{name}/items", Access.VISITOR)
async def placement_items(
    name: Name, asked: Annotated[PlacementQuery, Query()], caller: CallerDep, service: ServiceDep
) -> PlacementList:
    """A placement's list. Filters given here apply besides its own, and `k` replaces its length."""
    return await service.placement(caller.page([name], asked, asked.cursor))


@routes.add("POST", "/pages", Access.VISITOR)
async def fill_page(page: PageRequest, caller: CallerDep, service: ServiceDep) -> PageLists:
    """The lists of several placements, with no item twice. An earlier one chooses first."""
    return await service.page(caller.page(page.placements, page))


@routes.add("GET", "/placements", Access.ADMIN)
async def list_placements(service: ServiceDep) -> Placements:
    """Every placement, by name."""
    stored = await service.read(placements.in_force)
    return {"placements": [await _checked(one, service) for one in stored]}


@routes.add("GET", "/placements/{name}", Access.ADMIN)
async def get_placement(name: Name, service: ServiceDep) -> CheckedPlacement:
    """Its definition. `warnings` names the rules that match no item, and pins that cannot show."""
    stored = await service.read(lambda reading: placements.versions_of(reading, name))
    return await _checked(stored[0], service)


@routes.add("PUT", "/placements/{name}", Access.ADMIN)
async def put_placement(
    name: Name, definition: Definition, service: ServiceDep
) -> CheckedPlacement:
    """Saves a new version, which holds from the next call on every server."""
    stored = await service.write(lambda writing: placements.save(writing, name, definition))
    return await _checked(stored, service)


@routes.add("DELETE", "/placements/{name}", Access.ADMIN, status_code=204)
async def delete_placement(name: Name, service: ServiceDep) -> None:
    """Deletes it with all of its versions."""
    await service.write(lambda writing: placements.remove(writing, name))


@routes.add("GET", "/placements/{name}/versions", Access.ADMIN)
async def placement_versions(name: Name, service: ServiceDep) -> Versions:
    """The newest hundred, newest first."""
    stored = await service.read(lambda reading: placements.versions_of(reading, name))
    return {"versions": [one.to_response() for one in stored]}


@routes.add("POST", "/placements/{name}/rollback", Access.ADMIN)
async def roll_back_placement(
    name: Name, service: ServiceDep, asked: Rollback | None = None
) -> CheckedPlacement:
    """Saves an earlier version again, as a new one."""
    version = asked.version if asked else None
    stored = await service.write(lambda writing: placements.roll_back(writing, name, version))
    return await _checked(stored, service)


@routes.add("POST", "/placements/{name}/preview", Access.ADMIN)
async def preview_placement(
    name: Name, asked: PreviewRequest, service: ServiceDep
) -> PlacementList:
    """The list that a definition would give, with its warnings. Nothing is saved."""
    placement = Placement.of(name, asked.definition)
    item_list = await service.placement(PageQuery([placement], asked, asked.user_id))
    warnings = [*item_list.get("warnings", ()), *await service.warnings(placement)]
    return {**item_list, "warnings": list(dict.fromkeys(warnings))}


@routes.add("GET", "/presets", Access.ADMIN)
async def list_presets() -> Presets:
    """Definitions for the usual pages, to save as they are or to start from."""
    return {"presets": {name: one.stored() for name, one in presets().items()}}


async def _checked(stored: placements.PlacementVersion, service: Service) -> CheckedPlacement:
    return {**stored.to_response(), "warnings": await service.warnings(stored.parsed())}
