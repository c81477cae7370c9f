"""A trainer for each model, with the settings that suit the data."""

import math

import torch
from pydantic import ValidationError

from deepcf.arrays import Ints
from deepcf.config import EalsConfig, ModelConfig, ModelName, SampledConfig
from deepcf.content.descriptions import Descriptions
from deepcf.data.histories import Histories
from deepcf.models import MODELS
from deepcf.models.baselines import CountBaseline
from deepcf.models.id_based.base import IdBasedModel
from deepcf.models.id_based.factorization import MatrixFactorization
from deepcf.models.id_based.ncf import Ncf
from deepcf.models.live.model import DeepCFLive
from training.hyperparams.defaults import settings_for
from training.hyperparams.options import Options, option_error
from training.trainers.base import Trainer
from training.trainers.baselines import BaselineTrainer
from training.trainers.eals import EalsTrainer
from training.trainers.id_based import IdBasedTrainer
from training.trainers.live.trainer import LiveTrainer
from training.trainers.pair_objectives import Pairwise, Pointwise


def config_for(
    name: ModelName, options: Options, histories: Histories, n_items: int, seconds: float = math.inf
) -> ModelConfig:
    try:
        return MODELS[name].config(**settings_for(name, options, histories, n_items, seconds))
    except ValidationError as error:
        raise option_error(error, name) from error


def trainer_for(
    name: ModelName,
    config: ModelConfig,
    users: Ints,
    n_items: int,
    seed: int,
    descriptions: Descriptions | None = None,
) -> Trainer:
    """`users` are the sorted keys of those who have a positive."""
    torch.manual_seed(seed)
    model = MODELS[name].build(config, n_items, len(users))
    if isinstance(model, IdBasedModel):
        model.users = torch.from_numpy(users).long()
    match model, config:
        case DeepCFLive(), _:
            return LiveTrainer(model, descriptions or Descriptions())
        case MatrixFactorization(), EalsConfig():
            return EalsTrainer(model, config)
        case IdBasedModel(), SampledConfig():
            return IdBasedTrainer(model, config, Pointwise if isinstance(model, Ncf) else Pairwise)
        case CountBaseline(), _:
            return BaselineTrainer(model)
    raise NotImplementedError(name)
