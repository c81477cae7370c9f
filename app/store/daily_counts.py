"""Counts of interactions by type and day, kept in step with them."""

from sqlalchemy import Boolean, ColumnElement, Text, bindparam, delete, func, literal_column, select

from app.store.engine.bulk import Upsert, upserts
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.schema import daily_counts, interactions
from deepcf.data.events import DAY, UNTIMED_DAY

# SQL's division rounds towards zero, so times before 1970 are shifted up first.
SHIFT = 100_000


def _counting(which: ColumnElement[bool], sign: int) -> dict[str, Upsert]:
    day: ColumnElement[int] = literal_column(
        f"coalesce((time + {SHIFT * DAY}) / {DAY} - {SHIFT}, {UNTIMED_DAY})"
    )
    negative = literal_column("coalesce(value, 0) < 0", Boolean)
    group = (literal_column("coalesce(type, '')", Text), day, negative)
    grouped = select(*group, func.count() * sign).where(which).group_by(*group)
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
        connection.execute(delete(daily_counts).where(daily_counts.c.events == 0))
        transaction.set_state(removals=transaction.state.removals + 1)
    return removed


def counts_by_type(transaction: Transaction) -> dict[str, int]:
    """By each spelling that is stored. Events with no type are under the empty name."""
    query = select(daily_counts.c.type, func.sum(daily_counts.c.events)).group_by("type")
    return {name: int(count) for name, count in transaction.connection.execute(query)}


def counts_by_type_and_day(transaction: Transaction) -> list[tuple[str, int, int]]:
    """A type and day may appear twice."""
    query = select(daily_counts.c.type, daily_counts.c.day, daily_counts.c.events)
    return [(name, day, count) for name, day, count in transaction.connection.execute(query)]
