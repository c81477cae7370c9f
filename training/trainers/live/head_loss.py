"""The head's objective: a listwise softmax loss that puts each example's targets first."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from deepcf.models.live.head import Head
from training.engine.loop import FitConfig, Objective
from training.trainers.live.head_data import HeadExamples

BATCH, MIN_BATCH, MIN_STEPS = 128, 16, 40
# The linear part picks the candidates, so it must also rank well on its own.
LINEAR_WEIGHT = 0.3


class ListwiseLoss(Objective):
    def __init__(self, head: Head, q: Tensor, examples: HeadExamples) -> None:
        super().__init__(head, steps=max(-(-len(examples) // BATCH), MIN_STEPS))
        self.head, self.q, self.examples = head, q, examples
        self.weight = examples.target.sum(1).mean()

    def parameter_groups(self, fit_config: FitConfig) -> list[dict[str, Any]]:
        """All else decays towards the plain weighted sum, which little data can fit well."""
        others = [weight for weight in self.head.parameters() if weight is not self.head.weights]
        return [{"params": [self.head.weights], "weight_decay": 0.0}, {"params": others}]

    def batches(self, epoch: int) -> Iterator[Tensor]:
        order = torch.randperm(max(len(self.examples), self.steps * MIN_BATCH))
        yield from (order % len(self.examples)).tensor_split(self.steps)

    def forward(self, batch: Tensor) -> Tensor:
        examples = self.examples[batch]
        linear, deep = self._scores(examples)
        total = self._loss(linear + deep, examples) + LINEAR_WEIGHT * self._loss(linear, examples)
        return total / (1 + LINEAR_WEIGHT)

    @torch.no_grad()
    def score(self) -> float:
        """The targets' mean discounted gain, at the ranks that the examples estimate."""
        total = 0.0
        for batch in torch.arange(len(self.examples)).split(BATCH):
            examples = self.examples[batch]
            order = torch.add(*self._scores(examples)).argsort(1, descending=True)
            ranks = examples.log_count.gather(1, order).exp().cumsum(1).clamp(min=1)
            total += float((examples.target.gather(1, order) / (ranks + 1).log2()).sum())
        return total / float(self.examples.target.sum())

    def _scores(self, examples: HeadExamples) -> tuple[Tensor, Tensor]:
        distinct, index = examples.items.unique(return_inverse=True)
        items = self.head.project_item(self.q[distinct])
        return self.head.forward(
            self.head.user_side(examples.p, examples.user), items, index, examples.features.float()
        )

    def _loss(self, scores: Tensor, examples: HeadExamples) -> Tensor:
        log_total = (scores + examples.log_count).logsumexp(1, keepdim=True)
        return ((log_total - scores) * examples.target).sum(1).mean() / self.weight
