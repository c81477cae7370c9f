"""Changes to the tables. An entry is taken out of its lists, changed, and then put back."""

import numpy as np

from deepcf.activity.clock import QUORUM, day_of, elapsed
from deepcf.activity.counts import add_count
from deepcf.activity.tables import (
    ITEM,
    N_LISTS,
    NEVER,
    NEWER,
    OLDER,
    TIE,
    USER,
    WEIGHT,
    Tables,
    slot_of,
    tie_of,
)
from deepcf.arrays import Ints
from deepcf.data.events import EARLIEST_TIME
from deepcf.jit import kernel

DETACHED = -1  # in place of a link, while an entry is being changed


@kernel
def find_or_add(tables: Tables, used: int, users: Ints, items: Ints) -> tuple[Ints, int]:
    """The entry of each person and item, and how many entries are then in use."""
    entries, slots, found = tables.entries, tables.slots, np.empty(len(users), dtype=np.int32)
    for at in range(len(users)):
        user, item = users[at], items[at]
        slot = slot_of(entries, slots, user, item)
        if not slots[slot]:
            entries[used, USER], entries[used, ITEM] = user, item
            entries[used, TIE], slots[slot] = tie_of(user, item), used
            used += 1
        found[at] = slots[slot]
    return found, used


@kernel
def entries_of(tables: Tables, users: Ints) -> Ints:
    found = []
    for user in users:
        entry = tables.newest[USER][user]
        while entry:
            found.append(entry)
            entry = tables.entries[entry, OLDER + USER]
    return np.array(found, dtype=np.int32)


@kernel
def detach(tables: Tables, changing: Ints, clock: int) -> tuple[Ints, bool]:
    """Gives the distinct entries, and whether a day may have become idle."""
    entries, latest, counts, days = tables.entries, tables.latest, tables.counts, tables.active_days
    distinct, size, crossed = np.empty_like(changing), 0, False
    for entry in changing:
        if entries[entry, OLDER] == DETACHED:
            continue
        item, halves = entries[entry, ITEM], entries[entry, WEIGHT]
        if halves:
            crossed |= _count_day(entries, latest, tables.daily_people, entry, -1)
            for side in range(N_LISTS):
                older, newer = entries[entry, OLDER + side], entries[entry, NEWER + side]
                _join(entries, tables.newest[side], entries[entry, side], side, older, newer)
            tables.people[item] -= halves > 0
            add_count(counts, item, -halves, elapsed(days, latest[entry], clock))
            if not tables.newest[ITEM][item]:
                counts[item] = 0  # with no rounding error left
        entries[entry, OLDER], distinct[size] = DETACHED, entry
        size += 1
    return distinct[:size], crossed


@kernel
def clear(tables: Tables, detached: Ints) -> None:
    """Empties these entries. That may move the time at which an item was first seen."""
    entries, earliest, first_seen = tables.entries, tables.earliest, tables.first_seen
    for entry in detached:
        item = entries[entry, ITEM]
        if entries[entry, WEIGHT] > 0 and earliest[entry] == first_seen[item]:
            first, other = NEVER, tables.newest[ITEM][item]
            while other and first != earliest[entry]:
                if entries[other, WEIGHT] > 0:
                    first = min(first, earliest[other])
                other = entries[other, OLDER + ITEM]
            first_seen[item] = first
        entries[entry, WEIGHT] = 0


@kernel
def merge(tables: Tables, detached: Ints, moments: Ints, halves: Ints) -> None:
    """Adds an event to each entry. The strongest role counts, and a dislike outweighs them all."""
    entries, latest, earliest = tables.entries, tables.latest, tables.earliest
    for at, entry in enumerate(detached):
        before, weight, moment = entries[entry, WEIGHT], halves[at], moments[at]
        entries[entry, WEIGHT] = max(before, weight) if min(before, weight) >= 0 else -1
        latest[entry] = max(latest[entry], moment) if before else moment
        earliest[entry] = min(earliest[entry], moment) if before else moment


@kernel
def attach(tables: Tables, newest_first: Ints, clock: int) -> bool:
    """Gives whether a day may have become active.

    Each list is searched onwards from the entry that was last put in, so it is read at most once.
    """
    entries, latest, counts, days = tables.entries, tables.latest, tables.counts, tables.active_days
    crossed = False
    for entry in newest_first:
        entries[entry, OLDER] = 0
        item, halves = entries[entry, ITEM], entries[entry, WEIGHT]
        if not halves:
            continue
        place = latest[entry], entries[entry, TIE]
        for side in range(N_LISTS):
            owner, newest, cursors = entries[entry, side], tables.newest[side], tables.cursors[side]
            newer = cursors[owner]
            older = entries[newer, OLDER + side] if newer else newest[owner]
            while older and (latest[older], entries[older, TIE]) > place:
                newer, older = older, entries[older, OLDER + side]
            _join(entries, newest, owner, side, older, entry)
            _join(entries, newest, owner, side, entry, newer)
            cursors[owner] = entry
        crossed |= _count_day(entries, latest, tables.daily_people, entry, 1)
        add_count(counts, item, halves, elapsed(days, latest[entry], clock))
        if halves > 0:
            tables.people[item] += 1
            tables.first_seen[item] = min(tables.first_seen[item], tables.earliest[entry])
    for side in range(N_LISTS):
        cursors = tables.cursors[side]
        for entry in newest_first:
            cursors[entries[entry, side]] = 0
    return crossed


@kernel
def _join(entries: Ints, newest: Ints, owner: int, side: int, older: int, newer: int) -> None:
    if older:
        entries[older, NEWER + side] = newer
    if newer:
        entries[newer, OLDER + side] = older
    else:
        newest[owner] = older


@kernel
def _count_day(entries: Ints, latest: Ints, daily_people: Ints, entry: int, change: int) -> bool:
    """Counts the person of a linked entry on its day, unless another of their entries does."""
    if latest[entry] <= EARLIEST_TIME:
        return False
    day = day_of(latest[entry])
    for link in (OLDER, NEWER):
        other = entries[entry, link + USER]
        if other and latest[other] > EARLIEST_TIME and day_of(latest[other]) == day:
            return False
    daily_people[day] += change
    return bool(daily_people[day] == QUORUM - (change < 0))
