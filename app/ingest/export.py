"""`deepcf export`: JSON Lines. A line is an interaction unless it has a `deepcf_record`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TextIO

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from app.errors import ConflictError, InvalidInputError, LimitError, NotFoundError
from app.ingest import result_records as results
from app.ingest.sources.table import Table
from app.schemas.fields import Date, Id, iso_time, now
from app.schemas.placements import Definition, PlacementName
from app.schemas.records import ItemChange, Scale, StrictModel, TypeName
from app.schemas.roles import StoredRole, type_key
from app.schemas.usual_types import RoleName
from app.store import erasures, history, items, placements, users
from app.store.engine.database import Database, Transaction
from app.store.event_types import list_types, read_roles, store_role
from app.store.id_map import find_users

KIND = results.KIND
RECORDS_PER_COMMIT = 500


class _Item(ItemChange):
    deepcf_record: Literal["item"]
    deleted: bool = False
    added: Date | Literal[False] | None = None  # false if only events have named it

    @property
    def joined(self) -> int | None:
        """An export from before 0.3.0 does not say, so there a described item joins now."""
        if self.added is None:
            return (
                now()
                if self.title or self.categories or self.attributes or not self.available
                else None
            )
        return None if self.added is False else self.added


class _Merge(StrictModel):
    deepcf_record: Literal["merge"]
    user_id: Id
    other_id: Id = Field(alias="from")

    def restore(self, transaction: Transaction) -> int:
        users.refuse_erased(transaction, [self.user_id, self.other_id])
        return users.merge(transaction, self.user_id, self.other_id)


class _Erasure(StrictModel):
    deepcf_record: Literal["erasure"]
    hash_key: Id
    digest: Id
    erased_until: int = Field(ge=0, lt=2**62)

    def restore(self, transaction: Transaction) -> int:
        return erasures.remember(
            transaction, [erasures.Erasure(self.hash_key, self.digest, self.erased_until)]
        )


class TypeRecord(StrictModel):
    deepcf_record: Literal["type"]
    name: TypeName
    role: RoleName | None = None
    scale: Scale | None = None

    def restore(self, transaction: Transaction) -> int:
        stored = StoredRole(self.name, self.role, self.scale)
        return bool(self.role or self.scale) and store_role(transaction, stored)


class _Placement(StrictModel):
    deepcf_record: Literal["placement"]
    name: PlacementName
    version: int = Field(ge=1, lt=2**30)
    saved: Date
    definition: Definition

    def restore(self, transaction: Transaction) -> int:
        version = (self.name, self.version, self.saved, self.definition.stored())
        return placements.restore(transaction, placements.PlacementVersion(*version))


type Record = (
    TypeRecord
    | _Item
    | _Merge
    | _Erasure
    | _Placement
    | results.TotalRecord
    | results.ExperimentRecord
    | results.ExposureRecord
    | results.ListRecord
)
_RECORD = TypeAdapter[Record](Annotated[Record, Field(discriminator=KIND)])


def write_export(transaction: Transaction, file: TextIO, user_id: str | None = None) -> int:
    """Of everything, or of one person by any of their ids. Returns the number of lines."""
    count = 0
    for record in _records(transaction) if user_id is None else _of_user(transaction, user_id):
        file.write(to_json(record).decode() + "\n")
        count += 1
    return count


def is_export(table: Table) -> bool:
    return KIND in table.header and not table.spreadsheet


def read_record(cells: Mapping[str, Any]) -> Record:
    try:
        return _RECORD.validate_python(
            {key: cell for key, cell in cells.items() if cell is not None}
        )
    except ValidationError as error:
        raise ValueError(f"the record is not valid: {error.errors()[0]['msg']}") from None


def restore(database: Database, records: Sequence[Record]) -> tuple[int, dict[int, str]]:
    """Returns how many changed something, and the reason for each that was refused, by place."""
    changed, refused = 0, {}
    for start in range(0, len(records), RECORDS_PER_COMMIT):
        part = records[start : start + RECORDS_PER_COMMIT]
        with database.write() as transaction:
            entries = [
                record for record in part if isinstance(record, _Item) and not record.deleted
            ]
            joined = {entry.item_id: entry.joined for entry in entries}
            changed += items.change_items(transaction, entries, replace=False, restored=joined)
            for place, record in enumerate(part, start):
                try:
                    if not isinstance(record, _Item):
                        changed += record.restore(transaction)
                    elif record.deleted:
                        changed += items.delete_item(transaction, record.item_id)
                except (ConflictError, InvalidInputError, LimitError, NotFoundError) as error:
                    refused[place] = str(error)
    return changed, refused


def _records(transaction: Transaction) -> Iterator[dict[str, Any]]:
    roles = read_roles(transaction, {})
    for one in list_types(transaction, {}):
        stored = roles.stored.get(type_key(one.name), StoredRole(one.name))
        if one.source != "usual" or one.role == "rated":
            yield {KIND: "type", **stored._replace(name=one.name)._asdict()}
    for item in items.all_items(transaction):
        added = item.added is not None and iso_time(item.added)
        yield {KIND: "item", "deleted": item.deleted, **item.described(), "added": added}
    for placement in placements.all_versions(transaction):
        yield {KIND: "placement", **placement._asdict(), "saved": iso_time(placement.saved)}
    yield from results.results_in_all(transaction)  # before the merges, which keep their arms
    yield from _of_people(transaction, None)
    for hash_key, digest, time in erasures.all_erasures(transaction):
        yield {KIND: "erasure", "hash_key": hash_key, "digest": digest, "erased_until": time}


def _of_user(transaction: Transaction, user_id: str) -> Iterator[dict[str, Any]]:
    ids = {user_id}
    if user := find_users(transaction, [user_id]).get(user_id):
        yield from _of_people(transaction, user.owner)
        ids.update(*users.all_merges(transaction, user.owner))
    yield from results.results_of(transaction, sorted(ids))


def _of_people(transaction: Transaction, owner: int | None) -> Iterator[dict[str, Any]]:
    for row in history.all_interactions(transaction, owner):
        fields = {**row.to_response(), "ordered": row.ordered or None}
        yield {name: value for name, value in fields.items() if value is not None}
    for user_id, other_id in users.all_merges(transaction, owner):
        yield {KIND: "merge", "user_id": user_id, "from": other_id}
