"""One entry for each person and item, in two linked lists: the person's and the item's.

Both lists run in time order, so the state does not depend on the order in which events arrived.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from deepcf.arrays import Bools, Floats, Ints
from deepcf.data.events import DAY
from deepcf.jit import kernel

MINUTE, HOUR = DAY // 1440, DAY // 24
HALF_LIVES = {
    "10_minutes": 10 * MINUTE,
    "1_hour": HOUR,
    "6_hours": 6 * HOUR,
    "1_day": DAY,
    "3_days": 3 * DAY,
    "14_days": 14 * DAY,
    "90_days": 90 * DAY,
}
ALL_TIME, N_COUNTS = len(HALF_LIVES), len(HALF_LIVES) + 1
# An entry's columns. USER and ITEM also name its two lists, whose links are at OLDER + that name
# and NEWER + that name. TIE orders the entries of one moment. WEIGHT is in halves of a person.
USER, ITEM, OLDER, NEWER, TIE, WEIGHT = 0, 1, 2, 4, 6, 7
N_LISTS, NEVER = 2, 2**62
# The calendar runs from before 1900 to after 2200.
FIRST_DAY, N_DAYS = -26_000, 112_000


class Tables(NamedTuple):
    """Entry 0 is never used, so that 0 can mean none."""

    entries: Ints  # [entries, 8]
    latest: Ints  # [entries], the moment of the latest event that is in effect
    earliest: Ints  # [entries]
    reversed_: Bools  # [entries], whether it has had a return or a dislike
    slots: Ints  # a hash table of entries, by person and item
    newest: tuple[Ints, Ints]  # the head of each person's list, and of each item's
    cursors: tuple[Ints, Ints]  # scratch space for each person and item, zero between calls
    counts: Floats  # [items, N_COUNTS], of people, at each half-life
    people: Ints  # [items], with a positive entry
    first_seen: Ints  # [items]
    daily_people: Ints  # [N_DAYS]
    active_days: Ints  # [N_DAYS + 1], before each day

    @classmethod
    def empty(cls) -> Self:
        def zeros(size: int, dtype: type = np.int32) -> NDArray[Any]:
            return np.zeros(size, dtype)

        return cls(
            np.zeros((1, 8), np.int32),
            zeros(1, np.int64),
            zeros(1, np.int64),
            zeros(1, bool),
            zeros(2),
            (zeros(0), zeros(0)),
            (zeros(0), zeros(0)),
            np.zeros((0, N_COUNTS)),
            zeros(0),
            zeros(0, np.int64),
            zeros(N_DAYS),
            zeros(N_DAYS + 1),
        )

    def with_room(self, used: int, entries: int, users: int, items: int) -> Tables:
        """For this many entries, users and items. The first `used` entries are taken."""
        sizes = len(self.entries), len(self.newest[USER]), len(self.people)
        if entries <= sizes[0] and users <= sizes[1] and items <= sizes[2]:
            return self
        rows, slots = _grown(self.entries, entries), self.slots
        if 1.5 * len(rows) > len(slots):
            slots = _hash_table(self.entries[:used], 1 << int(1.5 * len(rows)).bit_length())
        return self._replace(
            entries=rows,
            latest=_grown(self.latest, entries),
            earliest=_grown(self.earliest, entries),
            reversed_=_grown(self.reversed_, entries),
            slots=slots,
            newest=(_grown(self.newest[USER], users), _grown(self.newest[ITEM], items)),
            cursors=(_grown(self.cursors[USER], users), _grown(self.cursors[ITEM], items)),
            counts=_grown(self.counts, items),
            people=_grown(self.people, items),
            first_seen=_grown(self.first_seen, items, NEVER),
        )


def _grown(array: NDArray[Any], size: int, fill: int = 0) -> NDArray[Any]:
    if size <= len(array):
        return array
    grown = np.full((size + size // 8 + 64, *array.shape[1:]), fill, array.dtype)
    grown[: len(array)] = array
    return grown


@kernel
def tie_of(user: int, item: int) -> int:
    """Differs for two items of one person and for two people of one item, and favours none."""
    return np.int32((np.int64(item) + np.int64(user) * 40_503) * 2_654_435_761)  # type: ignore[return-value]


@kernel
def slot_of(entries: Ints, slots: Ints, user: int, item: int) -> int:
    """Where this person and item's entry is, or belongs."""
    last = len(slots) - 1
    slot = (np.int64(user) << 32 | item) * 0x1E3779B97F4A7C15 >> 33 & last
    while slots[slot] and (
        entries[slots[slot], USER] != user or entries[slots[slot], ITEM] != item
    ):
        slot = slot + 1 & last
    return int(slot)


@kernel
def _hash_table(entries: Ints, size: int) -> Ints:
    slots = np.zeros(size, dtype=np.int32)
    for entry in range(1, len(entries)):
        if entries[entry, USER] >= 0:  # not erased
            slots[slot_of(entries, slots, entries[entry, USER], entries[entry, ITEM])] = entry
    return slots
