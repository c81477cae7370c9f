"""Trains the paper's networks: binary cross-entropy on each positive and a few unobserved items."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deepcf.arrays import Bools
from deepcf.histories import Histories
from deepcf.models.by_id import Ncf
from training.loop import Objective, Schedule, fit
from training.pairs import Pairs
from training.progress import Epoch
from training.quiz import Quiz
from training.run import Run
from training.sampling import unobserved_items
from training.trainers.base import Trainer, Validation

PATIENCE = 5
LEAST_STEPS = 50
QUIZ_PAIRS = 6_000_000


class Pointwise(Objective):
    user: Tensor
    item: Tensor
    offsets: Tensor
    gaps: Tensor
    weight: Tensor

    def __init__(self, model: Ncf, histories: Histories, fresh: Bools | None = None) -> None:
        pairs, config = Pairs.of(model, histories, fresh), model.config
        # The batch size counts samples, negatives included.
        self.size = min(max(config.batch_size // (config.negatives + 1), 1), len(pairs.user))
        super().__init__(model, steps=max(-(-len(pairs.user) // self.size), LEAST_STEPS))
        self.model = model
        weight = np.where(pairs.fresh, np.float32(2), np.float32(1))
        self.hold(
            user=pairs.user, item=pairs.item, offsets=pairs.offsets, gaps=pairs.gaps, weight=weight
        )

    def batches(self, epoch: int) -> Iterator[Tensor]:
        order = torch.randperm(self.steps * self.size, device=self.user.device) % len(self.user)
        # Sorted within a batch, so that the look-ups for one user follow each other.
        yield from (batch.sort().values for batch in order.view(self.steps, -1))

    def forward(self, batch: Tensor) -> Tensor:
        users, model = self.user[batch], self.model
        negatives, exist = unobserved_items(
            users, self.offsets, self.gaps, model.n_items, model.config.negatives
        )
        logits = model.predict(users, torch.cat([self.item[batch, None], negatives], 1)).float()
        losses = (
            functional.softplus(-logits[:, 0]) + functional.softplus(logits[:, 1:]).sum(1) * exist
        )
        return (losses * self.weight[batch]).mean() / logits.shape[1]


@dataclass
class NcfTrainer(Trainer):
    model: Ncf

    def learn(self, histories: Histories, validation: Validation, run: Run) -> list[Epoch]:
        model, config = self.model, self.model.config
        quiz = Quiz(validation.tuning, model.n_items, max(QUIZ_PAIRS // model.n_items, 100))

        def trained(network: Ncf, stage: str, rate: float, share: float) -> list[Epoch]:
            def validate() -> float:
                network.prepare()
                return quiz.score(lambda batch: network.survey(network.encode(batch)))

            schedule = Schedule(
                stage, config.epochs, rate, config.weight_decay, PATIENCE, run.after(share)
            )
            return fit(Pointwise(network, histories), schedule, run, validate)

        curve, rate = [], config.learning_rate
        if config.pretrain:
            gmf, mlp = (self._branch(off) for off in ("mlp_size", "gmf_size"))
            curve = trained(gmf, "gmf", rate, 0.3) + trained(mlp, "mlp", rate, 0.5)
            self._start_from(gmf, mlp)
            rate /= 4  # the branches are near their best already
        return curve + trained(model, "network", rate, 1.0)

    def catch_up(self, histories: Histories, fresh: Bools, run: Run) -> list[Epoch]:
        config = self.model.config
        schedule = Schedule(
            "catch-up", 2, config.learning_rate / 2, config.weight_decay, deadline=run.deadline
        )
        return fit(Pointwise(self.model, histories, fresh), schedule, run)

    def _branch(self, switched_off: str) -> Ncf:
        model = self.model
        branch = Ncf(
            model.config.model_copy(update={switched_off: 0}), model.n_items, model.n_users
        )
        branch.users = model.users
        return branch

    def _start_from(self, gmf: Ncf, mlp: Ncf) -> None:
        """As He et al. do: each branch keeps its weights, and half of its say in the output."""
        state = mlp.state_dict() | {
            "user_embeddings": torch.cat([gmf.user_embeddings, mlp.user_embeddings], 1),
            "item_embeddings": torch.cat([gmf.item_embeddings, mlp.item_embeddings], 1),
            "gmf_output": gmf.gmf_output / 2,
            "mlp_output": mlp.mlp_output / 2,
            "output_bias": (gmf.output_bias + mlp.output_bias) / 2,
        }
        self.model.load_state_dict(state)
