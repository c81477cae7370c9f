"""Trains the two matrix factorisations. Validation says when to stop."""

import copy
import time
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from implicit.cpu.bpr import BayesianPersonalizedRanking
from threadpoolctl import threadpool_limits

from deepcf.arrays import Bools
from deepcf.config import BprConfig, EalsConfig
from deepcf.histories import Histories
from deepcf.models.by_id import Factors
from training.eals import sweep
from training.loop import finished
from training.pairs import Pairs
from training.progress import Epoch, Progress
from training.quiz import Quiz
from training.run import Run
from training.trainers.base import Trainer, Validation

PATIENCE, CATCH_UP_EPOCHS = 4, 2


@dataclass
class FactorTrainer(Trainer):
    model: Factors

    @abstractmethod
    def epoch(self, pairs: Pairs, seed: int) -> float:
        """Improves the model's factors, and returns the loss."""

    def learn(self, histories: Histories, validation: Validation, run: Run) -> list[Epoch]:
        model, pairs = self.model, Pairs.of(self.model, histories)
        quiz, epochs = Quiz(validation.tuning, model.n_items), model.config.epochs
        for factors in (model.user_factors, model.item_factors):
            factors.normal_(std=0.02)
        curve: list[Epoch] = []
        best = model.state_dict()
        while not finished(curve, epochs, PATIENCE) and not (
            curve and time.monotonic() > run.deadline
        ):
            started = time.monotonic()
            loss = self.epoch(pairs, run.seed + len(curve))
            score = quiz.score(lambda batch: model.survey(model.encode(batch)))
            if all(score >= (epoch.score or 0) for epoch in curve):
                best = copy.deepcopy(model.state_dict())
            curve.append(
                Epoch(stage="factors", loss=loss, score=score, seconds=time.monotonic() - started)
            )
            run.report(Progress("factors", len(curve) / epochs, loss, score))
        model.load_state_dict(best)
        return curve

    def catch_up(self, histories: Histories, fresh: Bools, run: Run) -> list[Epoch]:
        pairs = Pairs.of(self.model, histories)
        for epoch in range(CATCH_UP_EPOCHS):
            self.epoch(pairs, run.seed + self.model.config.epochs + epoch)
        return []


class BprTrainer(FactorTrainer):
    """By the `implicit` library, on one thread: on more, updates race and seeds do not repeat."""

    PASSES = 5

    def epoch(self, pairs: Pairs, seed: int) -> float:
        model, config = self.model, self.model.config
        assert isinstance(config, BprConfig)
        with threadpool_limits(1, "blas"):
            learner = BayesianPersonalizedRanking(
                config.factors,
                config.learning_rate,
                config.weight_decay,
                iterations=self.PASSES,
                num_threads=1,
                random_state=seed,
            )
            # The library keeps the item's bias as one more factor, against a user's constant 1.
            learner.user_factors = np.column_stack(
                [model.user_factors.numpy(), np.ones(model.n_users, np.float32)]
            )
            learner.item_factors = np.column_stack(
                [model.item_factors.numpy(), model.item_bias.numpy()]
            )
            tallies = []
            learner.fit(
                pairs.matrix, show_progress=False, callback=lambda *tally: tallies.append(tally)
            )
        model.user_factors.copy_(torch.from_numpy(learner.user_factors[:, :-1]))
        model.item_factors.copy_(torch.from_numpy(learner.item_factors[:, :-1]))
        model.item_bias.copy_(torch.from_numpy(learner.item_factors[:, -1]))
        _, _, correct, skipped = tallies[-1]
        return float(
            1 - correct / max(len(pairs.user) - skipped, 1)
        )  # the share put in the wrong order


class EalsTrainer(FactorTrainer):
    def epoch(self, pairs: Pairs, seed: int) -> float:
        model, config = self.model, self.model.config
        assert isinstance(config, EalsConfig)
        return sweep(model.user_factors.numpy(), model.item_factors.numpy(), pairs, config)
