"""One worker's view of the database, proved fresh by one query before each batch."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache

from app.roles import Roles
from app.serving.catalogue import Catalogue
from app.store.columns import events_of
from app.store.counts import read_counts
from app.store.database import State, Transaction
from app.store.items import items_changed_after
from app.store.keys import User, find_users
from deepcf.arrays import Floats
from deepcf.events import Events
from deepcf.histories import Histories
from deepcf.trend import DailyCounts

NO_HISTORY = Histories.of(Events.of([], []), np.array([-1]))
# About 22 bytes each. An entry's own overhead counts as OVERHEAD events.
CACHED_EVENTS, OVERHEAD = 8_000_000, 80
# After this many new interactions the counts are read afresh, which also compacts them.
LONGEST_TAIL = 50_000


@dataclass
class _Cached:
    user: User
    history: Histories
    checked: int  # the revision at which it was last known to be fresh


class Mirror:
    """Not thread-safe: one thread serves from it."""

    def __init__(self, roles: Roles) -> None:
        self.roles, self.catalogue = roles, Catalogue()
        self.state: State | None = None
        self.category_changes = 0
        self._histories = LRUCache[str, _Cached](
            CACHED_EVENTS, lambda cached: min(len(cached.history.events) + OVERHEAD, CACHED_EVENTS)
        )
        self._counts: list[DailyCounts] = []
        self._counted = 0  # the last interaction when the counts were read whole
        self._trend: Floats | None = None

    def refresh(self, transaction: Transaction) -> None:
        old, new = self.state, transaction.state
        if old == new:
            return
        changed = items_changed_after(transaction, old.revision if old else 0)
        self.category_changes += self.catalogue.update(changed, new.next_item)
        removed = old is None or old.removals != new.removals
        if removed:
            self._histories.clear()  # an erased user leaves every cache, asked about or not
        if old is None or removed or new.last_interaction - self._counted > LONGEST_TAIL:
            self._counts, self._counted = (
                [read_counts(transaction, self.roles)],
                new.last_interaction,
            )
        elif new.last_interaction > old.last_interaction:
            self._counts.append(read_counts(transaction, self.roles, old.last_interaction))
        self.state, self._trend = new, None

    def trend(self) -> Floats:
        if self._trend is None:
            self._counts = [DailyCounts.join(self._counts)]
            self._trend = self._counts[0].trend(len(self.catalogue))
        return self._trend

    def histories(
        self, transaction: Transaction, user_ids: Collection[str]
    ) -> dict[str, Histories]:
        """Of the users who exist."""
        revision = transaction.state.revision
        found = {name: cached for name in user_ids if (cached := self._histories.get(name))}
        unproved = [
            name for name in user_ids if name not in found or found[name].checked != revision
        ]
        users = find_users(transaction, unproved) if unproved else {}
        stale = {}
        for name in unproved:
            if name in found and found[name].user == users.get(name):
                found[name].checked = revision
            elif name in users:
                stale[name] = users[name]
            else:
                found.pop(name, None)
        if stale:
            owners = np.unique([user.owner for user in stale.values()])
            loaded = Histories.of(events_of(transaction, self.roles, owners.tolist()), owners)
            for name, user in stale.items():
                history = loaded.take(np.searchsorted(owners, [user.owner]))
                found[name] = self._histories[name] = _Cached(user, history, revision)
        return {name: cached.history for name, cached in found.items()}
