"""Counts per item and day, kept in step with the interactions."""

from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Select, Text, delete, func, literal_column, select

from app.roles import Roles
from app.store.bulk import upsert
from app.store.columns import role_codes
from app.store.database import Transaction
from app.store.schema import daily_counts, interactions
from deepcf.events import DAY, ROLE_WEIGHTS
from deepcf.trend import UNTIMED_DAY, DailyCounts


def count(transaction: Transaction, which: ColumnElement[bool], sign: int = 1) -> None:
    """Adds some interactions to the counts or, before they are deleted, takes them off."""
    insert = upsert(transaction.connection, daily_counts)
    insert = insert.from_select(list(daily_counts.c), _grouped(which, sign))
    transaction.connection.execute(
        insert.on_conflict_do_update(
            index_elements=list(daily_counts.primary_key),
            set_={"events": daily_counts.c.events + insert.excluded.events},
        )
    )


def remove_interactions(transaction: Transaction, which: ColumnElement[bool]) -> int:
    count(transaction, which, -1)
    removed = transaction.connection.execute(delete(interactions).where(which)).rowcount
    if removed:
        transaction.set_state(removals=transaction.state.removals + 1)
    return removed


def read_counts(transaction: Transaction, roles: Roles, after: int | None = None) -> DailyCounts:
    """All of them, or only those of the interactions after a sequence number."""
    query = select(daily_counts) if after is None else _grouped(interactions.c.seq > after, 1)
    days, types, keys, events = (
        list(zip(*transaction.connection.execute(query), strict=True)) or [()] * 4
    )
    weights = np.array(events, dtype=np.float32) * ROLE_WEIGHTS[role_codes(roles, types)]
    return DailyCounts(np.array(keys, dtype=np.int32), np.array(days, dtype=np.int32), weights)


def _grouped(which: ColumnElement[bool], sign: int) -> Select[*tuple[Any, ...]]:
    # SQL's division rounds towards zero, so times before 1970 are shifted up first.
    shift = 100_000
    day: ColumnElement[int] = literal_column(
        f"coalesce((time + {shift * DAY}) / {DAY} - {shift}, {UNTIMED_DAY})"
    )
    group = (day, literal_column("coalesce(type, '')", Text), interactions.c.item_key)
    counted = func.coalesce(interactions.c.value, 0) >= 0
    return select(*group, func.count() * sign).where(which, counted).group_by(*group)
