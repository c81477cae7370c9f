"""How much is stored, at a cost that does not grow with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import Column, ColumnElement, func, select

from app.schemas.fields import EPOCH
from app.schemas.usual_types import RoleName
from app.store.daily_counts import counts_by_type
from app.store.engine.bulk import in_array
from app.store.engine.database import Transaction
from app.store.event_types import read_roles
from app.store.id_map import NAMED
from app.store.schema import daily_counts, items, users
from deepcf.data.events import UNTIMED_DAY

COUNTED_KEYS = 250_000
SAMPLED_RUNS, RUN_LENGTH = 1_000, 10  # neighbours share a page, so a run costs what one key does
ROWS_PER_PAGE = 250_000


@dataclass(frozen=True)
class Count:
    count: int
    exact: bool


@dataclass(frozen=True)
class Totals:
    users: Count
    items: Count
    events: Count


@dataclass(frozen=True)
class Day:
    day: date | None  # None for the untimed events
    events: int


@dataclass(frozen=True)
class Days:
    days: list[Day]
    next_cursor: int | None


def totals(transaction: Transaction) -> Totals:
    """Without guests, merged ids and deleted items."""
    state = transaction.state
    return Totals(
        _count(transaction, users.c.key, range(state.next_user), NAMED),
        _count(transaction, items.c.key, range(state.next_item), ~items.c.deleted),
        Count(sum(counts_by_type(transaction).values()), exact=True),
    )


def events_by_day(
    transaction: Transaction, overrides: Mapping[str, RoleName], cursor: int | None
) -> Days:
    """Newest first, and whole days only. It leaves out the events that undo another."""
    roles = read_roles(transaction, overrides)
    undoing = [name for name in counts_by_type(transaction) if roles.of(name) == "undone"]
    connection, day = transaction.connection, daily_counts.c.day
    page = [] if cursor is None else [day < cursor]
    oldest = connection.scalar(
        select(day).where(*page).order_by(day.desc()).offset(ROWS_PER_PAGE).limit(1)
    )
    if oldest is not None:
        page.append(day >= oldest)
    events = func.sum(daily_counts.c.events)
    kept = ~daily_counts.c.negative & daily_counts.c.type.not_in(undoing)
    query = select(day, events).where(*page, kept)
    query = query.group_by(day).order_by(day.desc())
    days = [
        Day(None if number == UNTIMED_DAY else EPOCH.date() + timedelta(number), int(count))
        for number, count in connection.execute(query)
    ]
    return Days(days, None if oldest == UNTIMED_DAY else oldest)


def _count(
    transaction: Transaction, key: Column[int], given_out: range, *which: ColumnElement[bool]
) -> Count:
    """Erasures leave gaps among the keys, so their number alone is too high."""
    connection, query = transaction.connection, select(func.count(key)).where(*which)
    if len(given_out) <= COUNTED_KEYS:
        return Count(connection.execute(query).scalar_one(), exact=True)
    starts = (len(given_out) * run // SAMPLED_RUNS for run in range(SAMPLED_RUNS))
    sample = [one for start in starts for one in given_out[start : start + RUN_LENGTH]]
    found = connection.execute(query.where(in_array(key, sample))).scalar_one()
    return Count(round(len(given_out) * found / len(sample)), exact=False)
