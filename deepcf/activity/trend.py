"""What is popular now, at the time scale that suits the site's traffic."""

from functools import partial

import numpy as np
from cachetools import LRUCache

from deepcf.activity.clock import LONG_AGO, QUORUM, elapsed
from deepcf.activity.counts import counts_since
from deepcf.activity.state import NO_KEYS, Activity, PerItem, Version
from deepcf.activity.tables import ALL_TIME, ITEM, N_COUNTS, Tables
from deepcf.arrays import Bools, Floats, Ints, distinct
from deepcf.data.events import DAY
from deepcf.jit import kernel
from deepcf.topk import IDENTITY_KEYS, top_k_indices

# A half-life gets half of the weight that the shorter ones have left, once its leading item has
# this many people. Fewer than that are mostly noise.
ENOUGH_PEOPLE, STEEPNESS = 12.0, 3
CACHED_WINDOWS = 8
# An item that several people had, and then nobody for this many active days, has stopped selling.
DORMANT_DAYS = 70


class Trend:
    """Scores are in people, by item key. A mostly disliked item lies between -0.5 and 0."""

    def __init__(self, activity: Activity) -> None:
        self.activity = activity
        self._peaks = np.zeros(N_COUNTS)
        self._weights: Floats = np.zeros(N_COUNTS)
        self._version: Version | None = None
        self._scores = self._blended()
        self._leaders: tuple[PerItem | None, Version | None, Ints] = None, None, NO_KEYS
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
        return self._scores()

    def leaders(self, count: int) -> Ints:
        """The items with the best scores. While scores only rise, few need a second look."""
        scores = self.scores()
        source, version, best = self._leaders
        changed = self.activity.changed_since(version)
        if source is not self._scores or changed is None or len(best) != min(count, len(scores)):
            best = top_k_indices(scores, IDENTITY_KEYS, np.ones(len(scores), dtype=bool), count)
        elif len(changed):
            best = distinct(np.append(best, changed))
            best = best[np.argsort(-scores[best], kind="stable")[:count]]
        self._leaders = self._scores, self.activity.version, best
        return best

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
