"""Event time. It follows the events of several people, and it stands still on idle days."""

import numpy as np

from deepcf.activity.tables import FIRST_DAY, MINUTE, N_DAYS
from deepcf.arrays import Ints
from deepcf.data.events import DAY, EARLIEST_TIME
from deepcf.jit import kernel

# It takes this many people to move the clock, to make a day active, or to confirm an item.
QUORUM = 3
LONG_AGO = 1e17  # microseconds: how long ago an untimed event was


def tick_after(moment: int) -> int:
    """The clock moves by whole minutes, because each move rescales every item's counts."""
    return -(-moment // MINUTE) * MINUTE if moment > EARLIEST_TIME else EARLIEST_TIME


@kernel
def day_of(moment: int) -> int:
    """Its place in the calendar."""
    since = np.uint64(max(moment - FIRST_DAY * DAY, 0))  # unsigned numbers divide more quickly
    return min(np.int64(since // np.uint64(DAY)), N_DAYS - 1)  # type: ignore[return-value]


@kernel
def elapsed(active_days: Ints, moment: int, clock: int) -> float:
    """Microseconds of active days. An event that is ahead of the clock has only just happened."""
    if moment <= EARLIEST_TIME:
        return LONG_AGO
    if moment >= clock:
        return 0.0
    return float(_active_time(active_days, clock) - _active_time(active_days, moment))


@kernel
def _active_time(active_days: Ints, moment: int) -> int:
    day = day_of(moment)
    before, after = active_days[np.uint32(day)], active_days[np.uint32(day + 1)]
    return int(before * DAY + (moment - (day + FIRST_DAY) * DAY) * (after - before))


@kernel
def latest_people(newest: Ints, latest: Ints, users: Ints) -> tuple[Ints, int]:
    """The QUORUM of `users` whose timed events are newest, and the moment that all have reached."""
    people, moments = np.full(QUORUM, -1, dtype=np.int32), np.full(QUORUM, EARLIEST_TIME)
    for user in users:
        if newest[user] and latest[newest[user]] > moments.min() and user not in people:
            place = moments.argmin()
            people[place], moments[place] = user, latest[newest[user]]
    found = people >= 0
    return people[found], moments[found].min() if found.any() else EARLIEST_TIME
