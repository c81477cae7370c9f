"""The live state. It is a function of the stored events, whatever order they came in."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from deepcf.activity import counts, updates
from deepcf.activity.clock import QUORUM, day_of, latest_people, tick_after
from deepcf.activity.tables import ITEM, NEVER, TIE, USER, WEIGHT, Tables
from deepcf.arrays import Bools, Ints, distinct
from deepcf.data.events import EARLIEST_TIME, SIGNED_WEIGHTS, Events, Role
from deepcf.data.reversals import in_effect

HALVES = (2 * SIGNED_WEIGHTS).astype(np.int32)
# After this many small changes, what is derived from the state is computed again in full.
MAX_CHANGES = 500
# Given some events, it gives all the events of the same people and items.
type PairReader = Callable[[Events], Events]
type Version = tuple[int, int]
NO_KEYS = np.zeros(0, dtype=np.int32)


class Activity:
    """Each person counts once for an item, at the time of their latest event on it."""

    def __init__(self, catalogued: Bools) -> None:
        self.tables, self._used = Tables.empty(), 1
        self.clock = EARLIEST_TIME
        # The people whose events are newest, the moment that they have reached, and the real time.
        self._leaders: Ints = NO_KEYS
        self._reached, self._now = EARLIEST_TIME, NEVER
        self._epoch, self._changes = 0, list[Ints]()
        self.catalogued = catalogued[:0]
        self.set_catalogue(catalogued)

    @classmethod
    def of(cls, events: Events, catalogued: Bools) -> Self:
        """`catalogued` has a place for every item, and marks those that the shop has listed."""
        activity = cls(catalogued)
        activity.replace(events)
        return activity

    def __len__(self) -> int:
        return len(self.catalogued)

    @property
    def version(self) -> Version:
        return self._epoch, len(self._changes)

    def changed_since(self, version: Version | None) -> Ints | None:
        """The items that are new or have gained people. None if anything else has changed."""
        if version is None or version[0] != self._epoch:
            return None
        return np.concatenate([NO_KEYS, *self._changes[version[1] :]])

    def confirmed(self, items: Ints) -> Bools:
        """Whether each is known to be real. Anyone who can send an event can invent an id."""
        return self.catalogued[items] | (self.tables.people[items] >= QUORUM)

    def set_catalogue(self, catalogued: Bools) -> None:
        before, self.catalogued = self.catalogued, catalogued.copy()
        self.tables = self.tables.with_room(self._used, 0, 0, len(self))
        differing = np.flatnonzero(before != catalogued[: len(before)])
        changed = np.append(differing, np.arange(len(before), len(self))).astype(np.int32)
        self._note(changed if catalogued[differing].all() else None)

    def set_time(self, now: int) -> None:
        """The clock never runs ahead of the real time, however many events are dated later."""
        self._now = now
        self._move_clock(calendar_changed=False)

    def add(self, events: Events, read_pairs: PairReader) -> None:
        """Takes new events. What a return or a dislike undoes depends on the older ones too."""
        if not len(events):
            return
        found = self._entries_for(events)
        if (undoing := self.tables.reversed_[found]).any():
            self._change(found[~undoing], events[~undoing], None)
            self.replace(read_pairs(events[undoing]))
        else:
            self._change(found, events, None)

    def replace(self, events: Events) -> None:
        """Takes all the events of some people and items."""
        if len(events):
            found, kept = self._entries_for(events), in_effect(events)
            kept &= events.role != Role.UNDONE
            self._change(found[kept], events if kept.all() else events[kept], found)

    def forget(self, users: Ints) -> None:
        """Leaves nothing of these people."""
        tables, users = self.tables, users[users < len(self.tables.newest[USER])].astype(np.int32)
        theirs = updates.entries_of(tables, users)
        self._change(theirs[:0], Events.of([], []), theirs)
        undone = np.flatnonzero(tables.reversed_[: self._used])  # some of them are in no list
        theirs = np.append(theirs, undone[np.isin(tables.entries[undone, USER], users)])
        tables.entries[theirs] = (-1, -1, 0, 0, 0, 0, 0, 0)
        tables.latest[theirs] = tables.earliest[theirs] = 0

    def _entries_for(self, events: Events) -> Ints:
        users = int(events.user[-1]) + 1
        self.tables = self.tables.with_room(self._used, self._used + len(events), users, len(self))
        found, self._used = updates.find_or_add(self.tables, self._used, events.user, events.item)
        self.tables.reversed_[found[events.weight == 0]] = True
        return found

    def _change(self, found: Ints, events: Events, emptied: Ints | None) -> None:
        """Empties some entries, and then adds each event to the entry found for it."""
        tables = self.tables
        changed, lost_day = updates.detach(
            tables, found if emptied is None else emptied, self.clock
        )
        had_any = emptied is not None and tables.entries[changed, WEIGHT].any()
        if emptied is not None:
            updates.clear(tables, changed)
        updates.merge(tables, found, events.moment, HALVES.take(events.role))
        if len(changed) > 1:
            order = np.lexsort((tables.entries[changed, TIE], tables.latest[changed]))
            changed = changed[order[::-1]]
        gained_day = updates.attach(tables, changed, self.clock)
        users = np.append(self._leaders, tables.entries[changed, USER])
        if had_any and np.isin(users[len(self._leaders) :], self._leaders).any():
            users = np.arange(len(tables.newest[USER]), dtype=np.int32)
        self._leaders, self._reached = latest_people(tables.newest[USER], tables.latest, users)
        self._note(tables.entries[changed, ITEM] if emptied is None else None)
        self._move_clock(calendar_changed=lost_day or gained_day)

    def _move_clock(self, *, calendar_changed: bool) -> None:
        tables, before = self.tables, self.clock
        self.clock = tick_after(min(self._reached, self._now))
        rewritten = before == EARLIEST_TIME != self.clock or self.clock < before
        if calendar_changed:
            active = np.cumsum(tables.daily_people >= QUORUM, dtype=np.int32)
            past = day_of(before - 1) + 1
            rewritten |= not np.array_equal(active[:past], tables.active_days[1 : past + 1])
            tables.active_days[1:] = active
        if rewritten:
            counts.recount(tables, self._used, self.clock)
        elif self.clock > before:
            counts.fade(tables, before, self.clock)
        else:
            return
        self._note(None)

    def _note(self, items: Ints | None) -> None:
        if items is None or len(self._changes) >= MAX_CHANGES:
            self._epoch, self._changes = self._epoch + 1, []
        elif len(items):
            self._changes.append(items)


class PerItem:
    """An array with a value for each item, computed again only for the items that have changed."""

    def __init__(self, activity: Activity, compute: Callable[[Ints], NDArray[Any]]) -> None:
        self._activity, self._compute = activity, compute
        self._version: Version | None = None
        self._values: NDArray[Any] = NO_KEYS

    def __call__(self) -> NDArray[Any]:
        activity = self._activity
        if self._version != activity.version:
            if (changed := activity.changed_since(self._version)) is None:
                self._values = self._compute(np.arange(len(activity), dtype=np.int32))
            else:
                if added := len(activity) - len(self._values):
                    self._values = np.pad(self._values, (0, added))
                changed = distinct(changed)
                self._values[changed] = self._compute(changed)
            self._version = activity.version
        return self._values
