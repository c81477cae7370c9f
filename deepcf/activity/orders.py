"""Which items share an order. Where events have no order id, a step is an order."""

from enum import IntEnum

import numpy as np

from deepcf.activity.clock import elapsed
from deepcf.activity.state import NO_KEYS, Activity, PairReader
from deepcf.activity.tables import ITEM, OLDER, TIE, USER, Tables
from deepcf.arrays import Floats, Ints
from deepcf.data.events import DAY, EARLIEST_TIME, Events, Role
from deepcf.data.reversals import in_effect
from deepcf.jit import kernel, log1p

# The share of a basket item's orders that hold the other item: its mean and its best over the
# basket, the mean with older orders fading, the mean of that one's logarithm, and the share among
# the orders that are most like the whole basket.
Shared = IntEnum("Shared", "MEAN BEST RECENT RECENT_LOG ALIKE", start=0)
N_SHARED = len(Shared)
# The latest orders that are read for an item, and how many more may be passed over.
ORDERS_READ, ORDERS_SKIPPED = 150, 450
MAX_LINES = 100  # a larger order says nothing about what goes with what
HALF_LIFE, PRIOR_ORDERS, SHARE_UNIT = 60 * DAY, 3, 0.01
MAX_WAITING = 200


class _Lines(Activity):
    """The live state's linked lists, with orders in the place of people."""

    def __init__(self) -> None:
        super().__init__(np.zeros(0, dtype=bool))
        self.set_time(EARLIEST_TIME)  # its counts are not read, so they need not fade
        self.order_keys: Ints = np.zeros(0, np.int64)

    def _entries_for(self, events: Events) -> Ints:
        """An order's number depends on when it arrived, so its key breaks ties instead."""
        if (size := int(events.item.max()) + 1) > len(self):
            self.set_catalogue(np.zeros(size + size // 8, dtype=bool))
        found = super()._entries_for(events)
        self.tables.entries[found, TIE] = (self.order_keys[events.user] >> 32) ^ events.item
        return found


class Orders:
    """Like the live state, it is a function of the stored events."""

    def __init__(self, events: Events) -> None:
        self._lines, self._waiting = _Lines(), list[Events]()
        self._owners: Ints = NO_KEYS  # the user of each order, or -1
        self._slots, self._size = np.zeros(1, np.int32), 1  # 0 is no order
        self.replace(events)

    @property
    def tables(self) -> Tables:
        if self._waiting:
            events, self._waiting = Events(*Events.columns(self._waiting)), []
            self._lines.add(self._numbered(events[events.consumed]), lambda lines: lines)
        return self._lines.tables

    def add(self, events: Events) -> None:
        """Takes new events. They wait until they are needed, as many sites never ask."""
        self._waiting.append(events)
        if len(self._waiting) > MAX_WAITING or len(events) > MAX_WAITING:
            _ = self.tables

    def replace(self, events: Events) -> None:
        """Takes all the events of some people and items, whose returns may undo some lines."""
        _, consumed = self.tables, events.consumed
        roles = np.where(in_effect(events), np.int8(Role.CONSUMED), np.int8(Role.UNDONE))
        self._lines.replace(self._numbered(events[consumed], roles[consumed]))

    def forget(self, users: Ints) -> None:
        _, theirs = self.tables, np.flatnonzero(np.isin(self._owners, users))
        self._lines.forget(theirs)
        self._owners[theirs], self._lines.order_keys[theirs] = -1, 0

    def shared_with(self, basket: Ints, clock: Activity) -> tuple[Ints, Floats]:
        """The items that share orders with the basket's, and their features [items, N_SHARED]."""
        tables = self.tables
        known = basket[basket < len(tables.people)].astype(np.int32)
        starts, orders, sizes, ages = _latest_orders(
            tables, clock.tables.active_days, clock.clock, known
        )
        fresh, of_item = 0.5 ** np.minimum(ages / HALF_LIFE, 10), np.diff(starts)
        _, places, overlaps = np.unique(orders, return_inverse=True, return_counts=True)
        weights = np.column_stack(
            [sizes**-0.5, fresh / sizes, overlaps[places] ** 3 * fresh**0.5 / sizes**2]
        )
        # The first two become shares of each item's orders, and the last of all the orders.
        totals = np.diff(np.pad(weights.cumsum(0), ((1, 0), (0, 0)))[starts], axis=0)
        totals[:, :2] *= 1 + PRIOR_ORDERS / of_item.clip(1)[:, None]
        totals[:, 2] = totals[:, 2].sum()
        weights /= totals.repeat(of_item, 0) * SHARE_UNIT
        room = min(int(sizes.sum()), len(tables.people))
        items, found = _shares(tables, starts, orders, weights, room)
        found[:, [Shared.MEAN, Shared.RECENT, Shared.RECENT_LOG]] /= len(basket)
        logs = np.log1p(found)
        logs[:, Shared.RECENT_LOG] = found[:, Shared.RECENT_LOG]
        return items, logs

    def _numbered(self, events: Events, roles: Ints | None = None) -> Events:
        """With each line's order in the place of its user."""
        lines, keys = self._lines, order_keys(events)
        if (most := self._size + int(np.count_nonzero(np.diff(keys, prepend=0)))) > len(
            self._owners
        ):
            more = (0, most + most // 8 - len(self._owners))
            self._owners = np.pad(self._owners, more, constant_values=-1)
            lines.order_keys = np.pad(lines.order_keys, more)
            self._slots = np.zeros(1 << int(2 * len(self._owners)).bit_length(), np.int32)
            _number(self._slots, lines.order_keys, lines.order_keys[1 : self._size].copy(), 1)
        numbers, self._size = _number(self._slots, lines.order_keys, keys, self._size)
        self._owners[numbers] = events.user
        roles = np.full(len(events), Role.CONSUMED, np.int8) if roles is None else roles
        # An undone line comes before the others of its order, so that it does not undo those too.
        rows = np.lexsort((roles == Role.CONSUMED, numbers))
        plain = np.full(len(events), np.nan, np.float32), np.zeros_like(roles), events.order
        return Events(numbers[rows], events.item[rows], events.moment[rows], roles[rows], *plain)


def follow(activity: Activity, orders: Orders | None, new: Events, read_pairs: PairReader) -> None:
    """Gives both the new events, and then all that is read again because some are undone."""

    def read_for_both(some: Events) -> Events:
        events = read_pairs(some)
        if orders:
            orders.replace(events)
        return events

    if orders:
        orders.add(new)
    activity.add(new, read_for_both)


def order_keys(events: Events) -> Ints:
    """Equal for the events of one order."""
    within = np.where(events.order == 0, events.moment, events.order + np.int64(2**62))
    keys = within * 0x1E3779B97F4A7C15
    return np.asarray(((keys ^ keys >> 31) + events.user) * 0x2545F4914F6CDD1D | 1)


@kernel
def _number(slots: Ints, known: Ints, keys: Ints, size: int) -> tuple[Ints, int]:
    """The number of each key in a hash table of those `known`, and the new size of that."""
    numbers, last = np.zeros(len(keys), dtype=np.int32), len(slots) - 1
    for at, key in enumerate(keys):
        if not key:  # a forgotten order keeps its number
            size += 1
            continue
        slot = key >> 32 & last
        while slots[slot] and known[slots[slot]] != key:
            slot = slot + 1 & last
        if not slots[slot]:
            slots[slot], known[size], size = size, key, size + 1
        numbers[at] = slots[slot]
    return numbers, size


@kernel
def _latest_orders(
    tables: Tables, days: Ints, clock: int, basket: Ints
) -> tuple[Ints, Ints, Ints, Floats]:
    """Where each item's orders of several lines start, and those with their sizes and ages."""
    entries, most, count = tables.entries, ORDERS_READ * len(basket), 0
    starts, ages = np.zeros(len(basket) + 1, np.int32), np.zeros(most, np.float32)
    orders, sizes = np.zeros(most, np.int32), np.zeros(most, np.int32)
    for at, item in enumerate(basket):
        entry = tables.newest[ITEM][item]
        for _ in range(ORDERS_READ + ORDERS_SKIPPED):
            if not entry or count == starts[at] + ORDERS_READ:
                break
            line, size = tables.newest[USER][entries[entry, USER]], 0
            while line and size <= MAX_LINES:
                line, size = entries[line, OLDER + USER], size + 1
            if 1 < size <= MAX_LINES:
                orders[count], sizes[count] = entries[entry, USER], size
                ages[count], count = elapsed(days, tables.latest[entry], clock), count + 1
            entry = entries[entry, OLDER + ITEM]
        starts[at + 1] = count
    return starts, orders[:count], sizes[:count], ages[:count]


@kernel
def _shares(
    tables: Tables, starts: Ints, orders: Ints, weights: Floats, room: int
) -> tuple[Ints, Floats]:
    """Sums the orders' weights for each of their items, one item of the basket at a time."""
    entries, places, items, size = tables.entries, tables.cursors[ITEM], np.zeros(room, np.int32), 0
    found, sums = np.zeros((room, N_SHARED), np.float32), np.zeros((room, 2), np.float32)
    for source in range(len(starts) - 1):
        for at in range(starts[source], starts[source + 1]):
            entry = tables.newest[USER][orders[at]]
            while entry:
                item, entry = entries[entry, ITEM], entries[entry, OLDER + USER]
                if not places[item]:
                    items[size], places[item], size = item, size + 1, size + 1
                sums[places[item] - 1, 0] += weights[at, 0]
                sums[places[item] - 1, 1] += weights[at, 1]
                found[places[item] - 1, Shared.ALIKE.value] += weights[at, 2]
        for place in range(size):
            found[place, Shared.MEAN.value] += sums[place, 0]
            found[place, Shared.BEST.value] = max(found[place, Shared.BEST.value], sums[place, 0])
            found[place, Shared.RECENT.value] += sums[place, 1]
            found[place, Shared.RECENT_LOG.value] += log1p(sums[place, 1])
            sums[place, 0] = sums[place, 1] = 0
    for place in range(size):
        places[items[place]] = 0
    return items[:size], found[:size]
