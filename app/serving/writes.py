"""Events and items as a request sends them, and storing a large body of them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, NotRequired

from pydantic import BeforeValidator, Field, RootModel, TypeAdapter
from pydantic_core import from_json
from typing_extensions import TypedDict

from app import limits
from app.errors import ConflictError
from app.fields import Id, Time, Value, now
from app.records import Interaction, ItemChange, Strict
from app.store.database import Database
from app.store.event_types import admit_types
from app.store.interactions import Fate, add_interactions, fingerprint
from app.store.items import change_items
from app.usual_types import RoleName


class Event(Strict):
    user_id: Id
    item_id: Id
    type: Id | None = Field(None, description="A name such as `purchase` or `view`. See `/types`.")
    timestamp: Time | None = Field(None, description="ISO 8601, or Unix time. By default, now.")
    value: Value | None = Field(None, description="A rating or a quantity; negative for a return.")
    event_id: Id | None = Field(None, description="Makes a retry safe.")


def _as_many(body: object) -> object:
    return [body] if isinstance(body, dict) else body


# Only the first bad row is reported, or a body could hold a million errors.
ROWS = Field(max_length=limits.ROWS_PER_REQUEST, fail_fast=True)
Many = Annotated[list[Event], ROWS]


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


class Receipt(TypedDict):
    stored: int
    duplicates: int
    unknown_types: NotRequired[list[str]]  # stored, but with no effect until they have a role


class Changed(TypedDict):
    changed: int


Changes = Annotated[list[ItemChange], ROWS]
_CHANGES = TypeAdapter(Changes)


def commit(
    database: Database, overrides: Mapping[str, RoleName], groups: Sequence[Sequence[Interaction]]
) -> list[Receipt | ConflictError]:
    """Each group is stored whole or not at all."""
    types = [{row.type for row in group} for group in groups]
    with database.write() as transaction:
        unknown = admit_types(transaction, overrides, set().union(*types))
        fates = add_interactions(transaction, groups, all_or_nothing=True)
    return [_receipt(own, unknown & names) for own, names in zip(fates, types, strict=True)]


def _receipt(fates: list[Fate], unknown: set[str]) -> Receipt | ConflictError:
    if Fate.CONFLICT in fates:
        return ConflictError(
            f"{fates.index(Fate.CONFLICT)}.event_id: already used for an interaction with "
            "other content, so nothing was stored."
        )
    stored = fates.count(Fate.STORED)
    receipt = Receipt(stored=stored, duplicates=len(fates) - stored)
    if unknown:
        receipt["unknown_types"] = sorted(unknown)
    return receipt


def store_events(
    database: Database, overrides: Mapping[str, RoleName], body: bytes
) -> Receipt | None:
    """None if the body is not valid."""
    try:
        events = Events.model_validate(from_json(body))
    except ValueError:
        return None
    (receipt,) = commit(database, overrides, [events.interactions()])
    if isinstance(receipt, ConflictError):
        raise receipt
    return receipt


def store_items(database: Database, _: object, body: bytes, *, replace: bool) -> Changed | None:
    """None if the body is not valid."""
    try:
        changes = _CHANGES.validate_python(from_json(body))
    except ValueError:
        return None
    with database.write() as transaction:
        return {"changed": change_items(transaction, changes, replace=replace)}
