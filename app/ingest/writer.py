"""Stores the events and items that requests send."""

from collections.abc import Mapping, Sequence

from pydantic import TypeAdapter

from app.errors import ConflictError
from app.schemas.interactions import EventBatch, ItemChanges, ItemsChanged, WriteResult
from app.schemas.records import Interaction
from app.schemas.usual_types import RoleName
from app.schemas.validation import validate_json
from app.store.engine.database import Database
from app.store.event_types import admit_types
from app.store.interactions import WriteStatus, add_interactions
from app.store.items import change_items

_EVENTS, _CHANGES = TypeAdapter(EventBatch), TypeAdapter(ItemChanges)


def commit(
    database: Database, overrides: Mapping[str, RoleName], groups: Sequence[Sequence[Interaction]]
) -> list[WriteResult | ConflictError]:
    """Each group is stored whole or not at all."""
    types = [{row.type for row in group} for group in groups]
    with database.write() as transaction:
        unknown = admit_types(transaction, overrides, set().union(*types))
        statuses = add_interactions(transaction, groups, all_or_nothing=True)
    return [_result(own, unknown & names) for own, names in zip(statuses, types, strict=True)]


def _result(statuses: list[WriteStatus], unknown: set[str]) -> WriteResult | ConflictError:
    if WriteStatus.CONFLICT in statuses:
        return ConflictError(
            f"{statuses.index(WriteStatus.CONFLICT)}.event_id: already used for an interaction "
            "with other content, so nothing was stored."
        )
    stored = statuses.count(WriteStatus.STORED)
    result = WriteResult(stored=stored, duplicates=len(statuses) - stored)
    if unknown:
        result["unknown_types"] = sorted(unknown)
    return result


def parse_events(body: bytes) -> list[Interaction]:
    return validate_json(_EVENTS, body).interactions()


def store_events(database: Database, overrides: Mapping[str, RoleName], body: bytes) -> WriteResult:
    (result,) = commit(database, overrides, [parse_events(body)])
    if isinstance(result, ConflictError):
        raise result
    return result


def store_items(database: Database, body: bytes, *, replace: bool) -> ItemsChanged:
    changes = validate_json(_CHANGES, body)
    with database.write() as transaction:
        return {"changed": change_items(transaction, changes, replace=replace)}
