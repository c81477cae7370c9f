"""What completes a basket: mostly what shares its items' orders, and what its customer buys."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from deepcf.activity.orders import Orders, Shared
from deepcf.activity.tables import ALL_TIME, HALF_LIVES
from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Floats, Ints
from deepcf.content.profile import BEST, LASTING
from deepcf.data.events import DAY
from deepcf.data.histories import Histories
from deepcf.models.base import Model
from deepcf.models.layers.basket_network import FIRST_OWN, INITIAL_WEIGHTS, BasketNetwork
from deepcf.models.related.base import RelatedItems, Subject
from deepcf.topk import best_allowed

TRENDS = [*map(list(HALF_LIVES).index, ("14_days", "90_days")), ALL_TIME]
OWN_HALF_LIFE = 45 * DAY
# So that the basket leads, the customer's own purchases add at most this much to a score, and more
# by the share of the basket that they have bought before.
MAX_LIFT, FAMILIAR_LIFT = 2.0, 9.0
SHARE_OF_BASKET = list(INITIAL_WEIGHTS).index("own.share_of_basket") - FIRST_OWN


class Basket(Subject):
    def __init__(
        self,
        history: Histories,
        live: LiveView,
        model: Model[Any] | None,
        orders: Orders,
        network: BasketNetwork,
    ) -> None:
        """The basket is the last step of the history."""
        inside = history.steps_back == 0
        super().__init__(history.where(inside), live, model)
        self.network, self.orders = network, orders
        self.sharing, self.shared = self._shared_with(self.latest)
        self.had, self.own = _own_features(history.where(~inside & history.events.consumed), self)

    def sources(self, allowed: Bools, count: int) -> Iterator[Ints]:
        yield from super().sources(allowed, count // 2)
        merit = self.shared[:, Shared.BEST] + self.shared[:, Shared.ALIKE]
        yield best_allowed(self.sharing, merit, allowed, 2 * count)
        yield best_allowed(self.had, self.own[:, 2], allowed, 2 * count)

    def features(self, candidates: Ints) -> Floats:
        """[candidates, features], in the order of the network's weights."""
        text, vectors = self.text_cosines(candidates), self.vector_cosines(candidates)
        counts = self.live.activity.tables.counts[self.live.keys.take(candidates)]
        columns = [
            self.values_at(self.sharing, self.shared, candidates),
            self.values_at(self.paired, self.pair_shares, candidates),
            4 * text[:, LASTING],
            2 * np.sqrt(text[:, BEST]),
            4 * vectors.mean(1),
            4 * vectors.max(1),
            np.log1p(2 * counts[:, TRENDS].clip(0)),
            self.values_at(self.had, self.own, candidates),
        ]
        return np.column_stack(columns).astype(np.float32)

    def shared_by_item(self, candidates: Ints) -> Floats:
        """[candidates, `latest`]: how much of each item's orders a candidate shares."""
        each = (
            self.values_at(*self._shared_with(item), candidates) for item in self.latest[:, None]
        )
        return np.column_stack([shared[:, Shared.MEAN] for shared in each])

    def _shared_with(self, items: Ints) -> tuple[Ints, Floats]:
        keys, shared = self.orders.shared_with(self.live.keys[items], self.live.activity)
        return self.live.indices(keys), shared

    def scores(self, candidates: Ints) -> Floats:
        features = torch.from_numpy(self.features(candidates))
        scores = self.network.forward(features)
        if len(self.had):
            features[:, FIRST_OWN:] = 0
            most = MAX_LIFT + FAMILIAR_LIFT * float(self.own[0, SHARE_OF_BASKET])
            scores = scores.minimum(self.network.forward(features) + most)
        return scores.detach().numpy()


def _own_features(history: Histories, basket: Basket) -> tuple[Ints, Floats]:
    """The items that the customer has bought before, and their features."""
    events = history.events
    had, places, times = np.unique(events.item, return_inverse=True, return_counts=True)
    age = (basket.live.activity.clock - events.moment).clip(0, 50 * OWN_HALF_LIFE)
    orders = history.steps_back[:1].sum() + 1
    counts = [
        times,
        4 * np.bincount(places, 0.5 ** (age / OWN_HALF_LIFE)),
        10 * times / (orders + 1),
    ]
    flags = np.ones(len(had))
    share = np.isin(basket.items.events.item, had).mean()
    columns = [flags, *np.log1p(counts), flags * share, flags * np.log1p(len(had)) / 3]
    return had, np.column_stack(columns).astype(np.float32)


class BasketCompletion(RelatedItems[Basket]):
    def __init__(self, model: Model[Any] | None, orders: Orders) -> None:
        self.model, self.orders, self.source = model, orders, "model" if model else "orders"
        self.network = model.basket if model else BasketNetwork()

    def subject(self, history: Histories, live: LiveView) -> Basket:
        return Basket(history, live, self.model, self.orders, self.network)
