"""The by-id models' objectives: each observed pair against a few unobserved items."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deepcf.arrays import Bools
from deepcf.config import SampledConfig
from deepcf.data.histories import Histories
from deepcf.models.id_based.base import IdBasedModel
from training.data.negatives import unobserved_items
from training.data.pairs import Pairs
from training.engine import distributed
from training.engine.loop import HOLDOUT_WEIGHT, Objective

MIN_STEPS = 50


class PairObjective(Objective):
    user: Tensor
    item: Tensor
    offsets: Tensor
    gaps: Tensor
    weight: Tensor

    def __init__(
        self, model: IdBasedModel, histories: Histories, was_holdout: Bools | None = None
    ) -> None:
        pairs, config = Pairs.of(model, histories, was_holdout), model.config
        assert isinstance(config, SampledConfig)
        # The batch size counts samples, negatives included.
        self.size = min(max(config.batch_size // (config.negatives + 1), 1), len(pairs.user))
        super().__init__(model, steps=max(-(-len(pairs.user) // self.size), MIN_STEPS))
        self.model, self.negatives = model, config.negatives
        weight = np.where(pairs.was_holdout, HOLDOUT_WEIGHT, 1).astype(np.float32)
        self.register_arrays(
            user=pairs.user, item=pairs.item, offsets=pairs.offsets, gaps=pairs.gaps, weight=weight
        )

    def batches(self, epoch: int) -> Iterator[Tensor]:
        order = torch.randperm(self.steps * self.size, device=self.user.device) % len(self.user)
        # Sorted within a batch, so that the look-ups for one user follow each other.
        yield from (batch.sort().values for batch in order.view(self.steps, -1))

    def forward(self, batch: Tensor) -> Tensor:
        batch = batch[distributed.own_rows(len(batch))]
        users, model = self.user[batch], self.model
        negatives, exist = unobserved_items(
            users, self.offsets, self.gaps, model.n_items, self.negatives
        )
        scores = model.predict(users, torch.cat([self.item[batch, None], negatives], 1)).float()
        return (self.losses(scores[:, :1], scores[:, 1:]) * self.weight[batch] * exist).mean()

    @abstractmethod
    def losses(self, positive: Tensor, negatives: Tensor) -> Tensor:
        """[pairs], from the scores [pairs, 1] and [pairs, negatives]."""


class Pointwise(PairObjective):
    """Binary cross-entropy."""

    def losses(self, positive: Tensor, negatives: Tensor) -> Tensor:
        return functional.softplus(torch.cat([-positive, negatives], 1)).mean(1)


class Pairwise(PairObjective):
    """Bayesian personalised ranking."""

    def losses(self, positive: Tensor, negatives: Tensor) -> Tensor:
        return functional.softplus(negatives - positive).mean(1)
