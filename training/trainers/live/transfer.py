"""A model that carries on from another one."""

import torch
from torch.nn import functional

from deepcf.arrays import Bools
from deepcf.models.live.feature_names import Item
from deepcf.models.live.model import DeepCFLive

# Biases start at this share of log popularity. From zero, the embeddings would spend their first
# epochs learning nothing else.
POPULARITY_START = 0.7


@torch.no_grad()
def resized(model: DeepCFLive, n_items: int, kept: int) -> DeepCFLive:
    """It keeps the first `kept` items. Its features are still to be counted."""
    other = DeepCFLive(model.config, n_items, model.n_users)
    items = other.encoder.items.detach()
    items[:kept] = model.encoder.items[:kept]
    by_item = {name: getattr(other.encoder, name) for name in ("described", "fingerprints")}
    other.encoder.load_state_dict(model.encoder.state_dict() | by_item | {"items": items})
    other.head.load_state_dict(model.head.state_dict())
    size = min(n_items, len(model.confirmed))
    other.confirmed[:size], other.basket = model.confirmed[:size], model.basket
    return other


def with_own_head(model: DeepCFLive) -> DeepCFLive:
    """A model whose head can be trained, and that shares all else with this one."""
    other = DeepCFLive(model.config, 1, model.n_users)
    other.n_items, other.confirmed = model.n_items, model.confirmed
    other.encoder, other.signals = model.encoder, model.signals
    other.basket = model.basket
    other.head.load_state_dict(model.head.state_dict())
    other.prepare()
    return other


@torch.no_grad()
def start_new_items(model: DeepCFLive, new: Bools) -> None:
    """Each starts at the mean of its trained neighbours, since it gets few epochs of its own."""
    rows, signals, table = torch.from_numpy(new), model.signals, model.signals.together
    items = model.encoder.items
    if not new.all():
        neighbours = table.items[rows].long()
        weights = functional.normalize((table.weights[rows] * ~rows[neighbours]) ** 2, p=1)
        items[rows] += functional.embedding_bag(
            neighbours, items, per_sample_weights=weights, mode="sum"
        )
    items[rows, -1] = signals.item[rows, Item.POPULARITY] * POPULARITY_START
