"""The live state as a server would have had it, while the held-out events arrive."""

from bisect import bisect_left

import numpy as np

from deepcf.activity.orders import Orders, follow
from deepcf.activity.state import Activity
from deepcf.activity.trend import Trend
from deepcf.activity.window import Window
from deepcf.arrays import Ints, distinct, ranges
from deepcf.data.events import Events
from training.data.splits import Split


class Timeline:
    """It starts at the end of the training events. Only a replay ever moves on from there."""

    def __init__(self, split: Split, n_items: int, *, with_orders: bool = False) -> None:
        catalogued = np.zeros(n_items, dtype=bool)
        catalogued[split.catalogued] = True
        self._window, self._train = Window.of(split.train), split.train
        self.trend = Trend(Activity.of(self._window.select(split.train), catalogued))
        self.orders = Orders(self._window.select(split.train)) if with_orders else None
        self._holdout = holdout = self._window.select(split.holdout)
        self._order = np.lexsort((holdout.user, holdout.moment))[: len(holdout) * split.is_replay]
        self._steps = list(
            zip(
                *(column[self._order].tolist() for column in (holdout.moment, holdout.user)),
                strict=True,
            )
        )
        self._revealed, self._count = np.zeros(len(holdout), dtype=bool), 0

    def reveal_before(self, moment: int, user: int) -> None:
        """The steps of one moment arrive in the order of their users."""
        if (end := bisect_left(self._steps, (moment, user))) > self._count:
            rows, self._count = np.sort(self._order[self._count : end]), end
            self._revealed[rows] = True
            follow(self.trend.activity, self.orders, self._holdout[rows], self._read_pairs)

    def _read_pairs(self, some: Events) -> Events:
        older, newer = (_of_same_pairs(events, some) for events in (self._train, self._holdout))
        before = self._window.select(self._train[older])
        return Events.join([before, self._holdout[newer[self._revealed[newer]]]])


def _of_same_pairs(events: Events, some: Events) -> Ints:
    users = distinct(some.user)
    starts, ends = events.user.searchsorted(users), events.user.searchsorted(users, "right")
    rows = ranges(starts, ends - starts)
    return rows[np.isin(events[rows].pair, some.pair)]
