"""A model with other items, which keeps what it has learned about those that stay."""

import numpy as np
import torch
from torch.nn import functional

from deepcf.arrays import Bools, Ints
from deepcf.models.live.feature_names import Item
from deepcf.models.live.model import DeepCFLive

# Biases start at this share of log popularity. From zero, the embeddings would spend their first
# epochs learning nothing else.
POPULARITY_START = 0.7


@torch.no_grad()
def with_items(model: DeepCFLive, sources: Ints) -> DeepCFLive:
    """`sources` has each item's index in `model`, or -1. Its features are still to be counted."""
    other = DeepCFLive(model.config, len(sources), model.n_users)
    kept = torch.from_numpy(np.flatnonzero(sources >= 0))
    rows = torch.from_numpy(sources.astype(np.int64))[kept]
    items = other.encoder.items.detach().index_copy_(0, kept, model.encoder.items[rows])
    other.encoder.load_state_dict(model.encoder.state_dict() | {"items": items})
    other.head.load_state_dict(model.head.state_dict())
    other.confirmed[kept] = model.confirmed[rows]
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
