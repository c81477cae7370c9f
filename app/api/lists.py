"""Routes that give a list of items."""

from typing import Annotated, Self

from fastapi import APIRouter, Query, Response
from pydantic import ConfigDict, Field, model_validator
from pydantic_core import to_json
from typing_extensions import TypedDict

from app import limits
from app.api.parameters import NO_QUERY, PathId, Running
from app.fields import Id, ListedItems
from app.records import Strict
from app.serving.questions import Filters, ItemList, Page, Recommend, Rerank
from app.serving.standing import Standing

router = APIRouter(tags=["lists"])
PageQuery = Annotated[Page, Query()]


class Candidates(Strict):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"items": ["mug", "teapot", "tray"]}]}
    )

    items: ListedItems


class Someone(Filters):
    user_id: Id | None = None
    history: ListedItems = Field([], description="Oldest first.")

    @model_validator(mode="after")
    def _has_someone(self) -> Self:
        if self.user_id is None and "history" not in self.model_fields_set:
            raise ValueError("needs user_id, history or both")
        return self


class Visit(Someone, Page):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"history": ["mug", "tray"], "k": 5}]}
    )


class Doubt(Someone):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user_id": "42", "item_id": "mug"}]})

    item_id: Id


class Batch(Filters):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user_ids": ["17", "42"], "k": 5}]})

    user_ids: list[Id] = Field(max_length=limits.USERS_PER_BATCH)


class Lists(TypedDict):
    results: list[ItemList]


@router.get("/users/{user_id}/recommendations")
async def for_a_user(user_id: PathId, page: PageQuery, service: Running) -> ItemList:
    """The best items for a user. One who is unknown gets the trending items."""
    return await service.answer(Recommend(page, user_id, cursor=page.cursor))


@router.post("/users/{user_id}/rerank", dependencies=NO_QUERY)
async def rerank(user_id: PathId, body: Candidates, service: Running) -> ItemList:
    """Your own candidates in the best order for a user, seen or not."""
    return await service.answer(Rerank(user_id, body.items))


@router.post("/recommendations", dependencies=NO_QUERY)
async def for_a_visit(visit: Visit, service: Running) -> ItemList:
    """The best items for a basket or an anonymous visit, a user, or both. Stores nothing."""
    return await service.answer(Recommend(visit, visit.user_id, visit.history, visit.cursor))


@router.post("/recommendations/batch", dependencies=NO_QUERY, response_model=Lists)
async def for_many_users(batch: Batch, service: Running) -> Response:
    """One list for each user, in order."""
    # Written out a part at a time: all at once, a million entries would hold up other requests.
    parts = [to_json(part)[1:-1] async for part in service.answer_many(batch.user_ids, batch)]
    return Response(b'{"results":[%b]}' % b",".join(parts), media_type="application/json")


@router.post("/recommendations/why-not", dependencies=NO_QUERY)
async def why_not(doubt: Doubt, service: Running) -> Standing:
    """What keeps an item out of a list, or where in the first 1,000 it ranks."""
    return await service.standing(Recommend(doubt, doubt.user_id, doubt.history), doubt.item_id)


@router.get("/items/{item_id}/similar")
async def similar(item_id: PathId, page: PageQuery, service: Running) -> ItemList:
    """What people who had this item go for."""
    others = page.model_copy(update={"exclude": [*page.exclude, item_id]})
    return await service.answer(Recommend(others, history=[item_id], cursor=page.cursor))


@router.get("/trending")
async def trending(page: PageQuery, service: Running) -> ItemList:
    """What is popular lately, up to the latest event."""
    return await service.answer(Recommend(page, cursor=page.cursor))
