"""Item neighbours: for each item, the few that most often go with it."""

import torch
from torch import Tensor, nn

from deepcf.arrays import Floats
from deepcf.histories import Histories

# An event that has faded below this share of the newest one is not worth looking up.
FADED = 0.03


class Neighbours(nn.Module):
    items: Tensor  # [n_items, count], padded with zero weights
    weights: Tensor

    def __init__(self, n_items: int, count: int) -> None:
        super().__init__()
        self.register_buffer("items", torch.zeros(n_items, count, dtype=torch.int32))
        self.register_buffer("weights", torch.zeros(n_items, count))

    def spread(self, histories: Histories, strength: Floats) -> Tensor:
        """[rows, n_items]: each event's neighbours, summed by the event's strength."""
        used = abs(strength) > FADED
        sources = torch.from_numpy(histories.events.item[used])
        weights = self.weights.index_select(0, sources).mul_(torch.from_numpy(strength[used, None]))
        n_items = len(self.items)
        cells = (
            self.items.index_select(0, sources)
            + torch.from_numpy(histories.row[used, None]).long() * n_items
        )
        scores = torch.zeros(len(histories) * n_items)
        return scores.scatter_add_(0, cells.ravel(), weights.ravel()).view(-1, n_items)
