"""Interactions read as arrays, for serving and for training."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Select, bindparam, case, cast, func, select

from app.schemas.roles import USUAL_SCALE, Roles
from app.schemas.usual_types import RoleName
from app.store.engine.bulk import JsonAgg, in_array
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.event_types import read_roles
from app.store.schema import Long, interactions, items, users
from deepcf.data.events import ORDERED, UNORDERED, Action, Events, Role
from deepcf.data.provenance import Provenance
from training.data.snapshot import Snapshot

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
_new = interactions.alias("new")
_new_pairs = (
    select(_new.c.user_key, _new.c.item_key)
    .where(_new.c.seq.between(bindparam("first"), bindparam("last")))
    .distinct()
    .subquery()
)
# By the id that sent them, so that a merge changes no count.
_BY_ID = select(interactions.c.user_key, *list(EVENTS.selected_columns)[1:])
BY_ID_BETWEEN = _as_arrays(
    _BY_ID.where(interactions.c.seq.between(bindparam("first"), bindparam("last")))
)
BY_ID_OF_USERS = _as_arrays(
    _BY_ID.where(interactions.c.user_key.between(bindparam("first"), bindparam("last")))
)
OF_NEW_PAIRS = _as_arrays(
    _BY_ID.add_columns(interactions.c.seq)
    .join_from(
        _new_pairs,
        interactions,
        (interactions.c.user_key == _new_pairs.c.user_key)
        & (interactions.c.item_key == _new_pairs.c.item_key),
    )
    .limit(bindparam("most"))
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


class NewEvents(NamedTuple):
    """Every interaction after a sequence number."""

    after: int
    events: Events


def events_of(transaction: Transaction, roles: Roles, owners: Collection[int]) -> Events:
    return _events(OF_OWNERS.columns(transaction.connection, array=owners), roles)


def have_more_events(transaction: Transaction, owners: Collection[int], most: int) -> bool:
    return bool(PAST_LIMIT.run(transaction.connection, array=owners, most=most).fetchall())


def events_after(
    transaction: Transaction, roles: Roles, seq: int, *, by_id: bool = False
) -> Events:
    """Their users are the owners or, `by_id`, the ids that sent them."""
    parts, query = [], BY_ID_BETWEEN if by_id else BETWEEN
    for first in range(
        seq + 1, max(transaction.state.last_interaction, seq + 1) + 1, ROWS_PER_BATCH
    ):
        columns = query.columns(
            transaction.connection, first=first, last=first + ROWS_PER_BATCH - 1
        )
        parts.append(_events(columns, roles))
    return parts[0] if len(parts) == 1 else Events.join(parts)


def events_by_id(transaction: Transaction, roles: Roles) -> Iterator[Events]:
    """All of them, some whole users at a time."""
    state = transaction.state
    step = max(ROWS_PER_BATCH * state.next_user // max(state.last_interaction, 1), 1)
    for first in range(0, state.next_user, step):
        last = first + step - 1
        yield _events(BY_ID_OF_USERS.columns(transaction.connection, first=first, last=last), roles)


def changed_pairs(
    transaction: Transaction, roles: Roles, seq: int, most: int
) -> tuple[Events | None, Events] | None:
    """By id, the events of each user and item with one after `seq`: up to it, if any, and all.

    None if more than `most` of them are older.
    """
    last = transaction.state.last_interaction
    most += last - seq
    *columns, seqs = OF_NEW_PAIRS.columns(
        transaction.connection, first=seq + 1, last=last, most=most + 1
    )
    if len(seqs) > most:
        return None
    older = [one <= seq for one in seqs]
    before = [list(compress(column, older)) for column in columns]
    return _events(before, roles) if any(older) else None, _events(columns, roles)


def read_snapshot(transaction: Transaction, overrides: Mapping[str, RoleName]) -> Snapshot:
    state, roles = transaction.state, read_roles(transaction, overrides)
    item_ids = transaction.connection.scalars(select(items.c.id).order_by(items.c.key)).all()
    origin = Provenance(database=state.database_id, last_interaction=state.last_interaction)
    return Snapshot(events_after(transaction, roles, 0), list(item_ids), origin)


def _events(columns: Sequence[Any], roles: Roles) -> Events:
    """With each type read as its role, and without the events that have no effect."""
    users, keys, moments, types, values = columns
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
    arrays = (users, keys, moments, role, values, action)
    if NO_EFFECT in codes:
        return Events.of(*(np.asarray(array)[role != NO_EFFECT] for array in arrays))
    return Events.of(*arrays)
