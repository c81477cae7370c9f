"""Interactions read as arrays, for serving and for training."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Row, case, func, select

from app.roles import Roles
from app.store.bulk import among
from app.store.database import Transaction
from app.store.schema import interactions, items, users
from deepcf.arrays import Ints
from deepcf.events import ORDERED, UNORDERED, Events, Role
from deepcf.origin import Origin
from training.snapshot import Snapshot

ROWS_AT_ONCE = 50_000
MOMENT = func.coalesce(
    interactions.c.time,
    case((interactions.c.ordered, interactions.c.seq + ORDERED), else_=UNORDERED),
)
EVENTS = select(
    users.c.owner, interactions.c.item_key, MOMENT, interactions.c.type, interactions.c.value
).join_from(interactions, users, users.c.key == interactions.c.user_key)


def role_codes(roles: Roles, types: Sequence[str | None]) -> Ints:
    codes = {name: Role[roles.of(name).upper()].value for name in set(types)}
    return np.fromiter(map(codes.__getitem__, types), np.int8, len(types))


def events_of(transaction: Transaction, roles: Roles, owners: Collection[int]) -> Events:
    query = EVENTS.where(among(transaction.connection, users.c.owner, owners))
    return _events(transaction.connection.execute(query).all(), roles)


def events_after(transaction: Transaction, roles: Roles, seq: int) -> Events:
    query = EVENTS.where(interactions.c.seq > seq).execution_options(yield_per=ROWS_AT_ONCE)
    parts = [_events(rows, roles) for rows in transaction.connection.execute(query).partitions()]
    return Events.join(parts or [_events([], roles)])


def read_snapshot(transaction: Transaction, roles: Roles) -> Snapshot:
    state = transaction.state
    item_ids = transaction.connection.scalars(select(items.c.id).order_by(items.c.key)).all()
    origin = Origin(database=state.database_id, last_interaction=state.last_interaction)
    return Snapshot(events_after(transaction, roles, 0), list(item_ids), origin)


def _events(rows: Sequence[Row[*tuple[Any, ...]]], roles: Roles) -> Events:
    owners, keys, moments, types, values = list(zip(*rows, strict=True)) or [()] * 5
    return Events.of(owners, keys, moments, role_codes(roles, types), values)
