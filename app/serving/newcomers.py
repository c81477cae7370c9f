"""Places items that were added since training, by their categories and their first events."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from app.serving.mirror import Mirror
from app.serving.questions import CATEGORY
from app.store.columns import events_after, events_of
from app.store.database import Transaction
from deepcf.arrays import Floats, Ints
from deepcf.checkpoint import Checkpoint
from deepcf.histories import Histories
from deepcf.models.extended import Extended
from deepcf.ranking import Ranker

STAND_INS = 6
FIRST_USERS, EVENTS_BESIDE = 8, 10
# Scoring a newcomer costs time on every request. Older ones wait for the next training.
MOST_NEWCOMERS = 2_000
# After a large import, only its end is searched for first events.
LONGEST_TAIL = 100_000
# With no events, it counts as this share of one. Unsold stock must not crowd a list.
UNPROVEN, MOST_LIFT = 0.1, 1.0


class Newcomers:
    def __init__(self, checkpoint: Checkpoint, mirror: Mirror) -> None:
        self._model, self._mirror = checkpoint.model, mirror
        keys = mirror.catalogue.keys(checkpoint.item_ids)
        self._plain = self.ranker = Ranker(checkpoint.model, keys, mirror.trend)
        self._followed = checkpoint.origin.last_interaction
        self._category_changes = -1
        self._users: dict[int, set[int]] = defaultdict(set)
        self._beside: dict[int, Counter[int]] = defaultdict(Counter)
        self._stand_ins: dict[int, list[int]] = {}

    def is_new(self, keys: Ints) -> list[bool]:
        return [key in self._stand_ins for key in keys.tolist()]

    def refresh(self, transaction: Transaction) -> None:
        touched = self._follow(transaction)
        if self._category_changes != self._mirror.category_changes:
            self._category_changes = self._mirror.category_changes
            described = np.unique(self._mirror.catalogue.facet(CATEGORY).keys)
            touched |= {*self._unknown(described)[-MOST_NEWCOMERS:].tolist(), *self._stand_ins}
        if not touched:
            return
        trend = self._mirror.trend()
        by_categories: dict[tuple[str, ...], list[int]] = {}
        for key in touched:
            self._stand_ins[key] = self._place(key, trend, by_categories)
        placed = [key for key in self._stand_ins if self._stand_ins[key]]
        placed = sorted(placed, key=lambda key: (key in self._users, key))[-MOST_NEWCOMERS:]
        self._stand_ins = {key: self._stand_ins[key] for key in placed}
        self.ranker = self._extended(self._stand_ins, trend) if placed else self._plain

    def _unknown(self, keys: Ints) -> Ints:
        return keys[self._plain.index(keys) < 0]

    def _follow(self, transaction: Transaction) -> set[int]:
        """Notes what each newcomer's first users had just before it. Returns those with news."""
        last, roles = transaction.state.last_interaction, self._mirror.roles
        if last <= self._followed:
            return set()
        events = events_after(transaction, roles, max(self._followed, last - LONGEST_TAIL))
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
        return touched

    def _place(
        self, key: int, trend: Floats, by_categories: dict[tuple[str, ...], list[int]]
    ) -> list[int]:
        """Votes: one from each first user who had the item, and one for sharing categories."""
        item = self._mirror.catalogue.described.get(key)
        categories = tuple(sorted((item and item.categories) or ()))
        if categories not in by_categories:
            keys = self._mirror.catalogue.facet(CATEGORY).having(categories)
            keys, shared = np.unique(keys[self._plain.index(keys) >= 0], return_counts=True)
            by_categories[categories] = keys[
                np.lexsort((-trend[keys], -shared))[:STAND_INS]
            ].tolist()
        votes = Counter(by_categories[categories]) + self._beside.get(key, Counter())
        return [other for other, _ in votes.most_common(STAND_INS)]

    def _extended(self, stand_ins: Mapping[int, list[int]], trend: Floats) -> Ranker:
        keys = np.array(list(stand_ins))
        sources = np.array([(found * STAND_INS)[:STAND_INS] for found in stand_ins.values()])
        # It starts well below its stand-ins, and rises as its trend nears theirs.
        offsets = np.minimum(
            np.log((trend[keys] + UNPROVEN) / (trend[sources].mean(1) + 1)), MOST_LIFT
        )
        model = Extended(self._model, self._plain.index(sources), offsets)
        return Ranker(model, np.append(self._plain.keys, keys), self._mirror.trend)
