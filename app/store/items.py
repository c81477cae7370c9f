"""The catalogue."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json
from sqlalchemy import ColumnElement, Text, bindparam, delete, func, select, update

from app import limits
from app.errors import ConflictError, LimitError, NotFoundError
from app.schemas.fields import now
from app.schemas.records import Item, ItemChange, Scalar
from app.schemas.rules import CATEGORY
from app.store.engine.bulk import JsonAgg, in_array, upserts
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.id_map import ensure_items
from app.store.results.prices import note_prices
from app.store.schema import attribute_names, items
from deepcf.arrays import Ints

# Is told of each changed item, as it was and as it is.
type Record = Callable[[Transaction, Sequence[tuple[Item, Item]]], None]
type Fields = dict[str, Any]  # an item's attributes, and its categories as `category`
ITEMS_PER_BATCH = 20_000
DESCRIPTION_READ = 2_000  # characters, which leaves room for markup
PLAIN_FIELDS = ItemChange.model_fields.keys() - {"item_id", "attributes"}
SAVE = Prepared(
    update(items)
    .where(items.c.key == bindparam("at"))
    .values({name: bindparam(name) for name in (*Item._fields[2:], "revision")})
)
FIELDS = Prepared(
    select(*map(JsonAgg, (items.c.key, items.c.attributes, items.c.categories))).where(
        in_array(items.c.key)
    )
)
CATALOGUED = Prepared(
    select(JsonAgg(items.c.id)).where(in_array(items.c.id), items.c.added.is_not(None))
)
COUNT_ATTRIBUTES = upserts(
    attribute_names,
    lambda insert: insert.on_conflict_do_update(
        index_elements=[attribute_names.c.name],
        set_={"items": attribute_names.c["items"] + insert.excluded["items"]},
    ),
)


class ItemPage(NamedTuple):
    """Some items, as columns."""

    keys: list[int]
    ids: list[str]
    titles: list[str | None]
    categories: list[list[str] | None]
    attributes: list[dict[str, Scalar | list[Scalar]] | None]
    published: list[int | None]
    expires: list[int | None]
    added: list[int | None]
    listed: list[bool]
    descriptions: list[str | None]  # only as much as is read of each
    group_ids: list[str | None]
    recommendable: list[bool | None]


def change_items(
    transaction: Transaction,
    changes: Sequence[ItemChange],
    *,
    replace: bool,
    restored: Mapping[str, int | None] | None = None,
    record: Record | None = None,
) -> int:
    """Creates what is missing, and returns how many items are new or different.

    Only replacing brings a deleted item back, so that a routine stock update cannot. Items that
    are `restored` from an export bring the time when they joined the catalogue, and any number of
    attribute names.
    """
    first_new = transaction.state.next_item
    keys = ensure_items(transaction, (change.item_id for change in changes))
    before = {item.id: item for item in _select(transaction, in_array(items.c.key, keys.values()))}
    after, moment = dict(before), now()
    for change in changes:
        item = _changed(after[change.item_id], change, replace=replace)
        if item.added is None and not item.deleted:
            item = item._replace(added=moment if restored is None else restored[item.id])
        after[item.id] = item
    different = [item for item in after.values() if item != before[item.id]]
    were = [before[item.id] for item in different]
    _count_attributes(transaction, were, different, restored is None)
    _save(transaction, different)
    note_prices(transaction, zip(were, different, strict=True))
    if record:
        record(transaction, list(zip(were, different, strict=True)))
    return transaction.state.next_item - first_new + sum(item.key < first_new for item in different)


def revert_items(transaction: Transaction, changes: Sequence[tuple[Item, Item]]) -> int:
    """Takes back each change from one state to another, except where it has been changed again."""
    current = items_with_keys(transaction, [before.key for before, _ in changes])
    were, reverted = [], []
    for before, after in changes:
        if (item := current[before.key]).deleted:
            continue
        fields: dict[str, Any] = {
            name: old if own == new else own
            for name, old, new, own in zip(Item._fields, before, after, item, strict=True)
        }
        old, new, own = (one.attributes or {} for one in (before, after, item))
        attributes = {
            name: (old if own.get(name) == new.get(name) else own).get(name) for name in own | old
        }
        kept = {name: one for name, one in attributes.items() if one is not None}
        fields["attributes"] = kept or None
        if item != after._replace(recommendable=item.recommendable):
            fields["added"] = item.added  # something else has described it since
        were.append(item)
        reverted.append(Item(**fields))
    _count_attributes(transaction, were, reverted, limited=False)
    _save(transaction, reverted)
    note_prices(transaction, zip(were, reverted, strict=True))
    return len(reverted)


def make_unavailable(transaction: Transaction, keys: Collection[int], record: Record) -> int:
    found = _select(transaction, in_array(items.c.key, keys) & items.c.available & ~items.c.deleted)
    changes = [(item, item._replace(available=False)) for item in found]
    _save(transaction, [after for _, after in changes])
    record(transaction, changes)
    return len(changes)


def keys_on_sale(transaction: Transaction, *, catalogued: bool) -> Ints:
    """Of the available products that have a catalogue entry, or of those that have none."""
    on_sale = items.c.available & ~items.c.deleted & items.c.recommendable.is_not(False)
    query = select(JsonAgg(items.c.key)).where(on_sale, items.c.added.is_not(None) == catalogued)
    parts = (
        transaction.connection.scalar(query.where(part)) for part in _whole_catalogue(transaction)
    )
    return np.concatenate([np.zeros(0, np.int32), *(np.array(part, np.int32) for part in parts)])


def get_item(transaction: Transaction, item_id: str) -> Item:
    for item in _select(transaction, (items.c.id == item_id) & ~items.c.deleted):
        return item
    raise NotFoundError("No item has that id.")


def items_with_keys(transaction: Transaction, keys: Collection[int]) -> dict[int, Item]:
    return {item.key: item for item in _select(transaction, in_array(items.c.key, keys))}


def catalogued_ids(transaction: Transaction, ids: Collection[str]) -> set[str]:
    """Those that have a catalogue entry."""
    return set(*CATALOGUED.columns(transaction.connection, array=ids))


def fields_of(transaction: Transaction, keys: Collection[int]) -> dict[int, Fields]:
    columns = FIELDS.columns(transaction.connection, array=keys)
    return {
        key: (attributes or {}) | ({CATEGORY: categories} if categories else {})
        for key, attributes, categories in zip(*columns, strict=True)
    }


def delete_item(transaction: Transaction, item_id: str) -> bool:
    """The row stays, even for an id never seen, so that later events cannot bring it back."""
    key = ensure_items(transaction, [item_id])[item_id]
    (item,) = _select(transaction, items.c.key == key)
    _count_attributes(transaction, [item], [], limited=False)
    _save(transaction, [gone := Item(key, item_id, None, None, None, available=True, deleted=True)])
    note_prices(transaction, [(item, gone)])
    return not item.deleted


def mark_as_fees(transaction: Transaction, ids: Collection[str]) -> list[str]:
    """Unless the shop has said otherwise, or has put one in a category. Gives those marked."""
    keys = ensure_items(transaction, ids).values()
    found = sorted(_select(transaction, in_array(items.c.key, keys)))
    found = [item for item in found if not item.deleted and not item.recommendable]
    unsaid = [item for item in found if item.recommendable is None and not item.categories]
    _save(transaction, [item._replace(recommendable=False) for item in unsaid])
    return [item.id for item in found if item in unsaid or item.recommendable is not None]


def fee_items(transaction: Transaction) -> list[int]:
    query = select(JsonAgg(items.c.key)).where(~items.c.recommendable)
    keys: list[int] = transaction.connection.execute(query).scalar_one()
    return keys


def check_attribute_names(transaction: Transaction, names: Collection[str]) -> None:
    """Raises if these would take the catalogue past its limit."""
    known = set(transaction.connection.scalars(select(attribute_names.c.name)))
    if not known.issuperset(names) and len(known.union(names)) > limits.ATTRIBUTE_NAMES:
        raise LimitError(
            f"attributes: the catalogue would pass the limit of {limits.ATTRIBUTE_NAMES:,} "
            "different names; put what varies in the value, not in the name."
        )


def all_items(transaction: Transaction) -> Iterator[Item]:
    """In the order of their keys."""
    for part in _whole_catalogue(transaction):
        yield from sorted(_select(transaction, part & ~items.c.orphaned))


def item_pages(transaction: Transaction, revision: int | None) -> Iterator[ItemPage]:
    """The items that changed after a revision or, given None, all."""
    columns, connection = items.c, transaction.connection
    described = (columns.key, columns.id, columns.title, columns.categories, columns.attributes)
    times = (columns.published, columns.expires, columns.added)
    listed, start = (
        columns.available & ~columns.deleted,
        func.substr(columns.description, 1, DESCRIPTION_READ, type_=Text),
    )
    more = (listed, start, columns.group_id, columns.recommendable)
    query = select(*map(JsonAgg, (*described, *times, *more)))
    if revision is None:
        parts = _whole_catalogue(transaction)
    else:
        changed = select(JsonAgg(columns.key)).where(columns.revision > revision)
        keys = connection.execute(changed).scalar_one()
        starts = range(0, len(keys), ITEMS_PER_BATCH)
        parts = [in_array(columns.key, keys[start : start + ITEMS_PER_BATCH]) for start in starts]
    return (ItemPage._make(connection.execute(query.where(part)).one()) for part in parts)


def _whole_catalogue(transaction: Transaction) -> list[ColumnElement[bool]]:
    starts = range(0, transaction.state.next_item, ITEMS_PER_BATCH)
    return [items.c.key.between(start, start + ITEMS_PER_BATCH - 1) for start in starts]


def _changed(item: Item, change: ItemChange, *, replace: bool) -> Item:
    given = change.model_fields_set
    if replace:
        kept = Item(item.key, item.id, None, None, None, item.available, False, added=item.added)
        item = kept._replace(recommendable=item.recommendable)
    merged = (item.attributes or {}) | change.attributes
    attributes = {name: value for name, value in merged.items() if value is not None}
    if len(attributes) > limits.TERMS:
        raise ConflictError(f"attributes: an item would pass the limit of {limits.TERMS}.")
    fields = {name: getattr(change, name) for name in given & PLAIN_FIELDS}
    fields |= {name: None for name in fields if fields[name] in ("", [])}
    fields["attributes"] = attributes or None
    return item._replace(**fields)


def _count_attributes(
    transaction: Transaction, before: Sequence[Item], after: Sequence[Item], limited: bool
) -> None:
    counts = Counter(name for item in after for name in item.attributes or ())
    counts.subtract(name for item in before for name in item.attributes or ())
    if rows := [{"name": name, "items": count} for name, count in counts.items() if count]:
        if limited:
            check_attribute_names(transaction, +counts)
        connection = transaction.connection
        connection.execute(COUNT_ATTRIBUTES[connection.dialect.name], rows)
        connection.execute(delete(attribute_names).where(attribute_names.c["items"] == 0))


def _select(transaction: Transaction, which: ColumnElement[bool]) -> Iterator[Item]:
    query = select(*(JsonAgg(items.c[name]) for name in Item._fields)).where(which)
    columns = dict(zip(Item._fields, transaction.connection.execute(query).one(), strict=True))
    columns |= {name: map(bool, columns[name]) for name in ("available", "deleted")}
    columns["recommendable"] = [
        one if one is None else bool(one) for one in columns["recommendable"]
    ]
    return map(Item._make, zip(*columns.values(), strict=True))


def _save(transaction: Transaction, changed: Sequence[Item]) -> None:
    if changed:
        revision = transaction.state.revision
        rows = [
            item._asdict()
            | {
                "at": item.key,
                "categories": item.categories and to_json(item.categories).decode(),
                "attributes": item.attributes and to_json(item.attributes).decode(),
                "revision": revision,
            }
            for item in changed
        ]
        SAVE.run_for_each(transaction.connection, rows)
        transaction.set_state(items_changed=revision)
