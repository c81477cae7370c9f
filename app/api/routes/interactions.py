"""Routes that store, show and withdraw interactions."""

from typing import Annotated, NotRequired, TypedDict

from fastapi import Body, Path, Query
from pydantic import Field

from app import limits
from app.api.access import Access
from app.api.dependencies import CallerDep, PathId, ServiceDep, unparsed
from app.api.routing import RouteTable
from app.ingest.writer import parse_events
from app.schemas.interactions import EventBatch, WriteResult
from app.schemas.records import InteractionResponse, StrictModel
from app.store import users
from app.store.history import HistoryCursor, page_of

routes = RouteTable("interactions")
EXAMPLE = {"user_id": "42", "item_id": "mug", "type": "purchase", "event_id": "order-7-line-1"}


class HistoryQuery(StrictModel):
    limit: int = Field(100, ge=1, le=limits.K)
    cursor: str | None = Field(None, pattern=r"^-?([0-9]{1,18}|4611686018427387904)_[0-9]{1,18}$")


class StoredInteraction(InteractionResponse):
    id: int


class InteractionPage(TypedDict):
    interactions: list[StoredInteraction]
    next_cursor: NotRequired[str]


@routes.add("POST", "/interactions", Access.VISITOR, status_code=201)
async def record(
    events: Annotated[bytes, unparsed(EventBatch), Body(examples=[EXAMPLE])],
    caller: CallerDep,
    service: ServiceDep,
) -> WriteResult:
    """Stores all of the events or none, and answers once they are durable."""
    if caller.visitor is None:
        return await service.record(events)
    caller.spend_on_events(caller.visitor, len(rows := parse_events(events)))
    return await service.record_for(caller.visitor, rows)


@routes.add("GET", "/users/{user_id}/interactions", Access.ADMIN)
async def history(
    user_id: PathId, paging: Annotated[HistoryQuery, Query()], service: ServiceDep
) -> InteractionPage:
    """A user's interactions, oldest first, with those of the ids merged into them."""
    after = HistoryCursor(*map(int, paging.cursor.split("_"))) if paging.cursor else None
    found = await service.read(lambda reading: page_of(reading, user_id, paging.limit + 1, after))
    places = list(found)[: paging.limit]
    page: InteractionPage = {
        "interactions": [{"id": place.seq, **found[place].to_response()} for place in places]
    }
    if len(found) > paging.limit:
        page["next_cursor"] = f"{places[-1].time}_{places[-1].seq}"
    return page


@routes.add(
    "DELETE", "/users/{user_id}/interactions/{interaction_id}", Access.ADMIN, status_code=204
)
async def withdraw(
    user_id: PathId, interaction_id: Annotated[int, Path(ge=1, lt=2**63)], service: ServiceDep
) -> None:
    """Deletes one interaction, by the `id` that the user's history gives it."""
    await service.write(lambda writing: users.withdraw(writing, user_id, interaction_id))
