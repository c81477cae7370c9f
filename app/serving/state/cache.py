"""One server process's cache of the database, which follows it by revision number."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future

from app.schemas.roles import Roles
from app.schemas.usual_types import RoleName
from app.serving.process_pool import DbProcessPool
from app.serving.state.catalogue import Catalogue
from app.serving.state.history_cache import HistoryCache
from app.serving.state.trending import (
    LiveTrend,
    RecomputedTrend,
    compute_trend,
    recompute_trend,
    update_trend,
)
from app.store.engine.database import State, Transaction
from app.store.event_arrays import NewEvents, events_after
from app.store.event_types import read_roles
from app.store.items import item_pages
from deepcf.arrays import Floats

log = logging.getLogger("deepcf")
# A worker that is further behind than this many interactions drops its caches.
MAX_NEW_EVENTS = 50_000
# Up to this many interactions, the trend is recomputed at once and not in the background.
MAX_INLINE_RECOMPUTE = 30_000
# Where new events repeat more earlier ones than this, they are left to the background too.
MAX_REPEATED = 5_000
# After recomputing it, the cache waits this many times as long as that took.
RECOMPUTE_PAUSE_FACTOR, RETRY_SECONDS = 9, 5.0


class ServingCache:
    """Not thread-safe: one thread serves from it, and hands slow reading to `pool`."""

    def __init__(self, overrides: Mapping[str, RoleName], pool: DbProcessPool | None) -> None:
        self._overrides, self._pool, self.roles = overrides, pool, Roles(overrides)
        self.catalogue, self.histories = Catalogue(), HistoryCache(self.roles, pool)
        self.state: State | None = None
        self._trend = LiveTrend()
        self._recompute: Future[RecomputedTrend] | None = None
        self._paused_until = 0.0

    def refresh(self, transaction: Transaction) -> NewEvents | None:
        """Gives the interactions that are new, if it has read them."""
        old, new, new_events = self.state, transaction.state, None
        if old is None or (old.items_changed, old.next_item) != (new.items_changed, new.next_item):
            self.catalogue.update(item_pages(transaction, old and old.revision), new.next_item)
        if old is None or old.roles_changed != new.roles_changed:
            self.roles = read_roles(transaction, self._overrides)
        if old is None or not _can_follow(old, new):
            # An erased user leaves every cache, asked about or not.
            self.histories = HistoryCache(self.roles, self._pool)
        elif new.last_interaction > (since := old.last_interaction):
            new_events = NewEvents(since, events_after(transaction, self.roles, since))
            self.histories.extend(new_events.events)
        small = new.last_interaction <= MAX_INLINE_RECOMPUTE or self._pool is None
        if old is None or (small and not _can_follow(old, new)):
            self._trend = compute_trend(transaction, self.roles, partial=self._pool is not None)
        else:
            self._follow_trend(transaction, old)
        self.state = new
        self._recompute_if_stale(transaction)
        return new_events

    def trend(self) -> Floats:
        return self._trend.scores(len(self.catalogue))

    def _follow_trend(self, transaction: Transaction, then: State) -> None:
        self._trend.stale |= not _can_follow(then, transaction.state)
        if 0 < transaction.state.last_interaction - then.last_interaction <= MAX_NEW_EVENTS:
            update_trend(self._trend, transaction, self.roles, then.last_interaction, MAX_REPEATED)

    def _recompute_if_stale(self, transaction: Transaction) -> None:
        if self._recompute is None:
            if self._trend.stale and self._pool and time.monotonic() > self._paused_until:
                self._recompute = self._pool.submit(recompute_trend, self._overrides)
        elif self._recompute.done():
            if error := self._recompute.exception():
                log.warning("Counting the trend failed, and will be tried again: %r", error)
                self._recompute, self._paused_until = None, time.monotonic() + RETRY_SECONDS
            elif self._recompute.result().state.revision <= transaction.state.revision:
                (self._trend, then, seconds), self._recompute = self._recompute.result(), None
                self._paused_until = time.monotonic() + RECOMPUTE_PAUSE_FACTOR * seconds
                self._follow_trend(transaction, then)


def _can_follow(old: State, new: State) -> bool:
    """Whether all that changed in the events is a few new ones."""
    same = (old.removals, old.roles_changed) == (new.removals, new.roles_changed)
    return same and new.last_interaction - old.last_interaction <= MAX_NEW_EVENTS
