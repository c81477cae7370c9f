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
from deepcf.models.baselines import BuyAgain, ItemKnn, ItemPop, Trending
from deepcf.models.id_based.factorization import Factors
from deepcf.models.id_based.ncf import Ncf
from deepcf.models.live.model import Live


@dataclass(frozen=True)
class Kind:
    config: type[ModelConfig]
    build: Callable[[Any, int, int], Model[Any]]  # from its config, n_items and n_users


KINDS: dict[ModelName, Kind] = {
    "deepcf-a-live": Kind(LiveConfig, Live),
    "deepcf-a": Kind(NcfConfig, Ncf),
    "neumf": Kind(NcfConfig, Ncf),
    "mlp-a": Kind(NcfConfig, Ncf),
    "mlp": Kind(NcfConfig, Ncf),
    "gmf": Kind(NcfConfig, Ncf),
    "bpr": Kind(BprConfig, Factors),
    "eals": Kind(EalsConfig, Factors),
    "itemknn": Kind(KnnConfig, ItemKnn),
    "itempop": Kind(ModelConfig, ItemPop),
    "trending": Kind(ModelConfig, Trending),
    "buy-again": Kind(ModelConfig, BuyAgain),
}
