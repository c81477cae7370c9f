"""Events and items as a request sends them, and storing a large body of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, RootModel, TypeAdapter
from pydantic_core import from_json
from typing_extensions import TypedDict

from app import limits
from app.errors import ConflictError
from app.fields import Id, Time, Value, now
from app.records import Interaction, ItemChange, Strict
from app.store.database import Database
from app.store.interactions import Fate, add_interactions, fingerprint
from app.store.items import change_items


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


@dataclass(frozen=True)
class Receipt:
    stored: int
    duplicates: int

    @classmethod
    def of(cls, fates: list[Fate]) -> Self:
        if Fate.CONFLICT in fates:
            raise ConflictError(
                f"{fates.index(Fate.CONFLICT)}.event_id: already used for an interaction with "
                "other content, so nothing was stored."
            )
        stored = fates.count(Fate.STORED)
        return cls(stored, len(fates) - stored)


class Changed(TypedDict):
    changed: int


Changes = Annotated[list[ItemChange], Field(max_length=limits.ROWS_PER_REQUEST)]
_CHANGES = TypeAdapter(Changes)


def commit(database: Database, groups: Sequence[Sequence[Interaction]]) -> list[list[Fate]]:
    with database.write() as transaction:
        return add_interactions(transaction, groups, all_or_nothing=True)


def store_events(database: Database, body: bytes) -> Receipt | None:
    """None if the body is not valid."""
    try:
        events = Events.model_validate(from_json(body))
    except ValueError:
        return None
    return Receipt.of(*commit(database, [events.interactions()]))


def store_items(database: Database, body: bytes, *, replace: bool) -> Changed | None:
    """None if the body is not valid."""
    try:
        changes = _CHANGES.validate_python(from_json(body))
    except ValueError:
        return None
    with database.write() as transaction:
        return {"changed": change_items(transaction, changes, replace=replace)}
