"""What is popular now, at the time scale that suits the site's traffic."""

from functools import partial

import numpy as np
from cachetools import LRUCache

from deepcf.activity.clock import LONG_AGO, QUORUM, elapsed
from deepcf.activity.counts import counts_since
from deepcf.activity.state import NO_KEYS, Activity, PerItem, Version
from deepcf.activity.tables import ALL_TIME, ITEM, N_COUNTS, Tables
from deepcf.arrays import Bools, Floats, Ints, distinct
from deepcf.data.events import DAY, EARLIEST_TIME
from deepcf.jit import kernel
from deepcf.topk import IDENTITY_KEYS, top_k_indices

# A half-life gets half of the weight that the shorter ones have left, once its leading item has
# this many people. Fewer than that are mostly noise.
ENOUGH_PEOPLE, STEEPNESS = 12.0, 3
CACHED_WINDOWS = 8
# An item that several people had, and then nobody for this many active days, has stopped selling.
DORMANT_DAYS = 70
N_BEST = 2_000  # so that a filter still leaves some


class _Best:
    """The items with the highest values, in order. While those only rise, few need a new look."""

    def __init__(self, activity: Activity, values: PerItem) -> None:
        self._activity, self._values = activity, values
        self._version: Version | None = None
        self._best: Ints = NO_KEYS

    def __call__(self) -> Ints:
        values, changed = self._values(), self._activity.changed_since(self._version)
        if changed is None:
            everything = np.ones(len(values), dtype=bool)
            self._best = top_k_indices(values, IDENTITY_KEYS, everything, N_BEST)
        elif len(changed):
            best = distinct(np.append(self._best, changed))
            self._best = best[np.argsort(-values[best], kind="stable")[:N_BEST]]
        self._version = self._activity.version
        return self._best


class Trend:
    """Scores are in people, by item key. A mostly disliked item lies between -0.5 and 0."""

    def __init__(self, activity: Activity) -> None:
        self.activity = activity
        self._peaks = np.zeros(N_COUNTS)
        self._weights: Floats = np.zeros(N_COUNTS)
        self._version: Version | None = None
        self._scores = self._blended()
        self._leaders = _Best(activity, self._scores)
        self.youngest = _Best(activity, PerItem(activity, partial(_youth, activity)))
        self._windows = LRUCache[int, PerItem](CACHED_WINDOWS)

    @property
    def peaks(self) -> Floats:
        """The leading item's count at each half-life."""
        activity = self.activity
        if self._version != activity.version:
            if (changed := activity.changed_since(self._version)) is None:
                changed, self._peaks = np.arange(len(activity), dtype=np.int32), np.zeros(N_COUNTS)
            _raise_peaks(self._peaks, activity.tables.counts, changed)
            self._version = activity.version
        return self._peaks

    def scores(self) -> Floats:
        if not np.array_equal(weights := _weights(self.peaks), self._weights):
            self._weights = weights
            self._scores = self._blended()
            self._leaders = _Best(self.activity, self._scores)
        return self._scores()

    def leaders(self) -> Ints:
        """The items with the best scores, best first."""
        self.scores()
        return self._leaders()

    def within(self, span: int) -> Floats:
        """By the people of the last `span` microseconds. The usual trend breaks ties."""
        if span not in self._windows:
            self._windows[span] = PerItem(
                self.activity, partial(_people_within, self.activity, span)
            )
        trend, people = self.scores(), self._windows[span]()
        tie_break = trend / (2 * trend.max(initial=0) + 2)
        scores: Floats = np.maximum(people, 0) + tie_break
        return scores

    def dormant(self, items: Ints) -> Bools:
        return _dormant(self.activity.tables, self.activity.clock, items.astype(np.int32))

    def _blended(self) -> PerItem:
        activity, weights = self.activity, self._weights  # a cycle would keep the tables alive
        return PerItem(activity, lambda items: _blend(activity.tables.counts, weights, items))


def _youth(activity: Activity, items: Ints) -> Floats:
    """Higher for an item that was first seen later, once a second person has had it."""
    tables = activity.tables
    first_seen = np.where(tables.people[items] > 1, tables.first_seen[items], EARLIEST_TIME)
    return (first_seen - activity.clock).astype(np.float32)


def _people_within(activity: Activity, span: int, items: Ints) -> Floats:
    return counts_since(activity.tables, items, activity.clock - span)


@kernel
def _raise_peaks(peaks: Floats, counts: Floats, items: Ints) -> None:
    for item in items:
        for column in range(N_COUNTS):
            peaks[column] = max(peaks[column], np.float32(counts[item, column]))


@kernel
def _weights(peaks: Floats) -> Floats:
    """Of each count. Each is scaled by its peak, so that a long half-life does not outweigh."""
    shares, left = np.zeros(N_COUNTS), 1.0
    for column in range(ALL_TIME):
        odds = (peaks[column] / ENOUGH_PEOPLE) ** STEEPNESS
        shares[column] = left * odds / (1 + odds)
        left -= shares[column]
    shares[ALL_TIME] = left
    scales = np.maximum(peaks, 1.0)
    weights: Floats = shares / scales * (shares * scales).sum()
    return weights


@kernel
def _blend(counts: Floats, weights: Floats, items: Ints) -> Floats:
    scores = np.empty(len(items), dtype=np.float32)
    for at, item in enumerate(items):
        score, overall = 0.0, counts[item, ALL_TIME]
        for column in range(N_COUNTS):
            score += weights[column] * max(counts[item, column], 0.0)
        scores[at] = score if overall > 0 else overall / (2 - 2 * overall)
    return scores


@kernel
def _dormant(tables: Tables, clock: int, items: Ints) -> Bools:
    dormant = np.zeros(len(items), dtype=np.bool_)
    for at, item in enumerate(items):
        if tables.people[item] >= QUORUM:
            idle = elapsed(tables.active_days, tables.latest[tables.newest[ITEM][item]], clock)
            dormant[at] = DORMANT_DAYS * DAY <= idle < LONG_AGO
    return dormant
