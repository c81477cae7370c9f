"""Interactions read as rows, by their ids."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import func, select, tuple_

from app.records import Interaction
from app.store.columns import ROWS_AT_ONCE
from app.store.database import Transaction
from app.store.keys import find_users
from app.store.schema import interactions, items, users
from deepcf.events import UNORDERED

_columns = interactions.c
INTERACTIONS = (
    select(
        _columns.seq,
        users.c.id,
        items.c.id,
        _columns.type,
        _columns.time,
        _columns.value,
        _columns.event_id,
        _columns.ordered,
    )
    .join_from(interactions, users, users.c.key == _columns.user_key)
    .join(items, items.c.key == _columns.item_key)
)


class Place(NamedTuple):
    """Where an interaction stands in its user's history."""

    time: int
    seq: int


def page_of(
    transaction: Transaction, user_id: str, limit: int, after: Place | None
) -> dict[Place, Interaction]:
    """Oldest first, with untimed interactions before the rest."""
    user = find_users(transaction, [user_id]).get(user_id)
    if user is None:
        return {}
    place = (func.coalesce(_columns.time, UNORDERED), _columns.seq)
    query = INTERACTIONS.where(users.c.owner == user.owner).order_by(*place).limit(limit)
    if after is not None:
        query = query.where(tuple_(*place) > after)
    return {
        Place(UNORDERED if row.time is None else row.time, row.seq): Interaction(*row[1:])
        for row in transaction.connection.execute(query)
    }


def all_interactions(transaction: Transaction) -> Iterator[Interaction]:
    """In the order in which they were stored."""
    query = INTERACTIONS.order_by(_columns.seq).execution_options(yield_per=ROWS_AT_ONCE)
    for rows in transaction.connection.execute(query).partitions():
        yield from (Interaction(*row[1:]) for row in rows)
