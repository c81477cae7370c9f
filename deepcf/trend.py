"""What is popular lately, on a clock that stands still while nothing happens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from deepcf.arrays import Floats, Ints
from deepcf.events import DAY, Events

HALF_LIFE_DAYS = 7.0
# A day also needs its share of this many events a week to count as passed. So a few events
# after an idle year leave the list as it was.
EVENTS_PER_DAY = 150.0
# All-time popularity is blended in, scaled so that the best-seller counts as this many recent
# events.
BEST_SELLER_EVENTS = 20.0
UNTIMED_DAY = -(2**31)


@dataclass(frozen=True)
class DailyCounts:
    """Weighted counts of positives. An item and day may appear more than once."""

    item: Ints
    day: Ints  # days since 1970, or UNTIMED_DAY
    weight: Floats

    @classmethod
    def of(cls, events: Events) -> Self:
        day = np.where(events.timed, events.moment // DAY, UNTIMED_DAY).astype(np.int32)
        return cls(events.item, day, events.weight)

    @classmethod
    def join(cls, parts: Sequence["DailyCounts"]) -> Self:
        columns = zip(*((part.item, part.day, part.weight) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def popularity(self, n_items: int) -> Floats:
        return np.bincount(self.item, self.weight, n_items).astype(np.float32)

    def trend(self, n_items: int, half_life: float = HALF_LIFE_DAYS) -> Floats:
        popularity = self.popularity(n_items)
        scores = popularity * min(1.0, BEST_SELLER_EVENTS / popularity.max(initial=1.0))
        timed = (self.day != UNTIMED_DAY) & (self.weight > 0)
        if timed.any():
            day, weight = self.day[timed], self.weight[timed]
            day = day - day.min()
            totals = np.bincount(day, weight)
            active = np.flatnonzero(totals)
            clock = np.cumsum(
                np.minimum(np.diff(active, prepend=0), totals[active] / EVENTS_PER_DAY)
            )
            decay = np.zeros(len(totals))
            decay[active] = np.exp2((clock - clock[-1]) / half_life)
            scores = scores + np.bincount(self.item[timed], weight * decay[day], n_items)
        return scores.astype(np.float32)
