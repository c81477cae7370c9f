"""The part of an item's vector that follows from its text: a weighted sum of its terms' vectors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from deepcf.arrays import Floats, Ints
from deepcf.content.terms import WEIGHT_BITS, Terms
from deepcf.jit import kernel


class Bags(NamedTuple):
    """For each of some items, its terms' rows and their weights, whose squares sum to 1."""

    offsets: Tensor
    rows: Tensor
    weights: Tensor

    def of(self, items: slice) -> Bags:
        offsets = self.offsets[items.start : items.stop + 1]
        terms = slice(offsets[0], offsets[-1])
        return Bags(offsets - offsets[0], self.rows[terms], self.weights[terms])


class TermEmbeddings(nn.Module):
    buckets: Tensor  # [terms], sorted
    importance: Tensor

    def __init__(self, terms: int, width: int) -> None:
        super().__init__()
        self.register_buffer("buckets", torch.zeros(terms, dtype=torch.int32))
        self.register_buffer("importance", torch.zeros(terms))
        # Each ends in what it adds to the item's bias.
        self.vectors = nn.Parameter(torch.randn(terms, width + 1) * 0.02, requires_grad=terms > 0)

    def bags(self, terms: Terms) -> Bags:
        arrays = _bags(terms.offsets, terms.packed, self.buckets.numpy(), self.importance.numpy())
        return Bags(*map(torch.from_numpy, arrays))

    def forward(self, bags: Bags) -> Tensor:
        return functional.embedding_bag(
            bags.rows,
            self.vectors,
            bags.offsets,
            mode="sum",
            per_sample_weights=bags.weights,
            include_last_offset=True,
        )


@kernel
def _bags(
    offsets: Ints, packed: Ints, buckets: Ints, importance: Floats
) -> tuple[Ints, Ints, Floats]:
    ends, size = np.zeros(len(offsets), np.int32), 0
    rows, weights = np.empty(len(packed), np.int32), np.empty(len(packed), np.float32)
    for item in range(len(offsets) - 1):
        total = 0.0
        for term in packed[offsets[item] : offsets[item + 1]]:
            row = np.searchsorted(buckets, term >> WEIGHT_BITS)
            if row < len(buckets) and buckets[row] == term >> WEIGHT_BITS:
                rows[size], weights[size] = row, (term & 2**WEIGHT_BITS - 1) * importance[row]
                total, size = total + weights[size] ** 2, size + 1
        for at in range(ends[item], size):
            weights[at] /= np.sqrt(total)
        ends[item + 1] = size
    return ends, rows[:size], weights[:size]
