"""Matrix factorisation."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deepcf.config import BprConfig, EalsConfig
from deepcf.models.id_based.base import IdBasedModel


class MatrixFactorization(IdBasedModel):
    """A dot product, as BPR and eALS both learn."""

    def __init__(self, config: BprConfig | EalsConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        self.user_factors = nn.Parameter(torch.randn(n_users, config.factors) * 0.02)
        self.item_factors = nn.Parameter(torch.randn(n_items, config.factors) * 0.02)

    def predict(self, query: Tensor, candidates: Tensor) -> Tensor:
        users = functional.embedding(query[:, None], self.user_factors)
        return (users * functional.embedding(candidates, self.item_factors)).sum(-1)

    def score_all(self, query: Tensor) -> Tensor:
        return self.user_factors[query] @ self.item_factors.T
