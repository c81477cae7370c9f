"""What they share: each row's candidates come from a few sources, and are scored on their own."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from deepcf.activity.pairs import Pair
from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Floats, Ints, distinct
from deepcf.content.index import TextIndex, cosines
from deepcf.content.profile import MAX_SOURCES, Profiles, summarized_cosines
from deepcf.data.histories import Histories
from deepcf.models.base import Model, Scorer
from deepcf.topk import best_allowed

# Each source puts this many candidates forward. A filter that allows few has them all scored.
PER_SOURCE, FEW_ALLOWED = 200, 1_600
POSTINGS_READ, PAIR_UNIT = 30_000, 0.01


class Subject:
    """The items that one list is about, and how other items relate to them."""

    def __init__(self, items: Histories, live: LiveView, model: Model[Any] | None) -> None:
        """`items` is one history."""
        self.items, self.live, self.model = items, live, model
        self.latest = items.events.item[items.events.weight > 0][-MAX_SOURCES:]
        self.profile = Profiles.of(live.content.text, items, live.keys)
        pairs = live.pairs(items)
        self.paired = pairs.items
        self.pair_shares = np.log1p(pairs.counts[:, Pair.RECENT_SHARE] / PAIR_UNIT)

    @cached_property
    def vectors(self) -> Floats:
        return self._vectors(self.latest)

    def text_cosines(self, candidates: Ints, index: TextIndex | None = None) -> Floats:
        """As `summarized_cosines` gives them, by default of all terms."""
        keys = self.live.keys.take(candidates)
        return summarized_cosines(index or self.live.content.text, self.profile, 0, keys)

    def vector_cosines(self, candidates: Ints) -> Floats:
        """[candidates, `latest`]"""
        return np.asarray(self._vectors(candidates) @ self.vectors.T / self.vectors.shape[1])

    def most_alike(self, candidates: Ints) -> Floats:
        """[candidates, `latest`]: the cosines of their texts."""
        keys = self.live.keys
        return cosines(self.live.content.text, keys[self.latest], keys.take(candidates))

    def values_at(self, items: Ints, values: Floats, candidates: Ints) -> Floats:
        """The `values` of some distinct items, for each candidate. Zero for any other."""
        places = self.live.scratch
        places[items] = np.arange(1, len(items) + 1)
        found, places[items] = places[candidates], 0
        return np.concatenate([np.zeros((1, *values.shape[1:]), values.dtype), values])[found]

    def sources(self, allowed: Bools, count: int) -> Iterator[Ints]:
        """The best allowed candidates of each source."""
        live = self.live
        keys, found = self.profile.closest(live.content.text, 0, POSTINGS_READ)
        yield best_allowed(live.indices(keys), found, allowed, count)
        yield best_allowed(self.paired, self.pair_shares, allowed, count)
        yield live.first_allowed(live.trend.leaders(), allowed, PER_SOURCE)
        if self.model and self.vectors.any():
            yield self.model.nearest(self.vectors.mean(0), count, allowed)

    @abstractmethod
    def scores(self, candidates: Ints) -> Floats: ...

    def _vectors(self, items: Ints) -> Floats:
        if self.model is None:
            return np.zeros((len(items), 1), dtype=np.float32)
        return self.model.vectors(self.live, items)


class RelatedItems[Kind: Subject](Scorer[list[Kind]]):
    score_all_is_exact, scores_untrained = False, True

    @abstractmethod
    def subject(self, history: Histories, live: LiveView) -> Kind: ...

    def retrieves(self, live: LiveView) -> bool:
        return True

    def encode(self, histories: Histories, live: LiveView) -> list[Kind]:
        rows = np.arange(len(histories))[:, None]
        return [self.subject(histories.take(row), live) for row in rows]

    def retrieve(self, query: list[Kind], row: int, allowed: Bools, count: int) -> Ints:
        if np.count_nonzero(allowed) <= FEW_ALLOWED:
            return np.flatnonzero(allowed)
        candidates = np.concatenate(list(query[row].sources(allowed, max(count, PER_SOURCE))))
        return distinct(candidates[allowed[candidates]])

    def predict(self, query: list[Kind], candidates: Tensor) -> Tensor:
        rows = zip(query, candidates.numpy(), strict=True)
        return torch.from_numpy(np.stack([one.scores(own) for one, own in rows], dtype=np.float32))
