"""The head's objective: put each slate's answers first."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from deepcf.models.live.head import Head
from training.engine.loop import Objective, Schedule
from training.trainers.live.head_data import Slates

BATCH, SMALLEST_BATCH, LEAST_STEPS = 128, 16, 40
# The linear part picks the candidates, so it must also rank well on its own.
LINEAR_WEIGHT = 0.3


class RankSlates(Objective):
    def __init__(self, head: Head, q: Tensor, slates: Slates) -> None:
        super().__init__(head, steps=max(-(-len(slates) // BATCH), LEAST_STEPS))
        self.head, self.q, self.slates = head, q, slates
        self.worth = slates.answer.sum(1).mean()

    def parameter_groups(self, schedule: Schedule) -> list[dict[str, Any]]:
        """All else decays towards the plain weighted sum, which little data can fit well."""
        others = [weight for weight in self.head.parameters() if weight is not self.head.weights]
        return [{"params": [self.head.weights], "weight_decay": 0.0}, {"params": others}]

    def batches(self, epoch: int) -> Iterator[Tensor]:
        order = torch.randperm(max(len(self.slates), self.steps * SMALLEST_BATCH))
        yield from (order % len(self.slates)).tensor_split(self.steps)

    def forward(self, batch: Tensor) -> Tensor:
        slates = self.slates[batch]
        linear, deep = self._scores(slates)
        total = self._loss(linear + deep, slates) + LINEAR_WEIGHT * self._loss(linear, slates)
        return total / (1 + LINEAR_WEIGHT)

    @torch.no_grad()
    def score(self) -> float:
        """The answers' mean discounted gain, at the ranks that the slates estimate."""
        total = 0.0
        for batch in torch.arange(len(self.slates)).split(BATCH):
            slates = self.slates[batch]
            order = torch.add(*self._scores(slates)).argsort(1, descending=True)
            ranks = slates.log_count.gather(1, order).exp().cumsum(1).clamp(min=1)
            total += float((slates.answer.gather(1, order) / (ranks + 1).log2()).sum())
        return total / float(self.slates.answer.sum())

    def _scores(self, slates: Slates) -> tuple[Tensor, Tensor]:
        distinct, index = slates.items.unique(return_inverse=True)
        items = self.head.item_term(self.q[distinct])
        return self.head.forward(
            self.head.user_side(slates.p, slates.user), items, index, slates.features.float()
        )

    def _loss(self, scores: Tensor, slates: Slates) -> Tensor:
        log_total = (scores + slates.log_count).logsumexp(1, keepdim=True)
        return ((log_total - scores) * slates.answer).sum(1).mean() / self.worth
