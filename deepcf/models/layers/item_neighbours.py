"""Item neighbours: for each item, the few that most often go with it."""

import numpy as np
import torch
from torch import Tensor, nn

from deepcf.arrays import Floats, Ints
from deepcf.data.histories import Histories
from deepcf.jit import kernel, prefetch

# An event that has faded below this share of the newest one is not worth looking up.
MIN_STRENGTH = 0.03


class ItemNeighbours(nn.Module):
    items: Tensor  # [n_items, count], padded with zero weights
    weights: Tensor

    def __init__(self, n_items: int, count: int) -> None:
        super().__init__()
        # Unlike PyTorch's, NumPy's zeros take no memory until they are written to.
        self.register_buffer("items", torch.from_numpy(np.zeros((n_items, count), np.int32)))
        self.register_buffer("weights", torch.from_numpy(np.zeros((n_items, count), np.float32)))

    def accumulate(
        self, histories: Histories, strength: Floats, scores: Floats, tables: Ints
    ) -> None:
        """Adds each event's neighbours, by the event's strength, to `scores` [rows, columns]."""
        table = self.items.numpy(), self.weights.numpy()
        _accumulate(histories.offsets, histories.events.item, strength, *table, scores, tables)


def dense_columns(rows: int) -> Ints:
    """The tables of scores that have a column for every item."""
    return np.zeros((rows, 0), dtype=np.int32)


@kernel
def column_of(tables: Ints, row: int, item: int) -> int:
    """An item's column in a row of scores: its own number, or its place in the row's hash table.

    A table holds items, and -1 where it is free. An item that is not there gets a free place.
    """
    last = tables.shape[1] - 1
    if last < 0:
        return np.int64(item)  # type: ignore[return-value]
    column = item * 2654435761 >> 12 & last
    while tables[row, column] != item and tables[row, column] >= 0:
        column = column + 1 & last
    return int(column)


@kernel
def _accumulate(
    offsets: Ints,
    sources: Ints,
    strength: Floats,
    items: Ints,
    weights: Floats,
    scores: Floats,
    tables: Ints,
) -> None:
    for row in range(len(scores)):
        for event in range(offsets[row], offsets[row + 1]):
            source, share = np.uint32(sources[event]), strength[event]
            if abs(share) <= MIN_STRENGTH or source >= len(items):  # an untrained item has none
                continue
            following = sources[min(event + 2, len(sources) - 1)]
            prefetch(items, following)
            prefetch(weights, following)
            if tables.shape[1]:
                for at in range(items.shape[1]):
                    column = column_of(tables, row, items[source, at])
                    tables[row, column] = items[source, at]
                    scores[row, column] += share * weights[source, at]
            else:
                for at in range(items.shape[1]):
                    scores[row, np.uint32(items[source, at])] += share * weights[source, at]
