"""Trains eALS a sweep at a time, until validation says to stop."""

import copy
import time
from dataclasses import dataclass

import numpy as np

from deepcf.arrays import Bools, Floats, Ints
from deepcf.config import EalsConfig
from deepcf.data.histories import Histories
from deepcf.models.id_based.factorization import Factors
from training.data.pairs import Pairs
from training.data.validation import Questions
from training.engine.context import Run
from training.engine.loop import finished
from training.engine.progress import Epoch, Progress
from training.evaluation.early_stopping import Quiz
from training.trainers.base import Trainer

PATIENCE, CATCH_UP_SWEEPS = 4, 3


@dataclass
class EalsTrainer(Trainer):
    model: Factors
    config: EalsConfig

    def learn(self, histories: Histories, validation: Questions, run: Run) -> list[Epoch]:
        model, pairs, epochs = self.model, Pairs.of(self.model, histories), self.config.epochs
        quiz, best = Quiz(validation, model.n_items), model.state_dict()
        curve: list[Epoch] = []
        while not finished(curve, epochs, PATIENCE) and not (
            curve and time.monotonic() > run.deadline
        ):
            started, loss = time.monotonic(), self._sweep(pairs)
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
        for _ in range(CATCH_UP_SWEEPS):
            self._sweep(pairs)
        return []

    def _sweep(self, pairs: Pairs) -> float:
        users, items = self.model.user_factors.detach(), self.model.item_factors.detach()
        return sweep(users.numpy(), items.numpy(), pairs, self.config)


def missing_weights(pairs: Pairs, config: EalsConfig) -> Floats:
    popularity = np.bincount(pairs.item, minlength=pairs.shape[1]) ** config.popularity_power
    return np.asarray(config.missing_weight * popularity / popularity.mean(), dtype=np.float32)


def sweep(users: Floats, items: Floats, pairs: Pairs, config: EalsConfig) -> float:
    """Updates every factor once, in place, and returns the loss for each observed pair."""
    of_item = missing_weights(pairs, config)
    of_user = np.ones(len(users), dtype=np.float32)
    missing = of_item[pairs.item]
    predicted = np.zeros(len(missing), dtype=np.float32)
    for factor in range(users.shape[1]):
        predicted += users[:, factor][pairs.user] * items[:, factor][pairs.item]

    def solve(
        own: Floats, rows: Ints, own_weight: Floats, other: Floats, columns: Ints, gram: Floats
    ) -> None:
        for factor in range(own.shape[1]):
            partner = other[:, factor][columns]
            slope = np.bincount(rows, (1 - (1 - missing) * predicted) * partner, len(own))
            slope -= own_weight * (own @ gram[factor]) + config.weight_decay * own[:, factor]
            curvature = np.bincount(rows, (1 - missing) * partner**2, len(own))
            curvature += own_weight * gram[factor, factor] + config.weight_decay
            change = (slope / np.maximum(curvature, 1e-9)).astype(np.float32)
            own[:, factor] += change
            predicted[:] += change[rows] * partner

    solve(users, pairs.user, of_user, items, pairs.item, items.T * of_item @ items)
    solve(items, pairs.item, of_item, users, pairs.user, users.T @ users)
    everywhere = ((items.T * of_item @ items) * (users.T @ users)).sum()
    observed = ((1 - predicted) ** 2 - missing * predicted**2).sum()
    penalty = config.weight_decay * ((users**2).sum() + (items**2).sum())
    return float(everywhere + observed + penalty) / len(missing)
