"""Routes that give a list of items."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic_core import to_json

from app.api.dependencies import NO_QUERY, PathId, Running
from app.schemas.recommendations import (
    Batch,
    Candidates,
    Doubt,
    ItemList,
    Lists,
    Page,
    Recommend,
    Rerank,
    Visit,
)
from app.serving.lists.why_not import Standing

router = APIRouter(tags=["lists"])
PageQuery = Annotated[Page, Query()]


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
