"""The live trend, kept up to date without reading every count again."""

import time
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from app.schemas.roles import Roles
from app.schemas.usual_types import RoleName
from app.store.engine.database import Database, State, Transaction
from app.store.event_arrays import changed_pairs, events_after, events_by_id
from app.store.event_types import read_roles
from deepcf.arrays import Floats, Ints
from deepcf.data.histories import Histories
from deepcf.data.popularity import DailyCounts, decays, with_all_time

# Past this many, counts are summed by item, and their days are closed.
MAX_OPEN = 50_000
MAX_PENDING = 200
# Up to this many events are read in the order in which they are stored, which is quickest.
EVENTS_IN_MEMORY = 2_000_000
NO_COUNTS = DailyCounts(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0, np.float32))


class LiveTrend:
    """The same scores as `DailyCounts.trend`, unless it is `stale`.

    Events that fill or leave a quiet day in the past move the trend's clock. If that day is
    closed, the sums can follow only roughly.
    """

    def __init__(self) -> None:
        self.stale = False
        self._pending: list[DailyCounts] = []
        self._pending_rows = 0
        self._open = NO_COUNTS
        self._days: Ints = np.zeros(0, dtype=np.int32)  # those with any event, in order
        self._totals: Floats = np.zeros(0)
        self._popularity = np.zeros(0, dtype=np.float32)
        self._closed = np.zeros(0, dtype=np.float32)  # as of the last closed day
        self._closed_days = 0
        self._scores: Floats | None = None

    @classmethod
    def of(cls, counts: DailyCounts) -> Self:
        trend = cls()
        trend.add(counts)
        trend._absorb()
        trend.stale = False
        return trend

    def add(self, counts: DailyCounts) -> None:
        self._pending.append(counts)
        self._pending_rows += len(counts.item)
        self._scores = None
        if len(self._pending) > MAX_PENDING or self._pending_rows > MAX_OPEN:
            self._absorb()

    def scores(self, n_items: int) -> Floats:
        if self._scores is None or len(self._scores) != n_items:
            self._absorb(n_items)
            recent = self._recent(decays(self._days, self._totals), self._open)
            self._scores = with_all_time(recent, self._popularity)
        return self._scores

    def _absorb(self, n_items: int = 0) -> None:
        counts = DailyCounts.join([NO_COUNTS, *self._pending])
        self._pending, self._pending_rows = [], 0
        if (added := max(n_items, counts.item.max(initial=-1) + 1) - len(self._closed)) > 0:
            self._popularity = np.pad(self._popularity, (0, added))
            self._closed = np.pad(self._closed, (0, added))
        np.add.at(self._popularity, counts.item, counts.weight)
        counts = counts.timed()
        closed = self._closed_days
        late = counts.day <= (self._days[closed - 1] if closed else np.iinfo(np.int32).min)
        if late.any():
            self._add_late(counts[late])
        self._count_days(counts[~late])
        self._open = DailyCounts.join([self._open, counts[~late]])
        if len(self._open.item) > MAX_OPEN:
            # The newest day is still filling. If it is busy, more events cannot move the clock.
            busy = np.count_nonzero(self._open.day == self._days[-1]) > MAX_OPEN // 2
            closed = len(self._days) - (not busy)
            closing = self._open.day <= self._days[closed - 1]
            decay = decays(self._days[:closed], self._totals[:closed])
            self._closed = self._recent(decay, self._open[closing])
            self._open, self._closed_days = self._open[~closing], closed

    def _add_late(self, counts: DailyCounts) -> None:
        closed, open_days = self._closed_days, len(self._days) - self._closed_days
        before = decays(self._days[:closed], self._totals[:closed])
        self._count_days(counts)
        self._closed_days = closed = len(self._days) - open_days
        after = decays(self._days[:closed], self._totals[:closed])
        self.stale |= len(before) != len(after) or not np.allclose(before, after)
        self._add_decayed(self._closed, after, counts)

    def _count_days(self, counts: DailyCounts) -> None:
        days, totals = counts.by_day()
        self._days, at = np.unique(np.append(self._days, days), return_inverse=True)
        self._totals = np.bincount(at, np.append(self._totals, totals)).astype(np.float64)

    def _recent(self, decay: Floats, counts: DailyCounts) -> Floats:
        recent = self._closed * np.float32(decay[self._closed_days - 1] if len(decay) else 0)
        self._add_decayed(recent, decay, counts)
        return recent

    def _add_decayed(self, scores: Floats, decay: Floats, counts: DailyCounts) -> None:
        weight = counts.weight * decay[np.searchsorted(self._days, counts.day)]
        np.add.at(scores, counts.item, weight.astype(np.float32))


class RecomputedTrend(NamedTuple):
    trend: LiveTrend
    state: State
    seconds: float


def compute_trend(transaction: Transaction, roles: Roles, *, partial: bool = False) -> LiveTrend:
    """If `partial`, a large database is counted from its newest events alone, and is `stale`."""
    skipped = max(transaction.state.last_interaction - EVENTS_IN_MEMORY, 0)
    if skipped and not partial:
        parts = events_by_id(transaction, roles)
    else:
        parts = iter([events_after(transaction, roles, skipped, by_id=True)])
    trend = LiveTrend.of(DailyCounts.join([DailyCounts.of(Histories.of(part)) for part in parts]))
    trend.stale = partial and skipped > 0
    return trend


def update_trend(
    trend: LiveTrend, transaction: Transaction, roles: Roles, seq: int, most: int
) -> None:
    """Counts the events after `seq`, in place of their users' earlier ones on the same items."""
    if (changed := changed_pairs(transaction, roles, seq, most)) is None:
        trend.stale = True
        return
    before, after = changed
    trend.add(DailyCounts.of(Histories.of(after)))
    if before is not None:
        trend.add(-DailyCounts.of(Histories.of(before)))


def recompute_trend(database: Database, overrides: Mapping[str, RoleName]) -> RecomputedTrend:
    started = time.monotonic()
    with database.read() as transaction:
        trend = compute_trend(transaction, read_roles(transaction, overrides))
    return RecomputedTrend(trend, transaction.state, time.monotonic() - started)
