"""Vectorised sampling. Everything stays on the tensors' own device, with fixed shapes."""

import torch
from torch import Tensor


def distinct_negatives(weights: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`count` distinct items drawn by weight, and the log of each one's chance to be drawn."""
    if count >= len(weights):
        return torch.arange(len(weights), device=weights.device), torch.zeros_like(weights)
    # Priority sampling: an item is drawn when its weight over a uniform number beats a threshold.
    priority, items = (weights / (1 - torch.rand_like(weights))).topk(count + 1)
    items = items[:-1]
    return items, (weights[items] / priority[-1]).clamp(max=1.0).log()


def shuffled_rows(offsets: Tensor, order: Tensor, total: int) -> Tensor:
    """The index of every event, with whole rows in the given order."""
    lengths = offsets.diff()[order]
    shift = offsets[order] - (lengths.cumsum(0) - lengths)
    index = shift.int().repeat_interleave(lengths, output_size=total)
    return index.add_(torch.arange(total, dtype=torch.int32, device=offsets.device))


def unobserved_items(
    users: Tensor, offsets: Tensor, gaps: Tensor, n_items: int, count: int
) -> tuple[Tensor, Tensor]:
    """[users, count] items that each user never had, and whether the user has any such item.

    It draws the n-th unobserved item directly, so there is no retrying, however full a history.
    `offsets` and `gaps` are those of `Pairs`.
    """
    first = offsets[users, None]
    free = n_items - (offsets[users + 1, None] - first)
    nth = torch.randint(2**62, (len(users), count), device=users.device) % free.clamp(min=1)
    before = torch.searchsorted(gaps, users[:, None] * (n_items + 1) + nth, right=True) - first
    return (nth + before).clamp_(max=n_items - 1), free[:, 0] > 0
