"""Interactions read as arrays, for serving and for training."""

import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import Select, bindparam, case, cast, func, select

from app.schemas.roles import USUAL_SCALE, Roles
from app.schemas.usual_types import RoleName
from app.store.daily_counts import counts_by_type, counts_by_type_and_day
from app.store.engine.bulk import JsonAgg, array_table, in_array
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.schema import Long, interactions, users
from deepcf.activity.window import WINDOW_EVENTS, Window
from deepcf.arrays import Ints
from deepcf.data.events import ORDERED, UNORDERED, UNTIMED_DAY, Action, Events, Role

ROWS_PER_BATCH = 50_000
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
    interactions.c.order_id,
).join_from(interactions, users, users.c.key == interactions.c.user_key)


def _as_arrays(query: Select[*tuple[Any, ...]]) -> Prepared:
    return Prepared(select(*map(JsonAgg, query.subquery().c)))


OF_OWNERS = _as_arrays(EVENTS.where(in_array(users.c.owner)))
# It reads only the indexes, which is far quicker than reading the rows.
PAST_LIMIT = Prepared(
    EVENTS.with_only_columns(users.c.owner)
    .where(in_array(users.c.owner))
    .offset(bindparam("most"))
    .limit(1)
)
BETWEEN = _as_arrays(
    EVENTS.where(interactions.c.seq.between(bindparam("first"), bindparam("last")))
)
_TYPE = func.coalesce(interactions.c.type, "")
IN_WINDOW = _as_arrays(
    EVENTS.where(
        interactions.c.seq.between(bindparam("first"), bindparam("last")),
        func.coalesce(interactions.c.time, bindparam("untimed")) >= bindparam("start"),
        ~in_array(_TYPE),
        interactions.c.time.is_not(None) | (users.c.owner % bindparam("stride") == 0),
    )
)
# As shares of the top of the scale. Ratings are stored in 64 bits and compared with some slack.
DISLIKED_UP_TO, WEAK_UP_TO = 0.4 + 1e-9, 0.6 + 1e-9
RATED, NO_EFFECT = -1, -2
ROLE_CODES: dict[RoleName | None, int] = {
    "consumed": Role.CONSUMED,
    "browsed": Role.BROWSED,
    "undone": Role.UNDONE,
    "disliked": Role.DISLIKED,
    "rated": RATED,
}


def events_of(transaction: Transaction, roles: Roles, owners: Collection[int]) -> Events:
    return _events(OF_OWNERS.columns(transaction.connection, array=owners), roles)


def have_more_events(transaction: Transaction, owners: Collection[int], most: int) -> bool:
    return bool(PAST_LIMIT.run(transaction.connection, array=owners, most=most).fetchall())


def events_after(transaction: Transaction, roles: Roles, seq: int) -> Events:
    return _in_batches(transaction, roles, BETWEEN, seq)


def events_in(transaction: Transaction, roles: Roles, window: Window) -> Events:
    """No index is by time, since it would slow every write. The scan skips a row quickly."""
    return _in_batches(
        transaction,
        roles,
        IN_WINDOW,
        0,
        start=window.start,
        untimed=window.start - (not window.stride),
        stride=window.stride or 1,
        array=[name for name in counts_by_type(transaction) if roles.of(name) not in ROLE_CODES],
    )


def current_window(transaction: Transaction, roles: Roles) -> Window:
    if transaction.state.last_interaction < WINDOW_EVENTS:
        return Window()
    by_day, role_of = Counter[int](), cache(roles.of)
    for name, day, count in counts_by_type_and_day(transaction):
        by_day[day] += count * (role_of(name) in ROLE_CODES)
    untimed, days = by_day.pop(UNTIMED_DAY, 0), sorted(by_day)
    return Window.fitting(np.array(days), np.array([by_day[day] for day in days]), untimed)


def events_of_pairs(
    transaction: Transaction, roles: Roles, pairs: Ints, most: int
) -> Events | None:
    """Of each owner << 32 | item. None if there are more than `most`."""
    listed = array_table(transaction.connection, pairs.tolist())
    pair = cast(listed.c.value, Long)
    query = (
        select(*EVENTS.selected_columns)
        .join_from(listed, users, users.c.owner == pair // 2**32)
        .join(
            interactions,
            (interactions.c.user_key == users.c.key) & (interactions.c.item_key == pair % 2**32),
        )
        .limit(most + 1)
    )
    columns = transaction.connection.execute(select(*map(JsonAgg, query.subquery().c))).one()
    return _events(columns, roles) if len(columns[0]) <= most else None


def _in_batches(
    transaction: Transaction, roles: Roles, query: Prepared, seq: int, **parameters: Any
) -> Events:
    parts, last = [], max(transaction.state.last_interaction, seq + 1)
    for first in range(seq + 1, last + 1, ROWS_PER_BATCH):
        bounds = {"first": first, "last": first + ROWS_PER_BATCH - 1}
        parts.append(_events(query.columns(transaction.connection, **bounds, **parameters), roles))
    return parts[0] if len(parts) == 1 else Events.join(parts)


def _events(columns: Sequence[Any], roles: Roles) -> Events:
    """With each type read as its role, and without the events that have no effect."""
    users, keys, moments, types, values, order_ids = columns
    numbers = {name: number for number, name in enumerate(set(types))}
    kind = np.zeros(len(types), np.intp)
    if len(numbers) > 1:
        kind = np.fromiter(map(numbers.__getitem__, types), np.intp, len(types))
    codes = [ROLE_CODES.get(roles.of(name), NO_EFFECT) for name in numbers]
    role = np.array(codes, np.int8)[kind]
    action = np.array([Action[roles.action(name).upper()] for name in numbers], np.int8)[kind]
    if RATED in codes:
        values, rated = np.array(values, np.float64), role == RATED
        share = values[rated] / np.array([roles.scale(name) for name in numbers])[kind[rated]]
        bands = [share <= DISLIKED_UP_TO, share <= WEAK_UP_TO]
        role[rated] = np.select(bands, [Role.DISLIKED, Role.WEAK], Role.CONSUMED)
        values[rated] = share.clip(0, 1) * USUAL_SCALE
    arrays = (users, keys, moments, role, values, action, _hashed(order_ids))
    if NO_EFFECT in codes:
        return Events.of(*(np.asarray(array)[role != NO_EFFECT] for array in arrays))
    return Events.of(*arrays)


def _hashed(order_ids: Sequence[str | None]) -> Ints:
    hashes = {name: zlib.crc32(name.encode()) - 2**31 if name else 0 for name in set(order_ids)}
    if not any(hashes.values()):
        return np.zeros(len(order_ids), np.int32)
    return np.fromiter(map(hashes.__getitem__, order_ids), np.int32, len(order_ids))
