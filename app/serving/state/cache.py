"""One worker's view of the database, proved fresh by one query before each batch."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future

from app.schemas.roles import Roles
from app.schemas.usual_types import RoleName
from app.serving.process_pool import Sideline
from app.serving.state.catalogue import Catalogue
from app.serving.state.history_cache import HistoryCache
from app.serving.state.trending import LiveTrend, Recount, count_afresh, count_trend, follow
from app.store.engine.database import State, Transaction
from app.store.event_arrays import Tail, events_after
from app.store.event_types import read_roles
from app.store.items import item_pages
from deepcf.arrays import Floats

log = logging.getLogger("deepcf")
# A worker that is further behind than this many interactions starts its caches afresh.
LONGEST_TAIL = 50_000
# Up to this many interactions, the trend is counted afresh at once and not in the background.
FEW_EVENTS = 30_000
# Where new events repeat more earlier ones than this, they are left to the background too.
MOST_REPEATED = 5_000
# After counting afresh, it rests this many times as long as that took.
REST, RETRY_SECONDS = 9, 5.0


class Mirror:
    """Not thread-safe: one thread serves from it, and hands slow reading to `sideline`."""

    def __init__(self, overrides: Mapping[str, RoleName], sideline: Sideline | None) -> None:
        self._overrides, self._sideline, self.roles = overrides, sideline, Roles(overrides)
        self.catalogue, self.histories = Catalogue(), HistoryCache(self.roles, sideline)
        self.state: State | None = None
        self._trend = LiveTrend()
        self._recount: Future[Recount] | None = None
        self._rest_until = 0.0

    def refresh(self, transaction: Transaction) -> Tail | None:
        """Gives the interactions that are new, if it has read them."""
        old, new, tail = self.state, transaction.state, None
        if old is None or (old.items_changed, old.next_item) != (new.items_changed, new.next_item):
            self.catalogue.update(item_pages(transaction, old and old.revision), new.next_item)
        if old is None or old.roles_changed != new.roles_changed:
            self.roles = read_roles(transaction, self._overrides)
        if old is None or not _can_follow(old, new):
            # An erased user leaves every cache, asked about or not.
            self.histories = HistoryCache(self.roles, self._sideline)
        elif new.last_interaction > (since := old.last_interaction):
            tail = Tail(since, events_after(transaction, self.roles, since))
            self.histories.extend(tail.events)
        if old is None or (not _can_follow(old, new) and new.last_interaction <= FEW_EVENTS):
            self._trend = count_trend(transaction, self.roles, hasty=self._sideline is not None)
        else:
            self._follow_trend(transaction, old)
        self.state = new
        self._keep_trend_right(transaction)
        return tail

    def trend(self) -> Floats:
        return self._trend.scores(len(self.catalogue))

    def _follow_trend(self, transaction: Transaction, then: State) -> None:
        self._trend.drifted |= not _can_follow(then, transaction.state)
        if 0 < transaction.state.last_interaction - then.last_interaction <= LONGEST_TAIL:
            follow(self._trend, transaction, self.roles, then.last_interaction, MOST_REPEATED)

    def _keep_trend_right(self, transaction: Transaction) -> None:
        if self._recount is None:
            if self._trend.drifted and self._sideline and time.monotonic() > self._rest_until:
                self._recount = self._sideline.submit(count_afresh, self._overrides)
        elif self._recount.done():
            if error := self._recount.exception():
                log.warning("Counting the trend failed, and will be tried again: %r", error)
                self._recount, self._rest_until = None, time.monotonic() + RETRY_SECONDS
            elif (recount := self._recount.result()).state.revision <= transaction.state.revision:
                self._trend, then, seconds = recount
                self._recount, self._rest_until = None, time.monotonic() + REST * seconds
                self._follow_trend(transaction, then)


def _can_follow(old: State, new: State) -> bool:
    """Whether all that changed in the events is a few new ones."""
    same = (old.removals, old.roles_changed) == (new.removals, new.roles_changed)
    return same and new.last_interaction - old.last_interaction <= LONGEST_TAIL
