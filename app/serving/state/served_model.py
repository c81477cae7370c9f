"""A loaded model, joined to the live state."""

from dataclasses import replace

import numpy as np

from app.serving.state.cache import ServingCache
from deepcf.activity.orders import Orders
from deepcf.activity.state import Activity
from deepcf.activity.trend import Trend
from deepcf.checkpoint import Checkpoint
from deepcf.content.descriptions import Content, Descriptions
from deepcf.content.index import cosines
from deepcf.content.terms import Terms
from deepcf.data.events import DAY, Events, Role
from deepcf.data.histories import Histories, SeenWindow
from deepcf.errors import CheckpointError
from deepcf.models.related.basket import BasketCompletion
from deepcf.ranking.audience import audience_scores
from deepcf.ranking.constraints import NO_ITEMS, RankRequest
from deepcf.ranking.ranker import Ranker

WARM_UP_USERS = 12  # so that a by-id model knows one of them


class ServedModel:
    """With no checkpoint, it gives the lists that need no model."""

    def __init__(self, checkpoint: Checkpoint | None, cache: ServingCache) -> None:
        self._model, self.cache = checkpoint.model if checkpoint else None, cache
        self._keys = cache.catalogue.keys(checkpoint.item_ids) if checkpoint else NO_ITEMS
        if self._keys.min(initial=0) < 0:
            raise CheckpointError(
                "The checkpoint has items that this database lacks; run `deepcf train`."
            )
        self._ranker: Ranker | None = None

    @property
    def ranker(self) -> Ranker:
        """For the serving thread."""
        if self._ranker is None or self._ranker.trend is not self.cache.live.trend:
            trend, content = self.cache.live.trend, self.cache.catalogue.content
            self._ranker = Ranker(self._model, self._keys, trend, content)
        return self._ranker

    def warm_up(self) -> None:
        """Has every kernel compiled, or read from disk, so that no request has to wait for that."""
        size, users = len(self._keys) + 3, np.arange(WARM_UP_USERS)
        events = Events.of(users, users % 2 * (size - 1), users * DAY)
        activity, orders = Activity.of(events[:-2], np.ones(size, dtype=bool)), Orders(events)
        activity.add(events[-2:], lambda some: some)
        activity.forget(users[:1])
        content, last = Content(), np.arange(size - 3, size)
        content.grow(size)
        for title in "ab":  # described, and then edited
            content.update(last, Descriptions(Terms.of([title] * 3, *[[None] * 3] * 3), 0 * last))
        ranker = Ranker(self._model, np.arange(size - 3), Trend(activity), content)
        allowed, histories = np.arange(size) >= size - 4, Histories.of(events)
        boosted = RankRequest(1, allowed, log_boost=np.zeros(size, np.float32))
        requests = [boosted if user % 3 else RankRequest(1, allowed, "only") for user in users]
        for scorer in (None, BasketCompletion(self._model, orders)):
            ranker.top(histories, requests, SeenWindow(0), (scorer, histories))
        if self._model and len(vectors := self._model.trained_vectors):
            self._model.nearest(vectors[0].copy(), 1, np.ones(size, dtype=bool))
        cosines(content.text, *[last.astype(np.int32)] * 2)
        Histories.of(replace(events, role=np.full_like(events.role, Role.UNDONE)))
        ranker.trend.within(DAY)
        audience_scores(activity, orders, content, size - 1, None)
