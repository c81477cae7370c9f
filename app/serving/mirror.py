"""One worker's view of the database, proved fresh by one query before each batch."""

import time
from concurrent.futures import Future

from app.roles import Roles
from app.serving.catalogue import Catalogue
from app.serving.history_cache import HistoryCache
from app.serving.sideline import Sideline
from app.serving.trend import LiveTrend, Recount, count_afresh
from app.store.columns import Tail, events_after
from app.store.counts import read_counts
from app.store.database import State, Transaction
from app.store.items import item_pages
from deepcf.arrays import Floats
from deepcf.trend import DailyCounts

# A worker that is further behind than this many interactions starts its caches afresh.
LONGEST_TAIL = 50_000
# To be ready sooner, a worker starts with this many of the newest counts.
FIRST_COUNTS = 2_000_000
# After counting afresh, it rests this many times as long as that took.
REST = 9


class Mirror:
    """Not thread-safe: one thread serves from it, and hands slow reading to `sideline`."""

    def __init__(self, roles: Roles, sideline: Sideline | None) -> None:
        self.roles, self._sideline = roles, sideline
        self.catalogue, self.histories = Catalogue(), HistoryCache(roles, sideline)
        self.state: State | None = None
        self._trend = LiveTrend()
        self._recount: Future[Recount] | None = None
        self._rest_until = 0.0

    def refresh(self, transaction: Transaction) -> Tail | None:
        """Gives the interactions that are new, if it has read them."""
        old, new, tail = self.state, transaction.state, None
        if old is None or (old.items_changed, old.next_item) != (new.items_changed, new.next_item):
            self.catalogue.update(item_pages(transaction, old and old.revision), new.next_item)
        if old is None or (old.removals != new.removals and self._trend.is_small):
            self.histories.clear()  # an erased user leaves every cache, asked about or not
            hasty = self._sideline is not None and new.last_interaction > FIRST_COUNTS
            self._trend = LiveTrend.of(read_counts(transaction, self.roles, FIRST_COUNTS * hasty))
            self._trend.drifted = hasty
        else:
            behind = new.last_interaction - old.last_interaction
            if 0 < behind <= LONGEST_TAIL:
                since = old.last_interaction
                tail = Tail(since, events_after(transaction, self.roles, since))
                self.histories.extend(tail.events)
                self._trend.add(DailyCounts.of(tail.events))
            if behind > LONGEST_TAIL or old.removals != new.removals:
                self.histories.clear()
                self._trend.drifted = True
        self.state = new
        self._keep_trend_right(transaction)
        return tail

    def trend(self) -> Floats:
        return self._trend.scores(len(self.catalogue))

    def _keep_trend_right(self, transaction: Transaction) -> None:
        state = transaction.state
        if self._recount is None:
            if self._trend.drifted and self._sideline and time.monotonic() > self._rest_until:
                self._recount = self._sideline.submit(count_afresh, self.roles)
        elif self._recount.done():
            if self._recount.exception():
                self._recount = None  # it is tried again
            elif (recount := self._recount.result()).state.revision <= state.revision:
                self._trend, then, seconds = recount
                self._recount, self._rest_until = None, time.monotonic() + REST * seconds
                since = max(then.last_interaction, state.last_interaction - LONGEST_TAIL)
                self._trend.add(DailyCounts.of(events_after(transaction, self.roles, since)))
                self._trend.drifted |= (
                    then.removals != state.removals or since != then.last_interaction
                )
