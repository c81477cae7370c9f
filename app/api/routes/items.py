"""Routes that keep the catalogue."""

from typing import Annotated

from fastapi import Body

from app.api.access import Access
from app.api.dependencies import PathId, ServiceDep, unparsed
from app.api.routing import RouteTable
from app.schemas.interactions import ItemChanges, ItemsChanged
from app.schemas.records import ItemResponse
from app.store import items

routes = RouteTable("items")
EXAMPLE = {
    "item_id": "mug",
    "title": "Blue mug",
    "categories": ["kitchen"],
    "attributes": {"price": 9.5},
}
Changes = Annotated[bytes, unparsed(ItemChanges), Body(examples=[[EXAMPLE]])]


@routes.add("PUT", "/items", Access.ADMIN)
async def replace(changes: Changes, service: ServiceDep) -> ItemsChanged:
    """Replaces each item, but keeps `available` unless it is given. Creates what is missing."""
    return await service.change_items(changes, replace=True)


@routes.add("PATCH", "/items", Access.ADMIN)
async def change(changes: Changes, service: ServiceDep) -> ItemsChanged:
    """Changes only the given fields and attributes. Creates what is missing."""
    return await service.change_items(changes, replace=False)


@routes.add("GET", "/items/{item_id}", Access.ADMIN)
async def get(item_id: PathId, service: ServiceDep) -> ItemResponse:
    return (await service.read(lambda reading: items.get_item(reading, item_id))).described()


@routes.add("DELETE", "/items/{item_id}", Access.ADMIN, status_code=204)
async def delete(item_id: PathId, service: ServiceDep) -> None:
    """The item is never recommended again, unless `PUT /items` brings it back."""
    await service.write(lambda writing: items.delete_item(writing, item_id))
