"""eALS, after He et al., "Fast Matrix Factorization for Online Recommendation with Implicit
Feedback" (SIGIR 2016).

It minimises the squared error over every pair. An observed pair has target 1 and weight 1. Any
other has target 0 and a weight that grows with its item's popularity. One factor is solved at a
time, so no matrix is inverted. Users do not depend on each other, so all are solved at once.
"""

import copy
import time
from dataclasses import dataclass

import numpy as np

from deepcf.arrays import Bools, Floats, Ints
from deepcf.config import EalsConfig
from deepcf.data.histories import Histories
from deepcf.models.id_based.factorization import MatrixFactorization
from training.data.pairs import Pairs
from training.data.validation import ValidationCases
from training.engine.context import RunContext
from training.engine.loop import should_stop
from training.engine.progress import Epoch, Progress
from training.evaluation.early_stopping import ValidationNdcg
from training.trainers.base import Trainer

PATIENCE, REFIT_ITERATIONS = 4, 3


@dataclass
class EalsTrainer(Trainer):
    model: MatrixFactorization
    config: EalsConfig

    def fit(
        self, histories: Histories, validation: ValidationCases, run: RunContext
    ) -> list[Epoch]:
        model, pairs, epochs = self.model, Pairs.of(self.model, histories), self.config.epochs
        metric, best = ValidationNdcg(validation, model.n_items), model.state_dict()
        curve: list[Epoch] = []
        while not should_stop(curve, epochs, PATIENCE) and not (
            curve and time.monotonic() > run.deadline
        ):
            started, loss = time.monotonic(), self._iterate(pairs)
            score = metric.score(map(model.score_all, map(model.encode, metric.histories)))
            if all(score >= (epoch.score or 0) for epoch in curve):
                best = copy.deepcopy(model.state_dict())
            curve.append(
                Epoch(stage="factors", loss=loss, score=score, seconds=time.monotonic() - started)
            )
            run.report(Progress("factors", len(curve) / epochs, loss, score))
        model.load_state_dict(best)
        return curve

    def refit(self, histories: Histories, was_holdout: Bools, run: RunContext) -> list[Epoch]:
        pairs = Pairs.of(self.model, histories)
        for _ in range(REFIT_ITERATIONS):
            self._iterate(pairs)
        return []

    def _iterate(self, pairs: Pairs) -> float:
        users, items = self.model.user_factors.detach(), self.model.item_factors.detach()
        return als_iteration(users.numpy(), items.numpy(), pairs, self.config)


def missing_weights(pairs: Pairs, config: EalsConfig) -> Floats:
    popularity = np.bincount(pairs.item, minlength=pairs.shape[1]) ** config.popularity_power
    return np.asarray(config.missing_weight * popularity / popularity.mean(), dtype=np.float32)


def als_iteration(users: Floats, items: Floats, pairs: Pairs, config: EalsConfig) -> float:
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
