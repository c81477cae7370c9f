"""A loaded model, joined to the live state."""

import numpy as np

from app.serving.state.cache import ServingCache
from deepcf.activity.state import Activity
from deepcf.activity.trend import Trend
from deepcf.checkpoint import Checkpoint
from deepcf.data.events import DAY, Events
from deepcf.data.histories import Histories, SeenWindow
from deepcf.errors import CheckpointError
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
            self._ranker = Ranker(self._model, self._keys, self.cache.live.trend)
        return self._ranker

    def warm_up(self) -> None:
        """Has every kernel compiled, or read from disk, so that no request has to wait for that."""
        size, users = len(self._keys) + 1, np.arange(WARM_UP_USERS)
        events = Events.of(users, np.zeros_like(users), users * DAY)
        activity = Activity.of(events[:-2], np.ones(size, dtype=bool))
        activity.add(events[-2:], lambda some: some)
        activity.forget(users[:1])
        ranker = Ranker(self._model, np.arange(size - 1), Trend(activity))
        requests = [
            RankRequest(2, np.arange(size) >= size - 2, "only" if user % 2 else "exclude")
            for user in users
        ]
        ranker.top(Histories.of(events), requests, SeenWindow(0))
        ranker.trend.within(DAY)
