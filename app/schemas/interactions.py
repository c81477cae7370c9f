"""Events and items as a request sends them, and the responses."""

from typing import Annotated, NotRequired, TypedDict

from pydantic import BeforeValidator, Field, RootModel

from app import limits
from app.schemas.fields import Id, Time, Value, now
from app.schemas.records import Interaction, ItemChange, StrictModel, fingerprint

# Only the first bad row is reported, or a body could hold a million errors.
ROWS = Field(max_length=limits.ROWS_PER_REQUEST, fail_fast=True)


class Event(StrictModel):
    user_id: Id
    item_id: Id
    type: Id | None = Field(None, description="A name such as `purchase` or `view`. See `/types`.")
    timestamp: Time | None = Field(None, description="ISO 8601, or Unix time. By default, now.")
    value: Value | None = Field(None, description="A rating or a quantity; negative for a return.")
    event_id: Id | None = Field(None, description="Makes a retry safe.")
    order_id: Id | None = Field(None, description="The same for the lines of one order.")
    price: Value | None = Field(None, description="Of one unit.")
    list_id: Id | None = Field(None, description="Of the placement's list that showed the item.")


def _as_many(body: object) -> object:
    return [body] if isinstance(body, dict) else body


EventList = Annotated[list[Event], ROWS]


class EventBatch(RootModel[Annotated[EventList, BeforeValidator(_as_many, Event | EventList)]]):
    """One event, or an array of them."""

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
            details, mark = (event.order_id, event.price, event.list_id), fingerprint(*content, 0)
            rows.append(Interaction(user_id, *content, False, *details, 0, given, mark))
        return rows


class WriteResult(TypedDict):
    stored: int
    duplicates: int
    unknown_types: NotRequired[list[str]]  # stored, but with no effect until they have a role


class ItemsChanged(TypedDict):
    changed: int


ItemChanges = Annotated[list[ItemChange], ROWS]
