"""Events and items as a request sends them, and storing a large body of them."""

from collections.abc import Mapping, Sequence

from pydantic import TypeAdapter
from pydantic_core import from_json

from app.errors import ConflictError
from app.schemas.interactions import Changed, Changes, Events, Receipt
from app.schemas.records import Interaction
from app.schemas.usual_types import RoleName
from app.store.engine.database import Database
from app.store.event_types import admit_types
from app.store.interactions import Fate, add_interactions
from app.store.items import change_items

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
