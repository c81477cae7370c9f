from dataclasses import dataclass

from deepcf.arrays import Bools
from deepcf.histories import Histories
from deepcf.models.baselines import Counting, ItemKnn
from deepcf.trend import DailyCounts
from training.cooccurrence import COSINE, count_together
from training.progress import Epoch
from training.run import Run
from training.splits import Questions
from training.trainers.base import Trainer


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
