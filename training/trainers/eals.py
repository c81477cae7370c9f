"""Trains eALS a sweep at a time, until validation says to stop."""

import copy
import time
from dataclasses import dataclass

from deepcf.arrays import Bools
from deepcf.config import EalsConfig
from deepcf.histories import Histories
from deepcf.models.by_id import Factors
from training.eals import sweep
from training.loop import finished
from training.pairs import Pairs
from training.progress import Epoch, Progress
from training.quiz import Quiz
from training.run import Run
from training.splits import Questions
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
