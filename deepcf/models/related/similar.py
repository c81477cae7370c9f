"""Alternatives to an item, and lists from the catalogue's text before there is a model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from deepcf.activity.orders import Orders, Shared
from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Floats, Ints
from deepcf.content.profile import BEST, RECENT
from deepcf.data.histories import Histories
from deepcf.models.base import Model
from deepcf.models.related.base import POSTINGS_READ, RelatedItems, Subject
from deepcf.topk import best_allowed

# Scores are on the scale of log-odds, so that a boost means what it does in any other list.
TEXT_WEIGHT, LABEL_WEIGHT, VECTOR_WEIGHT, PAIR_WEIGHT = 6.0, 4.0, 8.0, 0.2
TREND_WEIGHT, PEOPLE_WEIGHT = 0.15, 0.2
# What shares an order with the item complements it, unless its text is at least this alike.
COMPLEMENT_WEIGHT, ALIKE_TEXT = 0.6, 0.25


class Alike(Subject):
    orders: Orders | None = None

    def sources(self, allowed: Bools, count: int) -> Iterator[Ints]:
        yield from super().sources(allowed, count)
        keys, cosines = self.profile.closest(self.live.content.labels, 0, POSTINGS_READ)
        merit = LABEL_WEIGHT * cosines + self._popularity(keys)
        yield best_allowed(self.live.indices(keys), merit, allowed, count)

    def scores(self, candidates: Ints) -> Floats:
        live = self.live
        cosine, labels = (
            self.text_cosines(candidates, index)[:, [RECENT, BEST]].mean(1)
            for index in (live.content.text, live.content.labels)
        )
        scores = TEXT_WEIGHT * cosine + LABEL_WEIGHT * labels
        scores += self._popularity(live.keys.take(candidates))
        scores += VECTOR_WEIGHT * self.vector_cosines(candidates).mean(1)
        scores += PAIR_WEIGHT * self.values_at(self.paired, self.pair_shares, candidates)
        if self.orders is not None:
            keys, shared = self.orders.shared_with(live.keys[self.items.events.item], live.activity)
            share = self.values_at(live.indices(keys), shared[:, Shared.MEAN], candidates)
            scores -= COMPLEMENT_WEIGHT * share * (1 - cosine / ALIKE_TEXT).clip(0)
        return np.asarray(scores)

    def _popularity(self, keys: Ints) -> Floats:
        trend, people = self.live.trend.scores()[keys], self.live.activity.tables.people[keys]
        return np.asarray(TREND_WEIGHT * np.log1p(trend) + PEOPLE_WEIGHT * np.log1p(people))


class SimilarItems(RelatedItems[Alike]):
    """Each history is the one item whose alternatives are wanted."""

    def __init__(self, model: Model[Any] | None, live: LiveView, orders: Orders | None) -> None:
        self.model, self.live, self.orders = model, live, orders
        self.source = "model" if model else "similarity"

    def can_score(self, histories: Histories) -> Bools:
        items, live = histories.events.item, self.live
        had = (live.activity.tables.people[live.keys[items]] > 0) | (items < live.n_trained)
        return _has_text(histories, live) | (histories.total(had) > 0)

    def subject(self, history: Histories, live: LiveView) -> Alike:
        alike = Alike(history, live, self.model)
        alike.orders = self.orders
        return alike


class TextFallback(SimilarItems):
    """For the histories that no model can score."""

    def __init__(self, live: LiveView) -> None:
        super().__init__(None, live, None)

    def can_score(self, histories: Histories) -> Bools:
        return _has_text(histories, self.live)


def _has_text(histories: Histories, live: LiveView) -> Bools:
    described = live.content.fingerprints[live.keys[histories.events.item]] != 0
    return histories.total(described * histories.events.weight) > 0
