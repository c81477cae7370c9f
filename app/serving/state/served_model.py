"""A loaded model, extended to the items added since its training.

Each such cold-start item gets proxy items, chosen by its categories and its first events.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from app.schemas.rules import CATEGORY
from app.serving.state.cache import ServingCache
from app.store.engine.database import Transaction
from app.store.event_arrays import NewEvents, events_after, events_of
from deepcf.arrays import Floats, Ints, distinct
from deepcf.checkpoint import Checkpoint
from deepcf.data.events import Events
from deepcf.data.histories import Histories, SeenWindow
from deepcf.errors import CheckpointError
from deepcf.models.cold_start import ColdStartModel
from deepcf.ranking.constraints import RankRequest
from deepcf.ranking.ranker import Ranker
from deepcf.ranking.topk import IDENTITY_KEYS, top_k_indices

N_PROXY_ITEMS = 6
FIRST_USERS, PRECEDING_EVENTS = 8, 10
# Scoring a cold-start item costs time on every request. Older ones wait for the next training.
MAX_ITEMS = 2_000
# After a large import, only its end is searched for first events.
MAX_NEW_EVENTS = 100_000
# Categories are searched for proxies through this many rows at a time, as requests wait.
SEARCHED_ROWS = 5_000_000
WARM_UP_USERS = 12  # so that a by-id model knows one of them
# With no events, it counts as this share of one. Unsold stock must not crowd a list.
PRIOR_COUNT, DISLIKED_COUNT, MAX_LIFT = 0.1, 1e-6, 1.0


class ServedModel:
    def __init__(self, checkpoint: Checkpoint, cache: ServingCache) -> None:
        self._model, self.cache = checkpoint.model, cache
        keys = cache.catalogue.keys(checkpoint.item_ids)
        if keys.min() < 0:
            raise CheckpointError(
                "The checkpoint has items that this database lacks; run `deepcf train`."
            )
        self._plain = self.ranker = Ranker(checkpoint.model, keys, cache.trend)
        self._followed = self._trained_on = checkpoint.origin.last_interaction
        self._roles, self._updates = cache.roles, cache.catalogue.category_updates
        self._users: dict[int, set[int]] = defaultdict(set)
        self._preceding: dict[int, Counter[int]] = defaultdict(Counter)
        self._proxy_items: dict[int, list[int]] = {}
        self._by_categories: dict[frozenset[int], list[int]] = {}
        self._touched: set[int] = set()
        self._unassigned: set[int] | None = None  # at first, every item that has a category

    def is_new(self, keys: Ints) -> list[bool]:
        return [key in self._proxy_items for key in keys.tolist()]

    def warm_up(self) -> None:
        """Has every kernel compiled, or read from disk, so that no request has to wait for that."""
        size = self._model.n_items + 1
        model = ColdStartModel(
            self._model, np.zeros((1, N_PROXY_ITEMS), dtype=np.int64), np.zeros(1)
        )
        ranker = Ranker(model, np.arange(size), lambda: np.zeros(size, dtype=np.float32))
        histories = Histories.of(Events.of(np.arange(WARM_UP_USERS), np.zeros(WARM_UP_USERS)))
        ranker.top(
            histories, [RankRequest(2, np.arange(size) >= size - 2)] * len(histories), SeenWindow(0)
        )

    @property
    def has_unassigned(self) -> bool:
        return bool(self._unassigned)

    def assign_proxies(self, *, on_request_path: bool) -> None:
        """For the items that changed. With many categories, some are left for the next call."""
        catalogue = self.cache.catalogue
        attribute = catalogue.attribute(CATEGORY)
        changed = catalogue.recategorised_since(self._updates)
        self._updates = catalogue.category_updates
        if on_request_path and not (changed or self._touched):
            return
        if self._unassigned is None or changed:
            keys = distinct(attribute.keys if self._unassigned is None else np.concatenate(changed))
            unknown = keys[self._plain.index(keys) < 0]
            self._unassigned = {*(self._unassigned or ()), *unknown[-MAX_ITEMS:].tolist()}
            if len(unknown) < len(keys):  # the proxies' own categories have changed
                self._by_categories.clear()
                self._unassigned |= self._proxy_items.keys()
        waiting = sorted(self._unassigned | self._touched)
        if not waiting:
            return
        trend, searches = self.cache.trend(), max(SEARCHED_ROWS // (len(attribute.keys) + 1), 1)
        self._unassigned, self._touched = set(), set()
        for key, codes in zip(waiting, attribute.codes_of(np.array(waiting)), strict=True):
            if (categories := frozenset(codes)) not in self._by_categories:
                if not searches:
                    self._unassigned.add(key)
                    continue
                searches -= 1
                self._by_categories[categories] = self._best_sellers(categories, trend)
            # Votes: one from each first user who had the item, and one for sharing categories.
            votes = Counter(self._by_categories[categories]) + self._preceding.get(key, Counter())
            self._proxy_items[key] = [other for other, _ in votes.most_common(N_PROXY_ITEMS)]
        placed = [key for key in self._proxy_items if self._proxy_items[key]]
        placed = sorted(placed, key=lambda key: (key in self._users, key))[-MAX_ITEMS:]
        self._proxy_items = {key: self._proxy_items[key] for key in placed}
        if len(self._users) + len(self._by_categories) > 5 * MAX_ITEMS:
            self._forget_unassigned()
        self.ranker = self._extended(self._proxy_items, trend) if placed else self._plain

    def ingest(self, transaction: Transaction, new_events: NewEvents | None) -> None:
        """Notes what each new item's first users had just before it."""
        last, roles = transaction.state.last_interaction, self.cache.roles
        if roles is not self._roles:
            self._touched |= self._users.keys()
            self._roles, self._followed = roles, self._trained_on
            self._users.clear()
            self._preceding.clear()
        if last <= self._followed:
            return
        if new_events and new_events.after == self._followed:
            events = new_events.events
        else:
            events = events_after(transaction, roles, max(self._followed, last - MAX_NEW_EVENTS))
        if self._plain.index(events.item).min(initial=0) >= 0:
            self._followed = last
            return
        events = events[(events.weight > 0) & (self._plain.index(events.item) < 0)]
        events = events[np.argsort(events.moment, kind="stable")]
        touched, first = set(np.unique(events.item)[-MAX_ITEMS:].tolist()), {}
        for user, key, moment in zip(
            events.user.tolist(), events.item.tolist(), events.moment.tolist(), strict=True
        ):
            if (
                key in touched
                and len(self._users[key]) < FIRST_USERS
                and user not in self._users[key]
            ):
                self._users[key].add(user)
                first[user, key] = moment
        if first:
            users = np.unique([user for user, _ in first])
            histories = Histories.of(events_of(transaction, roles, users.tolist()), users)
            known = self._plain.index(histories.events.item) >= 0
            histories = histories.where(known & (histories.events.weight > 0))
            for (user, key), moment in first.items():
                row = np.searchsorted(users, user)
                span = slice(*histories.offsets[row : row + 2])
                before = histories.events.item[span][histories.events.moment[span] <= moment]
                self._preceding[key].update(set(before[-PRECEDING_EVENTS:].tolist()))
        self._followed = last
        self._touched |= touched

    def _forget_unassigned(self) -> None:
        self._by_categories.clear()
        for key in self._users.keys() - self._proxy_items.keys() - (self._unassigned or set()):
            del self._users[key]
            self._preceding.pop(key, None)

    def _best_sellers(self, categories: frozenset[int], trend: Floats) -> list[int]:
        """The known items that share the most of these categories, and of those the best."""
        keys = self.cache.catalogue.attribute(CATEGORY).coded(list(categories))
        keys, shared = np.unique(keys[self._plain.index(keys) >= 0], return_counts=True)
        merit = (shared + np.log1p(trend[keys]) / 32).astype(np.float32)
        best: list[int] = keys[
            top_k_indices(merit, IDENTITY_KEYS, np.ones(len(keys), dtype=bool), N_PROXY_ITEMS)
        ].tolist()
        return best

    def _extended(self, proxy_items: Mapping[int, list[int]], trend: Floats) -> Ranker:
        keys = np.array(list(proxy_items), dtype=np.int32)
        sources = np.array(
            [(found * N_PROXY_ITEMS)[:N_PROXY_ITEMS] for found in proxy_items.values()]
        )
        # It starts well below its proxies, and rises as its trend nears theirs.
        own = np.where(trend[keys] < 0, DISLIKED_COUNT, trend[keys] + PRIOR_COUNT)
        offsets = np.minimum(np.log(own / (trend[sources].mean(1) + 1)), MAX_LIFT)
        model = ColdStartModel(self._model, self._plain.index(sources), offsets)
        return Ranker(model, np.append(self._plain.keys, keys), self.cache.trend)
