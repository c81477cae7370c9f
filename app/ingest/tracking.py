"""Segment's HTTP tracking protocol. Its events are read as an import reads Segment's files.

A sender drops a whole batch that is refused, so a bad call is counted and the rest are stored.
"""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Final, NamedTuple, TypedDict

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from app import limits
from app.errors import ConflictError, LimitError
from app.ingest.parsing.event_file import EventFile
from app.ingest.parsing.event_rows import ParsedBatch
from app.ingest.parsing.options import EventOptions
from app.ingest.parsing.profiles import profiles_of, recognised
from app.ingest.sources.records import table_of
from app.ingest.sources.table import Table
from app.ingest.spool import Spool
from app.schemas.fields import checked_id, iso_time, now
from app.schemas.records import Interaction
from app.schemas.roles import Roles, is_usual
from app.schemas.usual_types import RoleName
from app.schemas.validation import validate_json
from app.store import users
from app.store.engine.database import Database, Transaction
from app.store.event_types import admit_types, read_roles
from app.store.imports import NO_EVENTS
from app.store.interactions import WriteStatus, add_interactions
from app.store.refunds import refunds_for
from deepcf.errors import DeepCFError

OUTCOMES: Final = ("stored", "duplicates", "merged", "skipped", "rejected")
ABOUT_PRODUCTS = ("track", "page", "screen")
MERGED_FROM = {"identify": "anonymousId", "alias": "previousId"}
MAX_ERRORS = 10


class Call(BaseModel):
    """One call, with the fields of Segment's specification."""

    model_config = ConfigDict(extra="allow")


class Batch(Call):
    batch: Annotated[
        list[dict[str, Any]], Field(max_length=limits.ROWS_PER_REQUEST, fail_fast=True)
    ]


class Calls(NamedTuple):
    body: bytes
    type: str | None  # of its one call, unless that says otherwise. None for a batch.


class Tracked(TypedDict):
    success: bool
    stored: int  # events, of which one call may have several
    duplicates: int
    merged: int
    skipped: int  # about no product, or with nobody to merge
    rejected: int
    errors: list[str]
    unknown_types: list[str]


_BATCH, _CALL = TypeAdapter(Batch), TypeAdapter(dict[str, Any])


def store_calls(database: Database, overrides: Mapping[str, RoleName], calls: Calls) -> Tracked:
    if calls.type is None:
        messages = validate_json(_BATCH, calls.body).batch
    else:
        messages = [{"type": calls.type} | validate_json(_CALL, calls.body)]
    with database.read() as transaction:
        roles = read_roles(transaction, overrides)
    received = {"receivedAt": iso_time(now())}
    events = [one | received for one in messages if one.get("type") in ABOUT_PRODUCTS]
    links = [one for one in messages if one.get("type") in tuple(MERGED_FROM)]
    counts, errors = Counter(skipped=len(messages) - len(events) - len(links)), list[str]()
    batches = _parsed(events, roles, errors)
    # A retry has another `sentAt`, which may be the only time that it gives.
    rows = [row._replace(time_given=False) for one in batches for row in one.interactions]
    errors += (rejected.reason for one in batches for rejected in one.rejected)
    counts["skipped"] += sum(one.skipped.total() for one in batches)
    unknown, void = set[str](), [line for one in batches for line in one.void]
    if rows or links or void:
        with database.write() as transaction:
            counts.update("merged" if _merge(transaction, one) else "skipped" for one in links)
            try:
                unknown = admit_types(transaction, overrides, {row.type for row in rows})
            except LimitError as error:
                errors += (str(error) for row in rows if not is_usual(row.type))
                rows = [row for row in rows if is_usual(row.type)]
            _add(transaction, rows, counts, errors)
            if void:
                _add(
                    transaction, refunds_for(transaction, roles, void, NO_EVENTS)[0], counts, errors
                )
    return Tracked(
        success=True,
        stored=counts["stored"],
        duplicates=counts["duplicates"],
        merged=counts["merged"],
        skipped=counts["skipped"],
        rejected=len(errors),
        errors=list(dict.fromkeys(errors))[:MAX_ERRORS],
        unknown_types=sorted(unknown),
    )


def _parsed(events: Sequence[dict[str, Any]], roles: Roles, errors: list[str]) -> list[ParsedBatch]:
    """Where an import would refuse the file, it halves the calls until one is at fault."""
    if not events:
        return []
    try:
        file = EventFile("", _table(events), EventOptions(), roles, Spool(io.BytesIO()))
        for _ in file.check():
            pass
        return [file.parser.read(cells, None) for cells, _ in file.batches()]
    except DeepCFError as error:
        if len(events) == 1:
            errors.append(str(error))
            return []
    half = len(events) // 2
    return _parsed(events[:half], roles, errors) + _parsed(events[half:], roles, errors)


def _table(events: Sequence[dict[str, Any]]) -> Table:
    """It has just the fields that the import's profile reads, whether or not the calls do."""
    header, nested = _mapped_fields()
    records = [(at, {name: one.get(name) for name in header}) for at, one in enumerate(events, 1)]
    return replace(table_of(lambda: iter([list(records)])), nested=nested)


@cache
def _mapped_fields() -> tuple[list[str], list[tuple[str, ...]]]:
    profile = recognised(profiles_of("events"), ["messageId", "type", "properties"])
    names = (name.strip() for listed in profile.columns.values() for name in listed.split(","))
    paths = [tuple(name.split(".")) for name in names]
    nested = {path[:end] for path in paths for end in range(2, len(path) + 1)}
    return list(dict.fromkeys(path[0] for path in paths)), sorted(nested)


def _add(
    transaction: Transaction, rows: list[Interaction], counts: Counter[str], errors: list[str]
) -> None:
    (statuses,) = add_interactions(transaction, [rows], all_or_nothing=False)
    counts["stored"] += statuses.count(WriteStatus.STORED)
    counts["duplicates"] += statuses.count(WriteStatus.DUPLICATE)
    errors += ["the messageId is used for other content"] * statuses.count(WriteStatus.CONFLICT)
    errors += ["the user was erased"] * statuses.count(WriteStatus.ERASED)


def _merge(transaction: Transaction, message: dict[str, Any]) -> bool:
    """An id that is known to be somebody is never merged again: two people may share a browser."""
    try:
        ids = [checked_id(message.get(name)) for name in ("userId", MERGED_FROM[message["type"]])]
        users.refuse_erased(transaction, ids)
        if ids[0] == ids[1] or users.has_other_ids(transaction, ids[1]):
            return False
        return users.merge(transaction, *ids)
    except ValueError, ConflictError:
        return False
