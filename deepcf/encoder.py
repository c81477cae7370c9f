"""The user's vector, computed from their history.

Item embeddings are summed into pools, each of which forgets at its own rate, by step or by day.
A small gated network turns the pools into the vector that GMF multiplies with an item's.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from deepcf.arrays import Floats, Ints
from deepcf.config import LiveConfig
from deepcf.dropout import dropout
from deepcf.events import Events, Role
from deepcf.histories import Histories

# An event's kind is its role or, for a consumed event with a value, the size of that value. The
# edges tell the five stars of a rating apart, and small quantities from large ones.
VALUE_EDGES = np.array([1.5, 2.75, 3.75, 4.75, 8, 16, 48], dtype=np.float32)
ROLES = Role.DISLIKED + 1
KINDS = ROLES + len(VALUE_EDGES) + 1
# Training corrects these. A kind that it never met keeps its own.
USUAL_GAINS: dict[int, float] = {Role.BROWSED: 0.5, Role.DISLIKED: -0.5}


def kinds_of(events: Events) -> Ints:
    valued = (events.role == Role.CONSUMED) & ~np.isnan(events.value)
    size = ROLES + np.searchsorted(VALUE_EDGES, events.value).astype(np.int8)
    return np.where(valued, size, events.role % ROLES)  # a stand-in counts as consumed


class HistoryEncoder(nn.Module):
    usual_gain: Tensor

    def __init__(self, config: LiveConfig, n_items: int) -> None:
        super().__init__()
        width, pools = config.gmf_size, len(config.pools)
        self.config = config
        self.rates: Floats = np.array(
            [(pool.per_step, pool.per_day) for pool in config.pools], dtype=np.float32
        )
        # A row holds the item's embedding, what its GMF side adds to that, and its bias.
        self.items = nn.Parameter(
            functional.pad(torch.randn(n_items, width) * 0.02, (0, width + 1))
        )
        gains = [[USUAL_GAINS.get(kind, 1.0)] for kind in range(KINDS)]
        self.register_buffer("usual_gain", torch.tensor(gains))
        self.kind_gain = nn.Parameter(torch.zeros(KINDS, 1))
        self.kind_shift = nn.Parameter(torch.zeros(KINDS, width))
        self.mix = nn.Linear(pools * width, width)
        self.sizes = nn.Linear(pools, width, bias=False)
        self.gates = nn.ModuleList(nn.Linear(width, 2 * size) for size in config.gated_layers)
        self.downs = nn.ModuleList(nn.Linear(size, width) for size in config.gated_layers)
        self.norm = nn.LayerNorm(width)

    def sides(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """From rows of `items`: what goes into a history, and the GMF side, ending in its bias."""
        embedding, own = rows.tensor_split([self.config.gmf_size], -1)
        return _normed(embedding), own + functional.pad(embedding, (0, 1))

    def inputs(self, normed: Tensor, kinds: Tensor) -> Tensor:
        """What each event adds to the pools."""
        gain = functional.embedding(kinds, self.usual_gain + self.kind_gain)
        shift = functional.embedding(kinds, self.kind_shift)
        return self._dropout(torch.addcmul(shift, normed, gain))

    def forward(self, sums: Tensor, mass: Tensor) -> Tensor:
        """User vectors from the pools' sums [n, pools, width] and total weights [n, pools]."""
        mass = mass.clamp(min=1.0)
        pools = sums * mass.rsqrt().unsqueeze(-1)
        hidden = pools[:, 0] + self.mix(pools.flatten(1)) + self.sizes(mass.log())
        for gates, down in zip(self.gates, self.downs, strict=True):
            gate, value = gates(_normed(hidden)).chunk(2, -1)
            hidden = hidden + down(self._dropout(functional.silu(gate) * value))
        return functional.pad(self.norm(hidden), (0, 1), value=1.0)

    def encode(self, histories: Histories, normed: Tensor) -> Tensor:
        """One vector for each whole history. `normed` is the first of every item's `sides`."""
        back = np.stack([histories.steps_back, histories.days_back])
        weights = torch.from_numpy(np.exp(-np.minimum(self.rates @ back, 50)))  # [pools, events]
        (pools, size), rows = weights.shape, len(histories)
        kinds = torch.from_numpy(kinds_of(histories.events)).long()
        gains = (self.usual_gain + self.kind_gain)[kinds, 0]
        sums = functional.embedding_bag(
            torch.from_numpy(histories.events.item).long().repeat(pools),
            normed,
            torch.from_numpy((np.arange(pools)[:, None] * size + histories.offsets[:-1]).ravel()),
            mode="sum",
            per_sample_weights=(weights * gains).ravel(),
        )
        cells = torch.from_numpy(histories.row) * KINDS + kinds
        by_kind = torch.zeros(pools, rows * KINDS).scatter_add_(1, cells.expand(pools, -1), weights)
        by_kind = by_kind.view(pools, rows, KINDS)
        sums = sums.view(pools, rows, -1) + by_kind @ self.kind_shift
        return self.forward(sums.transpose(0, 1), by_kind.sum(-1).T)

    def _dropout(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.dropout * self.training)


def _normed(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])
