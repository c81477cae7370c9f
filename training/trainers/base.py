from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from deepcf.arrays import Bools
from deepcf.histories import Histories
from deepcf.models.base import Model
from training.progress import Epoch
from training.run import Run
from training.splits import Questions


@dataclass(frozen=True)
class Validation:
    """Held-out steps, of two groups of users."""

    tuning: Questions  # free for choosing epochs and fitting weights
    judged: Questions  # of the users whose scores are reported


class Trainer(ABC):
    """Trains in two rounds, and the model is judged between them."""

    model: Model[Any]

    @abstractmethod
    def learn(self, histories: Histories, validation: Validation, run: Run) -> list[Epoch]:
        """Learns from the events that are not held out."""

    @abstractmethod
    def catch_up(self, histories: Histories, fresh: Bools, run: Run) -> list[Epoch]:
        """Learns from all events. `fresh` marks those that were held out."""
