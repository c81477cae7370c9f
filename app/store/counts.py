"""Counts per item and day, kept in step with the interactions."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import ColumnElement, Text, bindparam, delete, func, literal_column, select

from app.roles import Roles
from app.store.bulk import Gathered, Upsert, upserts
from app.store.columns import role_codes
from app.store.database import Transaction
from app.store.prepared import Prepared
from app.store.schema import daily_counts, interactions
from deepcf.events import DAY, ROLE_WEIGHTS
from deepcf.trend import UNTIMED_DAY, DailyCounts

# SQL's division rounds towards zero, so times before 1970 are shifted up first.
SHIFT = 100_000


def _counting(which: ColumnElement[bool], sign: int) -> dict[str, Upsert]:
    day: ColumnElement[int] = literal_column(
        f"coalesce((time + {SHIFT * DAY}) / {DAY} - {SHIFT}, {UNTIMED_DAY})"
    )
    group = (day, literal_column("coalesce(type, '')", Text), interactions.c.item_key)
    counted = func.coalesce(interactions.c.value, 0) >= 0
    grouped = select(*group, func.count() * sign).where(which, counted).group_by(*group)
    return upserts(
        daily_counts,
        lambda insert: insert.from_select(list(daily_counts.c), grouped).on_conflict_do_update(
            index_elements=list(daily_counts.primary_key),
            set_={"events": daily_counts.c.events + insert.excluded.events},
        ),
    )


# With both bounds, neither database thinks of reading the whole table.
COUNT_NEW = Prepared(
    _counting(interactions.c.seq.between(bindparam("first"), bindparam("last")), 1)
)


def count_new(transaction: Transaction, first: int, last: int) -> None:
    COUNT_NEW.run(transaction.connection, first=first, last=last)


def remove_interactions(transaction: Transaction, which: ColumnElement[bool]) -> int:
    connection = transaction.connection
    connection.execute(_counting(which, -1)[connection.dialect.name])
    removed = connection.execute(delete(interactions).where(which)).rowcount
    if removed:
        transaction.set_state(removals=transaction.state.removals + 1)
    return removed


def read_counts(transaction: Transaction, roles: Roles, most: int = 0) -> Iterator[DailyCounts]:
    """A day and a type at a time, oldest first. Given `most`, about that many of the newest."""
    columns = daily_counts.c
    group = (columns.day, columns.type)
    query = select(*group, Gathered(columns.item_key), Gathered(columns.events)).group_by(*group)
    if most:
        first = select(columns.day).order_by(columns.day.desc()).offset(most).limit(1)
        query = query.where(columns.day >= func.coalesce(first.scalar_subquery(), UNTIMED_DAY))
    rows = transaction.connection.execute(query.order_by(*group).execution_options(yield_per=8))
    for day, kind, keys, events in rows:
        yield DailyCounts(
            np.array(keys, dtype=np.int32),
            np.full(len(keys), day, dtype=np.int32),
            np.array(events, dtype=np.float32) * ROLE_WEIGHTS[role_codes(roles, [kind])],
        )
