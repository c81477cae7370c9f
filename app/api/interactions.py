"""Routes that store, show and withdraw interactions."""

from functools import cached_property
from typing import Annotated, NotRequired

from fastapi import APIRouter, Body, Path, Query
from pydantic import BeforeValidator, Field, RootModel
from typing_extensions import TypedDict

from app import limits
from app.api.parameters import NO_QUERY, PathId, Running
from app.fields import Id, Time, Value, now
from app.records import Interaction, ShownInteraction, Strict
from app.serving.service import Receipt
from app.store import people
from app.store.interactions import fingerprint
from app.store.listing import Place, page_of

router = APIRouter(tags=["interactions"])
EXAMPLE = {"user_id": "42", "item_id": "mug", "type": "purchase", "event_id": "order-7-line-1"}


class Event(Strict):
    user_id: Id
    item_id: Id
    type: Id | None = Field(None, description="Any name, such as `purchase` or `view`.")
    timestamp: Time | None = Field(None, description="ISO 8601, or Unix time. By default, now.")
    value: Value | None = Field(None, description="A rating or a quantity; negative for a return.")
    event_id: Id | None = Field(None, description="Makes a retry safe.")


def _as_many(body: object) -> object:
    return [body] if isinstance(body, dict) else body


Many = Annotated[list[Event], Field(max_length=limits.ROWS_PER_REQUEST)]


class Events(RootModel[Annotated[Many, BeforeValidator(_as_many, Event | Many)]]):
    """One event, or an array of them."""

    @cached_property
    def interactions(self) -> list[Interaction]:
        """Events with no time share one, as a basket does. Equal ones lie a microsecond apart."""
        moment, repeats, rows = now(), dict[object, int](), []
        for event in self.root:
            user_id, item_id, kind = event.user_id, event.item_id, event.type
            time, value, event_id = event.timestamp, event.value, event.event_id
            if not (given := time is not None):
                same = (user_id, item_id, kind, value, event_id)
                time = repeats[same] = repeats.get(same, moment - 1) + 1
            content = (item_id, kind, time, value, event_id)
            rows.append(Interaction(user_id, *content, False, 0, given, fingerprint(*content, 0)))
        return rows


class Paging(Strict):
    limit: int = Field(100, ge=1, le=limits.K)
    cursor: str | None = Field(None, pattern=r"^-?([0-9]{1,18}|4611686018427387904)_[0-9]{1,18}$")


class Stored(ShownInteraction):
    id: int


class History(TypedDict):
    interactions: list[Stored]
    next_cursor: NotRequired[str]


@router.post("/interactions", status_code=201, dependencies=NO_QUERY)
async def record(events: Annotated[Events, Body(examples=[EXAMPLE])], service: Running) -> Receipt:
    """Stores all of the events or none, and answers once they are durable."""
    return await service.record(events.interactions)


@router.get("/users/{user_id}/interactions")
async def history(user_id: PathId, paging: Annotated[Paging, Query()], service: Running) -> History:
    """A user's interactions, oldest first, with those of the ids merged into them."""
    after = Place(*map(int, paging.cursor.split("_"))) if paging.cursor else None
    found = await service.read(lambda reading: page_of(reading, user_id, paging.limit + 1, after))
    places = list(found)[: paging.limit]
    page: History = {
        "interactions": [{"id": place.seq, **found[place].shown()} for place in places]
    }
    if len(found) > paging.limit:
        page["next_cursor"] = f"{places[-1].time}_{places[-1].seq}"
    return page


@router.delete(
    "/users/{user_id}/interactions/{interaction_id}", status_code=204, dependencies=NO_QUERY
)
async def withdraw(
    user_id: PathId, interaction_id: Annotated[int, Path(ge=1, lt=2**63)], service: Running
) -> None:
    """Deletes one interaction, by the `id` that the user's history gives it."""
    await service.write(lambda writing: people.withdraw(writing, user_id, interaction_id))
