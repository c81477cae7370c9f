"""Interactions as rows with their ids, for showing and exporting."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import func, select, tuple_

from app.schemas.records import Interaction, InteractionResponse
from app.schemas.usual_types import RoleName
from app.store.engine.database import Transaction
from app.store.event_arrays import MOMENT, ROWS_PER_BATCH
from app.store.event_types import read_roles
from app.store.id_map import find_users
from app.store.schema import interactions, items, users
from deepcf.data.events import UNORDERED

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
        _columns.order_id,
        _columns.price,
        _columns.list_id,
    )
    .join_from(interactions, users, users.c.key == _columns.user_key)
    .join(items, items.c.key == _columns.item_key)
)
MAX_RECENT = 100


class HistoryCursor(NamedTuple):
    """Where an interaction stands in its user's history."""

    time: int
    seq: int


def page_of(
    transaction: Transaction, user_id: str, limit: int, after: HistoryCursor | None
) -> dict[HistoryCursor, Interaction]:
    """Oldest first, with untimed interactions before the rest."""
    user = find_users(transaction, [user_id]).get(user_id)
    if user is None:
        return {}
    place = (func.coalesce(_columns.time, UNORDERED), _columns.seq)
    query = INTERACTIONS.where(users.c.owner == user.owner).order_by(*place).limit(limit)
    if after is not None:
        query = query.where(tuple_(*place) > after)
    return {
        HistoryCursor(UNORDERED if row.time is None else row.time, row.seq): Interaction(*row[1:])
        for row in transaction.connection.execute(query)
    }


def all_interactions(transaction: Transaction, owner: int | None = None) -> Iterator[Interaction]:
    """Everyone's or one person's, in the order in which they were stored."""
    query = INTERACTIONS if owner is None else INTERACTIONS.where(users.c.owner == owner)
    query = query.order_by(_columns.seq).execution_options(yield_per=ROWS_PER_BATCH)
    for rows in transaction.connection.execute(query).partitions():
        yield from (Interaction(*row[1:]) for row in rows)


class TitledInteraction(InteractionResponse):
    title: str | None
    role: RoleName | None  # `undone` also where a negative value makes it a return


@dataclass(frozen=True)
class RecentInteractions:
    total: int
    interactions: list[TitledInteraction]


def recent_interactions(
    transaction: Transaction, overrides: Mapping[str, RoleName], user_id: str
) -> RecentInteractions:
    """Newest first, with those of the ids merged into the user."""
    user = find_users(transaction, [user_id]).get(user_id)
    if user is None:
        return RecentInteractions(0, [])
    connection, theirs = transaction.connection, INTERACTIONS.where(users.c.owner == user.owner)
    newest = theirs.add_columns(items.c.title).order_by(MOMENT.desc(), interactions.c.seq.desc())
    roles, recent = read_roles(transaction, overrides), list[TitledInteraction]()
    for row in connection.execute(newest.limit(MAX_RECENT)):
        role = roles.of(row.type)
        if role in ("consumed", "browsed") and (row.value or 0) < 0:
            role = "undone"
        recent.append({**Interaction(*row[1:-1]).to_response(), "title": row.title, "role": role})
    total = connection.execute(select(func.count()).select_from(theirs.subquery())).scalar_one()
    return RecentInteractions(total, recent)
