from abc import ABC, abstractmethod
from typing import Any

from deepcf.arrays import Bools
from deepcf.data.histories import Histories
from deepcf.models.base import Model
from training.data.validation import ValidationCases
from training.engine.context import RunContext
from training.engine.progress import Epoch


class Trainer(ABC):
    """Trains in two rounds, and the model is evaluated between them."""

    model: Model[Any]

    @abstractmethod
    def fit(
        self, histories: Histories, validation: ValidationCases, run: RunContext
    ) -> list[Epoch]:
        """Learns from the events that are not held out.

        `validation` is free for choosing epochs and fitting weights: it holds none of the users
        whose scores are reported.
        """

    @abstractmethod
    def refit(self, histories: Histories, was_holdout: Bools, run: RunContext) -> list[Epoch]:
        """Learns from all events. `was_holdout` marks those that were held out."""
