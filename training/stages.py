"""The stages that a training from scratch and a warm start share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from deepcf.arrays import Ints
from deepcf.config import ModelName
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from deepcf.models.base import Model
from training.data.numbering import Numbering
from training.engine.context import RunContext
from training.engine.progress import Epoch
from training.evaluation.challenger import holdout_mask
from training.evaluation.evaluator import Entrant, entrant_of
from training.evaluation.results import Evaluation
from training.hyperparams.options import Options
from training.trainers import config_for, trainer_for
from training.trainers.base import Trainer


@dataclass(frozen=True)
class Trained:
    model: Model[Any]
    keys: Ints  # the events' number for each of the model's items
    curve: list[Epoch]
    seconds: float
    evaluation: Evaluation | None


def baselines(
    names: Iterable[ModelName], histories: Histories, items: Numbering
) -> dict[str, Entrant]:
    entrants, n_items = {}, len(items.keys)
    confirmed = torch.from_numpy(items.confirmed(histories, n_items))
    for name in names:
        config = config_for(name, Options(), histories, n_items)
        trainer = trainer_for(name, config, histories.users, n_items, 0, items.descriptions)
        trainer.refit(histories, np.zeros(len(histories.events), dtype=bool), RunContext())
        trainer.model.confirmed = confirmed
        entrants[str(name)] = entrant_of(trainer.model)
    return entrants


def refit_on_all(
    trainer: Trainer, events: Events, holdout: Events, items: Numbering, run: RunContext
) -> list[Epoch]:
    """The last stage, after which the model has every item and is ready to serve."""
    everything = Histories.of(events)
    curve = trainer.refit(everything, holdout_mask(everything.events, holdout), run)
    trainer.model.confirmed = torch.from_numpy(items.confirmed(everything, trainer.model.n_items))
    trainer.model.prepare()
    return curve
