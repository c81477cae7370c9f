"""Which events the live state holds. Older evidence is in the checkpoint."""

from typing import NamedTuple, Self

import numpy as np

from deepcf.arrays import Ints
from deepcf.data.events import DAY, EARLIEST_TIME, Events

WINDOW_EVENTS = 2_000_000


class Window(NamedTuple):
    """The newest whole days that have WINDOW_EVENTS between them.

    If all the days have fewer, it also holds the untimed events, or those of a sample of people.
    """

    start: int = EARLIEST_TIME + 1
    stride: int = 1  # the untimed events of every so-manyth person. 0 for none.

    @classmethod
    def fitting(cls, days: Ints, events: Ints, untimed: int) -> Self:
        """From the number of events on each of some days, which are in order."""
        newer = np.cumsum(events[::-1])
        if len(newer) and newer[-1] >= WINDOW_EVENTS:
            return cls(int(days[::-1][np.searchsorted(newer, WINDOW_EVENTS)]) * DAY, 0)
        return cls(stride=1 << (untimed // WINDOW_EVENTS).bit_length())

    @classmethod
    def of(cls, events: Events) -> Self:
        if len(events) < WINDOW_EVENTS:
            return cls()
        days, counts = np.unique(events.moment[events.timed] // DAY, return_counts=True)
        return cls.fitting(days, counts, len(events) - int(counts.sum()))

    def select(self, events: Events) -> Events:
        if self == Window():
            return events
        inside = events.moment >= self.start
        if self.stride:
            inside |= events.user % self.stride == 0
        return events[inside]
