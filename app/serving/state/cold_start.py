"""Places items that were added since training, by their categories and their first events."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from app.schemas.recommendations import CATEGORY
from app.serving.state.cache import Mirror
from app.store.engine.database import Transaction
from app.store.event_arrays import Tail, events_after, events_of
from deepcf.arrays import Floats, Ints, distinct
from deepcf.checkpoint import Checkpoint
from deepcf.data.events import Events
from deepcf.data.histories import Clock, Histories
from deepcf.errors import CheckpointError
from deepcf.models.cold_start import Extended
from deepcf.ranking.constraints import Ask
from deepcf.ranking.ranker import Ranker
from deepcf.ranking.topk import OWN_KEYS, best_places

STAND_INS = 6
FIRST_USERS, EVENTS_BESIDE = 8, 10
# Scoring a newcomer costs time on every request. Older ones wait for the next training.
MOST_NEWCOMERS = 2_000
# After a large import, only its end is searched for first events.
LONGEST_TAIL = 100_000
# Categories are searched for stand-ins through this many rows at a time, as requests wait.
SEARCHED_ROWS = 5_000_000
REHEARSED_USERS = 12  # so that a by-id model knows one of them
# With no events, it counts as this share of one. Unsold stock must not crowd a list.
UNPROVEN, DISLIKED, MOST_LIFT = 0.1, 1e-6, 1.0


class Newcomers:
    def __init__(self, checkpoint: Checkpoint, mirror: Mirror) -> None:
        self._model, self.mirror = checkpoint.model, mirror
        keys = mirror.catalogue.keys(checkpoint.item_ids)
        if keys.min() < 0:
            raise CheckpointError(
                "The checkpoint has items that this database lacks; run `deepcf train`."
            )
        self._plain = self.ranker = Ranker(checkpoint.model, keys, mirror.trend)
        self._followed = self._trained_on = checkpoint.origin.last_interaction
        self._roles = mirror.roles
        self._users: dict[int, set[int]] = defaultdict(set)
        self._beside: dict[int, Counter[int]] = defaultdict(Counter)
        self._stand_ins: dict[int, list[int]] = {}
        self._by_categories: dict[frozenset[int], list[int]] = {}
        self._touched: set[int] = set()
        self._to_place: set[int] | None = None  # at first, every item that has a category

    def is_new(self, keys: Ints) -> list[bool]:
        return [key in self._stand_ins for key in keys.tolist()]

    def rehearse(self) -> None:
        """Has every loop compiled, or read from disk, so that no request has to wait for that."""
        size = self._model.n_items + 1
        model = Extended(self._model, np.zeros((1, STAND_INS), dtype=np.int64), np.zeros(1))
        ranker = Ranker(model, np.arange(size), lambda: np.zeros(size, dtype=np.float32))
        histories = Histories.of(Events.of(np.arange(REHEARSED_USERS), np.zeros(REHEARSED_USERS)))
        ranker.top(histories, [Ask(2, np.arange(size) >= size - 2)] * len(histories), Clock(0))

    @property
    def behind(self) -> bool:
        return bool(self._to_place)

    def place(self, *, hurried: bool) -> None:
        """Places the items with news. If they have many categories, some stay `behind`."""
        catalogue = self.mirror.catalogue
        facet, changed = catalogue.facet(CATEGORY), catalogue.take_recategorised()
        if hurried and not (changed or self._touched):
            return
        if self._to_place is None or changed:
            keys = distinct(facet.keys if self._to_place is None else np.concatenate(changed))
            unknown = keys[self._plain.index(keys) < 0]
            self._to_place = {*(self._to_place or ()), *unknown[-MOST_NEWCOMERS:].tolist()}
            if len(unknown) < len(keys):  # the stand-ins' own categories have changed
                self._by_categories.clear()
                self._to_place |= self._stand_ins.keys()
        waiting = sorted(self._to_place | self._touched)
        if not waiting:
            return
        trend, searches = self.mirror.trend(), max(SEARCHED_ROWS // (len(facet.keys) + 1), 1)
        self._to_place, self._touched = set(), set()
        for key, codes in zip(waiting, facet.codes_of(np.array(waiting)), strict=True):
            if (categories := frozenset(codes)) not in self._by_categories:
                if not searches:
                    self._to_place.add(key)
                    continue
                searches -= 1
                self._by_categories[categories] = self._best_sellers(categories, trend)
            # Votes: one from each first user who had the item, and one for sharing categories.
            votes = Counter(self._by_categories[categories]) + self._beside.get(key, Counter())
            self._stand_ins[key] = [other for other, _ in votes.most_common(STAND_INS)]
        placed = [key for key in self._stand_ins if self._stand_ins[key]]
        placed = sorted(placed, key=lambda key: (key in self._users, key))[-MOST_NEWCOMERS:]
        self._stand_ins = {key: self._stand_ins[key] for key in placed}
        if len(self._users) + len(self._by_categories) > 5 * MOST_NEWCOMERS:
            self._forget_the_unplaced()
        self.ranker = self._extended(self._stand_ins, trend) if placed else self._plain

    def follow(self, transaction: Transaction, tail: Tail | None) -> None:
        """Notes what each newcomer's first users had just before it."""
        last, roles = transaction.state.last_interaction, self.mirror.roles
        if roles is not self._roles:
            self._touched |= self._users.keys()
            self._roles, self._followed = roles, self._trained_on
            self._users.clear()
            self._beside.clear()
        if last <= self._followed:
            return
        if tail and tail.after == self._followed:
            events = tail.events
        else:
            events = events_after(transaction, roles, max(self._followed, last - LONGEST_TAIL))
        if self._plain.index(events.item).min(initial=0) >= 0:
            self._followed = last
            return
        events = events[(events.weight > 0) & (self._plain.index(events.item) < 0)]
        events = events[np.argsort(events.moment, kind="stable")]
        touched, first = set(np.unique(events.item)[-MOST_NEWCOMERS:].tolist()), {}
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
                self._beside[key].update(set(before[-EVENTS_BESIDE:].tolist()))
        self._followed = last
        self._touched |= touched

    def _forget_the_unplaced(self) -> None:
        self._by_categories.clear()
        for key in self._users.keys() - self._stand_ins.keys() - (self._to_place or set()):
            del self._users[key]
            self._beside.pop(key, None)

    def _best_sellers(self, categories: frozenset[int], trend: Floats) -> list[int]:
        """The known items that share the most of these categories, and of those the best."""
        keys = self.mirror.catalogue.facet(CATEGORY).coded(list(categories))
        keys, shared = np.unique(keys[self._plain.index(keys) >= 0], return_counts=True)
        merit = (shared + np.log1p(trend[keys]) / 32).astype(np.float32)
        best: list[int] = keys[
            best_places(merit, OWN_KEYS, np.ones(len(keys), dtype=bool), STAND_INS)
        ].tolist()
        return best

    def _extended(self, stand_ins: Mapping[int, list[int]], trend: Floats) -> Ranker:
        keys = np.array(list(stand_ins), dtype=np.int32)
        sources = np.array([(found * STAND_INS)[:STAND_INS] for found in stand_ins.values()])
        # It starts well below its stand-ins, and rises as its trend nears theirs.
        own = np.where(trend[keys] < 0, DISLIKED, trend[keys] + UNPROVEN)
        offsets = np.minimum(np.log(own / (trend[sources].mean(1) + 1)), MOST_LIFT)
        model = Extended(self._model, self._plain.index(sources), offsets)
        return Ranker(model, np.append(self._plain.keys, keys), self.mirror.trend)
