"""Every model by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from deepcf.config import (
    BprConfig,
    EalsConfig,
    KnnConfig,
    LiveConfig,
    ModelConfig,
    ModelName,
    NcfConfig,
)
from deepcf.models.base import Model
from deepcf.models.baselines import BuyAgain, FadingPairs, ItemKnn, ItemPop, Trending
from deepcf.models.id_based.factorization import MatrixFactorization
from deepcf.models.id_based.ncf import Ncf
from deepcf.models.live.model import DeepCFLive


@dataclass(frozen=True)
class ModelSpec:
    config: type[ModelConfig]
    build: Callable[[Any, int, int], Model[Any]]  # from its config, n_items and n_users


MODELS: dict[ModelName, ModelSpec] = {
    "deepcf-a-live": ModelSpec(LiveConfig, DeepCFLive),
    "deepcf-a": ModelSpec(NcfConfig, Ncf),
    "neumf": ModelSpec(NcfConfig, Ncf),
    "mlp-a": ModelSpec(NcfConfig, Ncf),
    "mlp": ModelSpec(NcfConfig, Ncf),
    "gmf": ModelSpec(NcfConfig, Ncf),
    "bpr": ModelSpec(BprConfig, MatrixFactorization),
    "eals": ModelSpec(EalsConfig, MatrixFactorization),
    "itemknn": ModelSpec(KnnConfig, ItemKnn),
    "itempop": ModelSpec(ModelConfig, ItemPop),
    "trending": ModelSpec(ModelConfig, Trending),
    "pairs": ModelSpec(ModelConfig, FadingPairs),
    "buy-again": ModelSpec(ModelConfig, BuyAgain),
}
