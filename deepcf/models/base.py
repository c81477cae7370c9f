"""What every model offers: one batched `predict`."""

from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor, nn

from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Floats, Ints
from deepcf.config import ModelConfig, Source
from deepcf.data.histories import Histories
from deepcf.models.layers.basket_network import BasketNetwork

NO_VECTORS = np.zeros((0, 1), dtype=np.float32)


class Scorer[Query](ABC):
    """Items are `LiveView`'s indices. A query is the user's side, computed once for a batch."""

    source: Source = "model"
    # False where `score_all` only finds candidates, which `predict` must then score.
    score_all_is_exact = True
    # True where it also takes the items that the model was not trained on.
    scores_untrained = False

    def can_score(self, histories: Histories) -> Bools:
        """The rows that it can score. The rest get the fallback."""
        return histories.with_positives

    def retrieves(self, live: LiveView) -> bool:
        """Whether `retrieve` finds the candidates, in place of `score_all`."""
        return False

    @abstractmethod
    def encode(self, histories: Histories, live: LiveView) -> Query:
        """The query for histories that it can score."""

    @abstractmethod
    def predict(self, query: Query, candidates: Tensor) -> Tensor:
        """Scores [rows, candidates]. Each is independent of the other rows and candidates."""

    def score_all(self, query: Query) -> Tensor:
        """A new tensor [rows, items], from which the best are taken as candidates."""
        raise NotImplementedError

    def retrieve(self, query: Query, row: int, allowed: Bools, count: int) -> Ints:
        """For one row of a query, the allowed items that may be among the best `count`, sorted."""
        raise NotImplementedError


class Model[Query](nn.Module, Scorer[Query]):
    """A scorer that is trained, and stored in a checkpoint."""

    feature_names: tuple[str, ...] = ()  # of the inputs that it has besides embeddings
    confirmed: Tensor  # [n_items], as of training. See `Activity.confirmed`.

    def __init__(self, config: ModelConfig, n_items: int, n_users: int) -> None:
        super().__init__()
        self.config, self.n_items, self.n_users = config, n_items, n_users
        self.register_buffer("confirmed", torch.zeros(n_items, dtype=torch.bool))
        self.basket = BasketNetwork()

    @property
    def trained_vectors(self) -> Floats:
        """[n_items, width], with a mean square of 1, if it has vectors that tell like items."""
        return NO_VECTORS

    def vectors(self, live: LiveView, items: Ints) -> Floats:
        """The same of any items, as they are now described. Zero for one that it cannot place."""
        return np.zeros((len(items), 1), dtype=np.float32)

    def nearest(self, vector: Floats, count: int, allowed: Bools) -> Ints:
        """About the `count` allowed items whose vectors are closest to this one."""
        return np.zeros(0, dtype=np.int64)

    def prepare(self) -> None:
        """Computes what depends on the weights alone. Call it whenever they have changed."""
        self.eval()

    def export_serving_state(self) -> dict[str, Tensor]:
        """What `prepare` would take too much time or memory to compute in every server process."""
        return {}

    def load_serving_state(self, derived: dict[str, Tensor]) -> None:
        """In place of `prepare`, where `export_serving_state` gave anything."""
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
