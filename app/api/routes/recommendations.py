"""Routes that give a list of items."""

from typing import Annotated

from fastapi import Query, Response
from pydantic_core import to_json

from app.api.access import Access
from app.api.dependencies import PathId, ServiceDep
from app.api.routing import RouteTable
from app.schemas.recommendations import (
    Audience,
    AudienceQuery,
    BatchRequest,
    BatchResponse,
    ItemList,
    Kind,
    Page,
    ProductPage,
    RecommendQuery,
    RecommendRequest,
    RerankRequest,
    TrendingPage,
    WhyNotRequest,
)
from app.serving.lists.why_not import WhyNot

routes = RouteTable("lists")
PageQuery = Annotated[Page, Query()]
ProductQuery = Annotated[ProductPage, Query()]


@routes.add("GET", "/users/{user_id}/recommendations", Access.CLIENT)
async def recommend_for_user(user_id: PathId, page: PageQuery, service: ServiceDep) -> ItemList:
    """The best items for a user. One who is unknown gets the trending items."""
    return await service.recommend(RecommendQuery(page, user_id, cursor=page.cursor))


@routes.add("POST", "/users/{user_id}/rerank", Access.CLIENT)
async def rerank(user_id: PathId, body: RerankRequest, service: ServiceDep) -> ItemList:
    """Your own candidates in the best order for a user, seen or not."""
    return await service.recommend(body.query(user_id))


@routes.add("POST", "/recommendations", Access.CLIENT)
async def recommend(body: RecommendRequest, service: ServiceDep) -> ItemList:
    """The best items for a user, an anonymous visit or a basket. Stores nothing."""
    return await service.recommend(body.query()._replace(cursor=body.cursor))


@routes.add("POST", "/recommendations/batch", Access.CLIENT, response_model=BatchResponse)
async def recommend_batch(batch: BatchRequest, service: ServiceDep) -> Response:
    """One list for each user, in order."""
    # Written out a part at a time: all at once, a million entries would hold up other requests.
    parts = [to_json(part)[1:-1] async for part in service.recommend_batch(batch.user_ids, batch)]
    return Response(b'{"results":[%b]}' % b",".join(parts), media_type="application/json")


@routes.add("POST", "/recommendations/why-not", Access.ADMIN)
async def why_not(body: WhyNotRequest, service: ServiceDep) -> WhyNot:
    """What keeps an item out of a list, or where in the first 1,000 it ranks."""
    return await service.why_not(body.query(), body.item_id)


@routes.add("GET", "/items/{item_id}/similar", Access.CLIENT)
async def similar(item_id: PathId, page: ProductQuery, service: ServiceDep) -> ItemList:
    """Alternatives to this item."""
    return await service.recommend(_about(item_id, "similar", page))


@routes.add("GET", "/items/{item_id}/together", Access.CLIENT)
async def together(item_id: PathId, page: ProductQuery, service: ServiceDep) -> ItemList:
    """What is bought in the same order as this item."""
    return await service.recommend(_about(item_id, "together", page))


@routes.add("GET", "/items/{item_id}/audience", Access.ADMIN)
async def audience(
    item_id: PathId, query: Annotated[AudienceQuery, Query()], service: ServiceDep
) -> Audience:
    """The users who are likeliest to want this item, for a campaign."""
    return await service.audience(item_id, query)


@routes.add("GET", "/trending", Access.CLIENT)
async def trending(page: Annotated[TrendingPage, Query()], service: ServiceDep) -> ItemList:
    """What is popular lately, at the time scale that suits the traffic or within a `window`."""
    query = RecommendQuery(page, cursor=page.cursor, window=page.window, kind="trending")
    return await service.recommend(query)


@routes.add("GET", "/newest", Access.CLIENT)
async def newest(page: PageQuery, service: ServiceDep) -> ItemList:
    """What was most lately published, or else first seen."""
    return await service.recommend(RecommendQuery(page, cursor=page.cursor, kind="newest"))


def _about(item_id: str, kind: Kind, page: ProductPage) -> RecommendQuery:
    return RecommendQuery(page, page.user_id, cursor=page.cursor, kind=kind, subject=[item_id])
