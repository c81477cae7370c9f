"""Ids to internal keys."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import select, update

from app.store.bulk import among, insert_new
from app.store.database import Transaction
from app.store.schema import items, users

owners = users.alias("owners")


class User(NamedTuple):
    key: int
    owner: int
    revision: int  # of the owner's history


def find_users(transaction: Transaction, ids: Collection[str]) -> dict[str, User]:
    connection = transaction.connection
    rows = connection.execute(
        select(users.c.id, users.c.key, users.c.owner, owners.c.revision)
        .join(owners, owners.c.key == users.c.owner)
        .where(among(connection, users.c.id, ids))
    )
    return {user_id: User(key, owner, revision) for user_id, key, owner, revision in rows}


def ensure_users(transaction: Transaction, ids: Iterable[str]) -> dict[str, User]:
    distinct, state = dict.fromkeys(ids), transaction.state
    found = find_users(transaction, distinct)
    missing = enumerate((name for name in distinct if name not in found), state.next_user)
    if new := {name: User(key, key, state.revision) for key, name in missing}:
        columns = [users.c.id, users.c.key, users.c.owner, users.c.revision]
        insert_new(transaction.connection, columns, [(name, *user) for name, user in new.items()])
        transaction.set_state(next_user=state.next_user + len(new))
    return found | new


def ensure_items(transaction: Transaction, ids: Iterable[str]) -> dict[str, int]:
    distinct, state, connection = dict.fromkeys(ids), transaction.state, transaction.connection
    query = select(items.c.id, items.c.key).where(among(connection, items.c.id, distinct))
    found: dict[str, int] = {name: key for name, key in connection.execute(query)}  # noqa: C416
    missing = enumerate((name for name in distinct if name not in found), state.next_item)
    if new := {name: key for key, name in missing}:
        rows = [(name, key, state.revision) for name, key in new.items()]
        insert_new(connection, [items.c.id, items.c.key, items.c.revision], rows)
        transaction.set_state(next_item=state.next_item + len(new))
    return found | new


def touch_users(transaction: Transaction, owner_keys: Collection[int]) -> None:
    """Marks histories as changed, which makes every worker's cached copy stale."""
    connection, revision = transaction.connection, transaction.state.revision
    stale = among(connection, users.c.key, owner_keys) & (users.c.revision != revision)
    connection.execute(update(users).where(stale).values(revision=revision))
