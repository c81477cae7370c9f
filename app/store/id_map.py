"""Maps users' and items' ids to internal integer keys."""

from collections.abc import Collection, Iterable
from itertools import compress
from typing import NamedTuple

from sqlalchemy import select, update

from app.store.engine.bulk import JsonAgg, in_array, insert_new, upserts
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.schema import items, user_changes, users

owners = users.alias("owners")
NAMED = (users.c.owner == users.c.key) & users.c.id.is_not(None)  # a person, by their main id
FIND_USERS = Prepared(
    select(*map(JsonAgg, (users.c.id, users.c.key, users.c.owner, owners.c.revision)))
    .join_from(users, owners, owners.c.key == users.c.owner)
    .where(in_array(users.c.id))
)
FIND_PEOPLE = Prepared(
    select(*map(JsonAgg, (users.c.id, owners.c.key, owners.c.revision, owners.c.id, owners.c.arms)))
    .join_from(users, owners, owners.c.key == users.c.owner)
    .where(in_array(users.c.id))
)
FIND_GUESTS = Prepared(
    select(
        *map(JsonAgg, (users.c.guest_order, users.c.key, users.c.owner, users.c.revision))
    ).where(in_array(users.c.guest_order), users.c.guest_order.is_not(None))
)
FIND_ITEMS = Prepared(select(JsonAgg(items.c.id), JsonAgg(items.c.key)).where(in_array(items.c.id)))
FIND_OR_ORPHANS = Prepared(
    select(*map(JsonAgg, (items.c.id, items.c.key, items.c.orphaned))).where(in_array(items.c.id))
)
NOTE_CHANGE = upserts(
    user_changes,
    lambda insert: insert.on_conflict_do_update(
        index_elements=[user_changes.c.key], set_={"revision": insert.excluded.revision}
    ),
)


class User(NamedTuple):
    key: int
    owner: int
    revision: int  # of the last change to the owner's history, other than a new interaction

    @property
    def merged(self) -> bool:
        return self.key != self.owner


class Owner(NamedTuple):
    key: int
    revision: int
    id: str
    arms: str | None


def find_users(
    transaction: Transaction, ids: Collection[str], *, guests: bool = False
) -> dict[str, User]:
    """Guests go by the ids of their orders."""
    query = FIND_GUESTS if guests else FIND_USERS
    found, *columns = query.columns(transaction.connection, array=ids)
    return dict(zip(found, map(User, *columns, strict=True), strict=True))


def find_people(transaction: Transaction, ids: Collection[str]) -> dict[str, Owner]:
    found, *columns = FIND_PEOPLE.columns(transaction.connection, array=ids)
    return dict(zip(found, map(Owner, *columns, strict=True), strict=True))


def find_items(transaction: Transaction, ids: Collection[str]) -> dict[str, int]:
    return dict(zip(*FIND_ITEMS.columns(transaction.connection, array=ids), strict=True))


def item_ids_of(transaction: Transaction, keys: Collection[int]) -> dict[int, str]:
    query = select(items.c.key, items.c.id).where(in_array(items.c.key, keys))
    return {row.key: row.id for row in transaction.connection.execute(query)}


def user_ids_of(transaction: Transaction, keys: Collection[int]) -> dict[int, str]:
    """Of those that still exist, and are neither guests nor merged into another."""
    query = select(JsonAgg(users.c.key), JsonAgg(users.c.id)).where(
        in_array(users.c.key, keys), NAMED
    )
    return dict(zip(*transaction.connection.execute(query).one(), strict=True))


def ensure_users(
    transaction: Transaction, ids: Iterable[str], *, guests: bool = False
) -> dict[str, User]:
    distinct, state = dict.fromkeys(ids), transaction.state
    found = find_users(transaction, distinct, guests=guests)
    missing = enumerate((name for name in distinct if name not in found), state.next_user)
    if new := {name: User(key, key, state.revision) for key, name in missing}:
        by = users.c.guest_order if guests else users.c.id
        columns = [by, users.c.key, users.c.owner, users.c.revision]
        insert_new(transaction.connection, columns, [(name, *user) for name, user in new.items()])
        transaction.set_state(next_user=state.next_user + len(new))
    return found | new


def ensure_items(transaction: Transaction, ids: Iterable[str]) -> dict[str, int]:
    distinct, state, connection = dict.fromkeys(ids), transaction.state, transaction.connection
    names, keys, orphaned = FIND_OR_ORPHANS.columns(connection, array=distinct)
    found = dict(zip(names, keys, strict=True))
    if any(orphaned):
        set_orphaned(transaction, list(compress(keys, orphaned)), orphaned=False)
    missing = enumerate((name for name in distinct if name not in found), state.next_item)
    if new := {name: key for key, name in missing}:
        rows = [(name, key, state.revision) for name, key in new.items()]
        insert_new(connection, [items.c.id, items.c.key, items.c.revision], rows)
        transaction.set_state(next_item=state.next_item + len(new))
    return found | new


def set_orphaned(transaction: Transaction, keys: Collection[int], *, orphaned: bool) -> None:
    revision = transaction.state.revision
    changes = {"orphaned": orphaned, "deleted": orphaned, "revision": revision}
    transaction.connection.execute(update(items).where(in_array(items.c.key, keys)).values(changes))
    transaction.set_state(items_changed=revision)


def touch_users(transaction: Transaction, owner_keys: Collection[int]) -> None:
    """Makes every worker read these histories again. New interactions do not need that."""
    revision = transaction.state.revision
    transaction.connection.execute(
        update(users).where(in_array(users.c.key, owner_keys)).values(revision=revision)
    )
    if rows := [{"key": key, "revision": revision} for key in owner_keys]:
        transaction.connection.execute(NOTE_CHANGE[transaction.connection.dialect.name], rows)
    transaction.set_state(users_changed=revision)


def changed_users(transaction: Transaction, revision: int) -> list[int]:
    """The keys that were touched after a revision. Some may since be merged or erased."""
    query = select(JsonAgg(user_changes.c.key)).where(user_changes.c.revision > revision)
    keys: list[int] = transaction.connection.execute(query).scalar_one()
    return keys
