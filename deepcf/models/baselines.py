"""Models that count rather than learn. Their query is already the scores of every item."""

from abc import abstractmethod

import torch
from torch import Tensor

from deepcf.config import KnnConfig, ModelConfig
from deepcf.data.events import SIGNED_WEIGHTS
from deepcf.data.histories import Histories
from deepcf.data.popularity import DailyCounts
from deepcf.models.base import Model
from deepcf.models.layers.item_neighbours import ItemNeighbours, dense_columns


class CountBaseline(Model[Tensor]):
    counts: Tensor  # [n_items]

    def __init__(self, config: ModelConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        self.register_buffer("counts", torch.zeros(n_items))

    def fit(self, counts: DailyCounts) -> None:
        self.counts = torch.from_numpy(counts.trend(self.n_items).clip(0))

    @abstractmethod
    def encode(self, histories: Histories) -> Tensor: ...

    def predict(self, query: Tensor, candidates: Tensor) -> Tensor:
        return query.gather(1, candidates)

    def score_all(self, query: Tensor) -> Tensor:
        return query.clone(memory_format=torch.contiguous_format)

    def _tie_break(self) -> Tensor:
        """The trend, scaled to below 1."""
        return self.counts / (self.counts.max() + 1)


class Trending(CountBaseline):
    """The trend as it stood when the model was trained."""

    def encode(self, histories: Histories) -> Tensor:
        return self.counts.log1p().expand(len(histories), -1)


class ItemPop(Trending):
    def fit(self, counts: DailyCounts) -> None:
        self.counts = torch.from_numpy(counts.popularity(self.n_items).clip(0))


class BuyAgain(CountBaseline):
    """How often the user consumed the item, then the trend."""

    def encode(self, histories: Histories) -> Tensor:
        events = histories.events
        cells = torch.from_numpy(histories.cells(self.n_items))
        consumed = torch.from_numpy(events.consumed).float()
        scores = self._tie_break().repeat(len(histories)).index_add_(0, cells, consumed)
        return scores.view(len(histories), -1).log1p_()


class ItemKnn(CountBaseline):
    """The summed similarity of an item to the user's items, then the trend."""

    def __init__(self, config: KnnConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        self.neighbours = ItemNeighbours(n_items, config.neighbours)

    def encode(self, histories: Histories) -> Tensor:
        scores, columns = torch.zeros(len(histories), self.n_items), dense_columns(len(histories))
        strength = SIGNED_WEIGHTS.take(histories.events.role)
        self.neighbours.accumulate(histories, strength, scores.numpy(), columns)
        return scores.clamp_(min=0).add_(self._tie_break() + 1e-3, alpha=1e-4).log_()
