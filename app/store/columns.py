"""Interactions read as arrays, for serving and for training."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Select, bindparam, case, cast, func, select

from app.roles import Roles
from app.store.bulk import Gathered, among
from app.store.database import Transaction
from app.store.prepared import Prepared
from app.store.schema import Long, interactions, items, users
from deepcf.arrays import Ints
from deepcf.events import ORDERED, UNORDERED, Events, Role
from deepcf.origin import Origin
from training.snapshot import Snapshot

ROWS_AT_ONCE = 50_000
MOMENT = func.coalesce(
    interactions.c.time,
    case((interactions.c.ordered, interactions.c.seq + ORDERED), else_=UNORDERED),
)
# SQLite writes a whole number out far faster than a float.
_whole = cast(interactions.c.value, Long)
VALUE = case((interactions.c.value == _whole, _whole), else_=interactions.c.value)
EVENTS = select(
    users.c.owner,
    interactions.c.item_key,
    MOMENT.label("moment"),
    interactions.c.type,
    VALUE.label("value"),
).join_from(interactions, users, users.c.key == interactions.c.user_key)


def _gathered(query: Select[*tuple[Any, ...]]) -> Prepared:
    return Prepared(select(*map(Gathered, query.subquery().c)))


OF_OWNERS = _gathered(EVENTS.where(among(users.c.owner)))
# It reads only the indexes, which is far quicker than reading the rows.
PAST_LIMIT = Prepared(
    EVENTS.with_only_columns(users.c.owner)
    .where(among(users.c.owner))
    .offset(bindparam("most"))
    .limit(1)
)
BETWEEN = _gathered(EVENTS.where(interactions.c.seq.between(bindparam("first"), bindparam("last"))))


class Tail(NamedTuple):
    """Every interaction after a sequence number."""

    after: int
    events: Events


def role_codes(roles: Roles, types: Sequence[str | None]) -> Ints:
    codes = {name: Role[roles.of(name).upper()].value for name in set(types)}
    if len(codes) == 1:
        return np.full(len(types), codes[types[0]], np.int8)
    return np.fromiter(map(codes.__getitem__, types), np.int8, len(types))


def events_of(transaction: Transaction, roles: Roles, owners: Collection[int]) -> Events:
    return _events(OF_OWNERS.columns(transaction.connection, among=owners), roles)


def have_more_events(transaction: Transaction, owners: Collection[int], most: int) -> bool:
    return bool(PAST_LIMIT.run(transaction.connection, among=owners, most=most).fetchall())


def events_after(transaction: Transaction, roles: Roles, seq: int) -> Events:
    parts = []
    for first in range(seq + 1, max(transaction.state.last_interaction, seq + 1) + 1, ROWS_AT_ONCE):
        columns = BETWEEN.columns(
            transaction.connection, first=first, last=first + ROWS_AT_ONCE - 1
        )
        parts.append(_events(columns, roles))
    return parts[0] if len(parts) == 1 else Events.join(parts)


def read_snapshot(transaction: Transaction, roles: Roles) -> Snapshot:
    state = transaction.state
    item_ids = transaction.connection.scalars(select(items.c.id).order_by(items.c.key)).all()
    origin = Origin(database=state.database_id, last_interaction=state.last_interaction)
    return Snapshot(events_after(transaction, roles, 0), list(item_ids), origin)


def _events(columns: Sequence[Any], roles: Roles) -> Events:
    owners, keys, moments, types, values = columns
    return Events.of(owners, keys, moments, role_codes(roles, types), values)
