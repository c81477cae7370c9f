"""The MLP and MLP-A branches, with the first layer factorised into two projections.

MLP-A's input is softmax(x) * x, for x = [p; q]. That equals the two halves' own softmax(p) * p
and softmax(q) * q, mixed by the share sigmoid(logsumexp(p) - logsumexp(q)). So the first layer
is a weighted sum of a user's and an item's projection, and no exponential can overflow.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from deepcf.models.layers.dropout import dropout
from deepcf.models.layers.fused_layer import fused_first_layer

# `fused_first_layer` runs on one thread. With more than these, plain PyTorch is quicker.
MAX_FUSED_THREADS = 4


@dataclass(frozen=True)
class Projection:
    """One side's part of the first layer."""

    value: Tensor  # [..., hidden]
    log_mass: Tensor  # [..., 1]

    def at(self, index: Tensor) -> Projection:
        return Projection(
            functional.embedding(index, self.value), functional.embedding(index, self.log_mass)
        )


class Tower(nn.Module):
    """ReLU layers over a user's and an item's embeddings, with or without attention."""

    def __init__(
        self, embedding: int, layers: Sequence[int], *, attention: bool, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.embedding, self.attention, self.dropout = embedding, attention, dropout
        self.first = nn.Linear(2 * embedding, layers[0])
        self.rest = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(layers))

    def project_user(self, p: Tensor) -> Projection:
        return self._project(p, self.first.weight[:, : self.embedding])

    def project_item(self, q: Tensor) -> Projection:
        return self._project(q, self.first.weight[:, self.embedding :])

    def forward(self, user: Projection, item: Projection, extra: Tensor | None = None) -> Tensor:
        """The last hidden layer. `extra` is added to the first, before its ReLU."""
        if self.attention:
            share = torch.sigmoid(user.log_mass - item.log_mass).to(item.value.dtype)
            hidden = torch.lerp(item.value, user.value, share)
        else:
            hidden = user.value + item.value
        if extra is not None:
            hidden = hidden.add_(extra)
        return self._rest(hidden.relu_())

    def at(
        self, user: Projection, items: Projection, index: Tensor, extra: Tensor | None = None
    ) -> Tensor:
        """`forward` for the rows of `items` in `index` [users, candidates]."""
        if index.device.type != "cpu" or torch.get_num_threads() > MAX_FUSED_THREADS:
            return self.forward(user, items.at(index), extra)
        if self.attention:
            own = torch.sigmoid(user.log_mass[:, 0] - items.log_mass.take(index))
            other = 1 - own
        else:
            own = other = torch.ones(index.shape)
        return self._rest(
            fused_first_layer(user.value[:, 0], items.value, index, own, other, extra)
        )

    def _rest(self, hidden: Tensor) -> Tensor:
        rows = hidden.flatten(0, -2)  # or each ReLU would work on a view, and autograd would copy
        for layer in self.rest:
            rows = layer(dropout(rows, self.dropout * self.training)).relu_()
        return rows.view(*hidden.shape[:-1], rows.shape[1])

    def _project(self, x: Tensor, weight: Tensor) -> Projection:
        if not self.attention:
            return Projection(functional.linear(x, weight, self.first.bias / 2), x[..., :1])
        # The softmax shrinks its input by the width of x, which would starve this branch in
        # training. The constant that undoes it is part of the layer's weights.
        log_shares = torch.log_softmax(x, -1)
        attended = log_shares.exp() * x
        value = functional.linear(attended, weight * (2 * self.embedding), self.first.bias)
        return Projection(value, x[..., :1] - log_shares[..., :1])
