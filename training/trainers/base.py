from abc import ABC, abstractmethod
from typing import Any

from deepcf.arrays import Bools
from deepcf.data.histories import Histories
from deepcf.models.base import Model
from training.data.validation import Questions
from training.engine.context import Run
from training.engine.progress import Epoch


class Trainer(ABC):
    """Trains in two rounds, and the model is judged between them."""

    model: Model[Any]

    @abstractmethod
    def learn(self, histories: Histories, validation: Questions, run: Run) -> list[Epoch]:
        """Learns from the events that are not held out.

        `validation` is free for choosing epochs and fitting weights: it holds none of the users
        whose scores are reported.
        """

    @abstractmethod
    def catch_up(self, histories: Histories, fresh: Bools, run: Run) -> list[Epoch]:
        """Learns from all events. `fresh` marks those that were held out."""
