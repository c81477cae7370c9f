from dataclasses import dataclass

import torch

from deepcf.arrays import Bools
from deepcf.data.histories import Histories
from deepcf.models.baselines import CountBaseline, ItemKnn, ItemPop
from training.data.validation import ValidationCases
from training.engine.context import RunContext
from training.engine.progress import Epoch
from training.trainers.base import Trainer
from training.trainers.cooccurrence import COSINE_EXPONENT, fit_cooccurrence


@dataclass
class BaselineTrainer(Trainer):
    model: CountBaseline

    def fit(
        self, histories: Histories, validation: ValidationCases, run: RunContext
    ) -> list[Epoch]:
        return self._count(histories)

    def refit(self, histories: Histories, was_holdout: Bools, run: RunContext) -> list[Epoch]:
        return self._count(histories)

    def _count(self, histories: Histories) -> list[Epoch]:
        if isinstance(self.model, ItemPop):
            self.model.counts = torch.from_numpy(histories.popularity(self.model.n_items))
        if isinstance(self.model, ItemKnn):
            fit_cooccurrence(self.model.neighbours, histories, COSINE_EXPONENT)
        return []
