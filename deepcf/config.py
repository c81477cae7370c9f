"""Hyper-parameters. A checkpoint stores the ones that its model was built with."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt

ModelName = Literal[
    "deepcf-a-live",
    "deepcf-a",
    "neumf",
    "mlp-a",
    "mlp",
    "gmf",
    "bpr",
    "eals",
    "itemknn",
    "itempop",
    "trending",
    "pairs",
    "buy-again",
]
DEFAULT_MODEL: ModelName = "deepcf-a-live"
Device = Literal["auto", "cpu", "cuda"]
Part = Literal["recency", "neighbours", "trend", "repeats", "live", "text", "mlp-a"]


class ModelConfig(BaseModel):
    """Enough, as it is, for a model that has no settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class IteratedConfig(ModelConfig):
    epochs: PositiveInt  # at most: validation may stop sooner
    weight_decay: float = Field(ge=0)


class SampledConfig(IteratedConfig):
    negatives: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat


class NetworkConfig(SampledConfig):
    mlp_size: NonNegativeInt  # of each of the MLP branch's two embeddings
    layers: tuple[PositiveInt, ...] = Field(min_length=1)
    dropout: float = Field(ge=0, le=0.95)


class Pool(ModelConfig):
    """A sum of item embeddings, each weighted by exp(-per_step * steps - per_day * days) ago."""

    per_step: float = 0.0
    per_day: float = 0.0


class LiveConfig(NetworkConfig):
    gmf_size: PositiveInt
    pools: tuple[Pool, ...] = Field(min_length=1)
    gated_layers: tuple[PositiveInt, ...]
    as_sets: float = Field(ge=0, le=1)  # the share of histories trained on without their order
    neighbours: PositiveInt
    terms: NonNegativeInt = 0  # of the catalogue's text, that have an embedding
    without: tuple[Part, ...] = ()
    mlp_size: PositiveInt = 16
    layers: tuple[PositiveInt, ...] = Field((32, 16), min_length=1)
    weight_decay: float = Field(0.1, ge=0)


class NcfConfig(NetworkConfig):
    """A branch whose size is 0 is switched off."""

    gmf_size: NonNegativeInt
    attention: bool
    pretrain: bool = False


class BprConfig(SampledConfig):
    factors: PositiveInt = 16


class EalsConfig(IteratedConfig):
    factors: PositiveInt = 16
    epochs: PositiveInt = 40
    weight_decay: float = Field(1.0, ge=0)
    missing_weight: PositiveFloat  # of an unobserved pair, on average
    popularity_power: float = Field(0.25, ge=0)


class KnnConfig(ModelConfig):
    neighbours: PositiveInt = 60


# Whether a list leaves out the items that its user has seen, allows them, or holds nothing else.
Seen = Literal["exclude", "include", "only"]
# What put a list in its order. Similarity and orders do so on their own before there is a model.
Source = Literal["model", "similarity", "orders", "trending", "newest", "history", "none"]
