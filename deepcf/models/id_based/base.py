"""What the models that look a user up by key share. They know only the users they trained on."""

import numpy as np
import torch
from torch import Tensor

from deepcf.activity.view import LiveView
from deepcf.arrays import Bools
from deepcf.config import ModelConfig
from deepcf.data.histories import Histories
from deepcf.models.base import Model


class IdBasedModel(Model[Tensor]):
    """The query is the users' indices."""

    users: Tensor  # [n_users], sorted keys

    def __init__(self, config: ModelConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        self.register_buffer("users", torch.zeros(n_users, dtype=torch.int64))

    def prepare_for_pairs(self) -> None:
        """The part of `prepare` that `predict` needs."""
        self.prepare()

    def can_score(self, histories: Histories) -> Bools:
        return np.asarray(self.users[self.encode(histories)].numpy() == histories.users)

    def encode(self, histories: Histories, live: LiveView | None = None) -> Tensor:
        keys = torch.from_numpy(histories.users.astype(np.int64))
        return torch.searchsorted(self.users, keys).clamp_(max=self.n_users - 1)
