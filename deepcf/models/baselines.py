"""Models that count rather than learn. Their query is already the scores of every item."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from deepcf.activity.pairs import Pair
from deepcf.activity.view import LiveView
from deepcf.arrays import Floats
from deepcf.config import KnnConfig, ModelConfig
from deepcf.data.events import SIGNED_WEIGHTS
from deepcf.data.histories import Histories
from deepcf.models.base import Model
from deepcf.models.layers.item_neighbours import ItemNeighbours, dense_columns

# What the trend adds to a sum of similarities, so that it only orders items that are level.
TIE_BREAK = 1e-4
# Of `FadingPairs`: the last hour decides where it has people, and else the last days, or any time.
PAIR_COLUMNS = [Pair.RECENT_HOUR, Pair.RECENT_DAYS, Pair.RECENT_SHARE]
PAIR_WEIGHTS = np.array([1, 0.3, 3], dtype=np.float32)


class CountBaseline(Model[Tensor]):
    @abstractmethod
    def encode(self, histories: Histories, live: LiveView) -> Tensor: ...

    def predict(self, query: Tensor, candidates: Tensor) -> Tensor:
        return query.gather(1, candidates)

    def score_all(self, query: Tensor) -> Tensor:
        return query.clone(memory_format=torch.contiguous_format)


class ItemPop(CountBaseline):
    """How many people had the item, as of training."""

    counts: Tensor  # [n_items]

    def __init__(self, config: ModelConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        self.register_buffer("counts", torch.zeros(n_items))

    def encode(self, histories: Histories, live: LiveView) -> Tensor:
        return self.counts.log1p().expand(len(histories), -1)


class Trending(CountBaseline):
    """The live trend."""

    scores_untrained = True

    def encode(self, histories: Histories, live: LiveView) -> Tensor:
        return torch.from_numpy(live.cached(_trend)).log1p().expand(len(histories), -1)


class BuyAgain(CountBaseline):
    """How often the user consumed the item, then the live trend."""

    scores_untrained = True

    def encode(self, histories: Histories, live: LiveView) -> Tensor:
        scores = np.tile(live.cached(_trend_below_one), (len(histories), 1))
        np.add.at(scores, (histories.row, histories.events.item), histories.events.consumed)
        return torch.from_numpy(scores).log1p_()


class FadingPairs(CountBaseline):
    """What others have lately had next to the user's latest items, then the live trend."""

    scores_untrained = True

    def encode(self, histories: Histories, live: LiveView) -> Tensor:
        pairs, scores = live.pairs(histories), np.zeros((len(histories), len(live)), np.float32)
        rows = np.repeat(np.arange(len(histories)), np.diff(pairs.offsets))
        scores[rows, pairs.items] = pairs.counts[:, PAIR_COLUMNS] @ PAIR_WEIGHTS
        return _then_by_trend(scores, live)


class ItemKnn(CountBaseline):
    """The summed similarity of an item to the user's items as of training, then the live trend."""

    def __init__(self, config: KnnConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        self.neighbours = ItemNeighbours(n_items, config.neighbours)

    def encode(self, histories: Histories, live: LiveView) -> Tensor:
        scores = np.zeros((len(histories), self.n_items), np.float32)
        strength = SIGNED_WEIGHTS.take(histories.events.role)
        self.neighbours.accumulate(histories, strength, scores, dense_columns(len(histories)))
        return _then_by_trend(scores.clip(0), live)


def _then_by_trend(similarity: Floats, live: LiveView) -> Tensor:
    similarity += TIE_BREAK * (live.cached(_trend_below_one)[: similarity.shape[1]] + 1e-3)
    return torch.from_numpy(similarity).log_()


def _trend(live: LiveView) -> Floats:
    return live.trend.scores().take(live.keys).clip(0)


def _trend_below_one(live: LiveView) -> Floats:
    trend: Floats = live.cached(_trend)
    return trend / np.float32(trend.max() + 1)
