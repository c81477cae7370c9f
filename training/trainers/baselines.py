from dataclasses import dataclass

from deepcf.arrays import Bools
from deepcf.data.histories import Histories
from deepcf.data.popularity import DailyCounts
from deepcf.models.baselines import Counting, ItemKnn
from training.data.validation import Questions
from training.engine.context import Run
from training.engine.progress import Epoch
from training.trainers.base import Trainer
from training.trainers.cooccurrence import COSINE, count_together


@dataclass
class CountingTrainer(Trainer):
    model: Counting

    def learn(self, histories: Histories, validation: Questions, run: Run) -> list[Epoch]:
        return self._count(histories)

    def catch_up(self, histories: Histories, fresh: Bools, run: Run) -> list[Epoch]:
        return self._count(histories)

    def _count(self, histories: Histories) -> list[Epoch]:
        self.model.observe(DailyCounts.of(histories))
        if isinstance(self.model, ItemKnn):
            count_together(self.model.neighbours, histories, COSINE)
        return []
