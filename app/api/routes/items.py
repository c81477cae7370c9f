"""Routes that keep the catalogue."""

from typing import Annotated

from fastapi import APIRouter, Body

from app.api.dependencies import NO_QUERY, PathId, ServiceDep
from app.schemas.interactions import ItemChanges, ItemsChanged
from app.schemas.records import ItemChange
from app.store import items

router = APIRouter(tags=["items"], dependencies=NO_QUERY)
EXAMPLE = {
    "item_id": "mug",
    "title": "Blue mug",
    "categories": ["kitchen"],
    "attributes": {"price": 9.5},
}
Sent = Annotated[ItemChanges, Body(examples=[[EXAMPLE]])]


@router.put("/items")
async def replace(changes: Sent, service: ServiceDep) -> ItemsChanged:
    """Replaces each item, but keeps `available` unless it is given. Creates what is missing."""
    return {
        "changed": await service.write(
            lambda writing: items.change_items(writing, changes, replace=True)
        )
    }


@router.patch("/items")
async def change(changes: Sent, service: ServiceDep) -> ItemsChanged:
    """Changes only the given fields and attributes. Creates what is missing."""
    return {
        "changed": await service.write(
            lambda writing: items.change_items(writing, changes, replace=False)
        )
    }


@router.get("/items/{item_id}")
async def get(item_id: PathId, service: ServiceDep) -> ItemChange:
    return (await service.read(lambda reading: items.get_item(reading, item_id))).described()


@router.delete("/items/{item_id}", status_code=204)
async def delete(item_id: PathId, service: ServiceDep) -> None:
    """The item is never recommended again, unless `PUT /items` brings it back."""
    await service.write(lambda writing: items.delete_item(writing, item_id))
