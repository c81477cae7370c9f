"""Deletes many events in short transactions, so that other writes and lists go on meanwhile."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from sqlalchemy import ColumnElement, delete, exists, select

from app.store.daily_counts import remove_interactions
from app.store.engine.bulk import JsonAgg, in_array
from app.store.engine.database import Database, Transaction
from app.store.id_map import set_orphaned, touch_users
from app.store.schema import daily_counts, interactions, items, users
from deepcf.arrays import Ints
from deepcf.data.events import DAY, UNTIMED_DAY

EVENTS_PER_COMMIT, EVENTS_PER_SCAN = 2_000, 200_000
WAL_SECONDS = 1.0


@contextmanager
def yielding() -> Iterator[None]:
    """Pauses after one of many transactions, since the lock is not fair to those who wait."""
    started = time.monotonic()
    yield
    time.sleep((time.monotonic() - started) / 2)


def remove_events(database: Database, seqs: Ints | list[int], item_keys: set[int]) -> Iterator[int]:
    """Yields how many each transaction removed. `item_keys` gains their items."""
    for start in range(0, len(seqs), EVENTS_PER_COMMIT):
        with yielding(), database.write() as transaction:
            some = list(map(int, seqs[start : start + EVENTS_PER_COMMIT]))
            removed = _remove(transaction, some, item_keys)
        yield removed


def _remove(transaction: Transaction, seqs: list[int], item_keys: set[int]) -> int:
    """A user who is left with no event and no merged id goes too."""
    connection, which = transaction.connection, in_array(interactions.c.seq, seqs)
    query = select(JsonAgg(users.c.owner), JsonAgg(interactions.c.item_key)).where(which)
    owners, keys = connection.execute(
        query.join_from(interactions, users, users.c.key == interactions.c.user_key)
    ).one()
    if not owners:
        return 0
    item_keys.update(keys)
    removed, merged = remove_interactions(transaction, which), users.alias("merged")
    touch_users(transaction, set(owners))
    connection.execute(
        delete(users).where(
            in_array(users.c.key, set(owners)),
            ~exists().where(interactions.c.user_key == users.c.key),
            ~exists().where(merged.c.owner == users.c.key, merged.c.key != users.c.key),
        )
    )
    return removed


def prune(database: Database, before: int) -> Iterator[int]:
    """Deletes the events from before a time, and yields how many after each short step."""
    with database.read() as transaction:
        day = daily_counts.c.day
        old = exists().where(day != UNTIMED_DAY, day <= (before - 1) // DAY)
        if not transaction.connection.scalar(select(old)):
            return
        scans = _scans(1, transaction.state.last_interaction)
    for scan in scans:
        with database.read() as transaction:
            query = select(JsonAgg(interactions.c.seq)).where(scan, interactions.c.time < before)
            seqs = transaction.connection.execute(query).scalar_one()
        yield 0
        yield from remove_events(database, seqs, set())
    database.truncate_wal(WAL_SECONDS)


def hide_orphans(database: Database, keys: Collection[int]) -> None:
    """Hides those of these items that have no events and no catalogue entry."""
    with database.read() as transaction:
        orphans, last = _bare(transaction, keys), transaction.state.last_interaction
        orphans = _without_events(transaction, orphans, 1)
    if orphans:
        with database.write() as transaction:
            orphans = _without_events(transaction, _bare(transaction, orphans), last + 1)
            set_orphaned(transaction, orphans, orphaned=True)


def _bare(transaction: Transaction, keys: Collection[int]) -> set[int]:
    bare = (in_array(items.c.key, keys), items.c.added.is_(None), ~items.c.deleted)
    return set(transaction.connection.scalars(select(items.c.key).where(*bare)))


def _without_events(transaction: Transaction, keys: set[int], first: int) -> set[int]:
    for scan in _scans(first, transaction.state.last_interaction):
        if keys:
            named = select(interactions.c.item_key).where(scan).distinct()
            keys = keys.difference(transaction.connection.scalars(named))
    return keys


def _scans(first: int, last: int) -> list[ColumnElement[bool]]:
    starts = range(first, last + 1, EVENTS_PER_SCAN)
    return [interactions.c.seq.between(start, start + EVENTS_PER_SCAN - 1) for start in starts]
