"""What is popular lately, by exponential decay that pauses while there are no events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from deepcf.arrays import Bools, Floats, Ints
from deepcf.data.events import DAY, SIGNED_WEIGHTS, UNTIMED_DAY
from deepcf.data.histories import Histories

HALF_LIFE_DAYS = 7.0
# A day also needs its share of this many events a week to count as passed. So a few events
# after an idle year leave the list as it was.
EVENTS_PER_DAY = 150.0
# All-time popularity is blended in, scaled so that the best-seller counts as this many recent
# events.
BEST_SELLER_EVENTS = 20.0


@dataclass(frozen=True)
class DailyCounts:
    """Weighted counts of people, with dislikes against. An item and day may appear many times."""

    item: Ints
    day: Ints  # days since 1970, or UNTIMED_DAY
    weight: Floats

    @classmethod
    def of(cls, histories: Histories) -> Self:
        """A user counts once for an item in each role, on the day of their latest such event."""
        events = histories.where(~histories.superseded).events
        day = np.where(events.timed, events.moment // DAY, UNTIMED_DAY).astype(np.int32)
        return cls(events.item, day, SIGNED_WEIGHTS.take(events.role))

    @classmethod
    def join(cls, parts: Sequence["DailyCounts"]) -> Self:
        columns = zip(*((part.item, part.day, part.weight) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __getitem__(self, rows: Bools) -> Self:
        return type(self)(self.item[rows], self.day[rows], self.weight[rows])

    def __neg__(self) -> Self:
        return type(self)(self.item, self.day, -self.weight)

    def timed(self) -> Self:
        return self[self.day != UNTIMED_DAY]

    def by_day(self) -> tuple[Ints, Floats]:
        """Of timed counts: the days in order, and the total of each."""
        first = self.day.min(initial=-UNTIMED_DAY - 1)
        totals = np.bincount(self.day - first, self.weight).astype(np.float64)
        days = np.flatnonzero(np.bincount(self.day - first))
        return (days + first).astype(np.int32), totals[days]

    def popularity(self, n_items: int) -> Floats:
        return np.bincount(self.item, self.weight, n_items).astype(np.float32)

    def trend(self, n_items: int, half_life: float = HALF_LIFE_DAYS) -> Floats:
        popularity, timed = self.popularity(n_items), self.timed()
        days, totals = timed.by_day()
        decay = decays(days, totals, half_life)[np.searchsorted(days, timed.day)]
        recent = np.bincount(timed.item, timed.weight * decay, n_items)
        return with_all_time(recent.astype(np.float32), popularity)


def decays(days: Ints, totals: Floats, half_life: float = HALF_LIFE_DAYS) -> Floats:
    """How much an event of each day counts on the last of them."""
    active, passed = totals > 0, np.zeros(len(days))
    gaps = np.diff(days[active], prepend=days[active][:1])
    passed[active] = np.minimum(gaps, totals[active] / EVENTS_PER_DAY)
    clock = np.cumsum(passed)
    return np.asarray(np.exp2((clock - clock[-1:]) / half_life))


def with_all_time(recent: Floats, popularity: Floats) -> Floats:
    """The trend, in place of `recent`. An item that is mostly disliked lies between -0.5 and 0."""
    share = min(1.0, BEST_SELLER_EVENTS / float(popularity.max(initial=1.0)))
    np.maximum(recent, 0, out=recent)
    recent += popularity * np.float32(share)
    unloved = np.flatnonzero(popularity <= 0)
    recent[unloved] = popularity[unloved] / (2 - 2 * popularity[unloved])
    return recent
