"""What every model offers: one batched `predict`."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Ints
from deepcf.config import ModelConfig
from deepcf.data.histories import Histories

Query = TypeVar("Query")


class Model(nn.Module, ABC, Generic[Query]):
    """Items are the model's own indices. A query is the user's side, computed once for a batch."""

    # False where `score_all` only finds candidates, which `predict` must then score.
    score_all_is_exact = True
    # True where it also takes the items that it was not trained on, as `LiveView` numbers them.
    scores_untrained = False
    feature_names: tuple[str, ...] = ()  # of the inputs that it has besides embeddings
    confirmed: Tensor  # [n_items], as of training. See `Activity.confirmed`.

    def __init__(self, config: ModelConfig, n_items: int, n_users: int) -> None:
        super().__init__()
        self.config, self.n_items, self.n_users = config, n_items, n_users
        self.register_buffer("confirmed", torch.zeros(n_items, dtype=torch.bool))

    def prepare(self) -> None:
        """Computes what depends on the weights alone. Call it whenever they have changed."""
        self.eval()

    def export_serving_state(self) -> dict[str, Tensor]:
        """What `prepare` would take too much time or memory to compute in every server process."""
        return {}

    def load_serving_state(self, derived: dict[str, Tensor]) -> None:
        """In place of `prepare`, where `export_serving_state` gave anything."""
        raise NotImplementedError

    def can_score(self, histories: Histories) -> Bools:
        """The rows that this model can score. The rest get the fallback."""
        return histories.with_positives

    def retrieves(self, live: LiveView) -> bool:
        """Whether the catalogue is too large for `score_all`, so `retrieve` finds candidates."""
        return False

    @abstractmethod
    def encode(self, histories: Histories, live: LiveView) -> Query:
        """The query for histories that the model knows."""

    @abstractmethod
    def predict(self, query: Query, candidates: Tensor) -> Tensor:
        """Scores [rows, candidates]. Each is independent of the other rows and candidates."""

    @abstractmethod
    def score_all(self, query: Query) -> Tensor:
        """A new tensor [rows, items], from which the best are taken as candidates."""

    def retrieve(self, query: Query, row: int, allowed: Bools, count: int) -> Ints:
        """For one row of a query, the allowed items that may be among the best `count`, sorted."""
        raise NotImplementedError


def check_like(name: str, tensor: Tensor, expected: Tensor) -> None:
    """Kernels do not check their indices, so a stored tensor must be just as expected."""
    if (tensor.shape, tensor.dtype) != (expected.shape, expected.dtype):
        raise ValueError(
            f"{name} is {tensor.dtype} {list(tensor.shape)}, "
            f"not {expected.dtype} {list(expected.shape)}"
        )


def check_indices(name: str, items: Tensor, n_items: int) -> None:
    if items.is_floating_point() or (
        items.numel() and not 0 <= items.min() <= items.max() < n_items
    ):
        raise ValueError(f"{name} names an item that it does not have")
