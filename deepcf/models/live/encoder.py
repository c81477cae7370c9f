"""The user's vector, computed from their history.

Item embeddings are summed into pools: exponentially decayed sums, by step or by day.
A small gated network turns the pools into the vector that GMF multiplies with an item's.
"""

from typing import Final, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from deepcf.arrays import Bools, Floats, Ints
from deepcf.config import LiveConfig
from deepcf.data.events import Events, Role
from deepcf.data.histories import Histories
from deepcf.jit import kernel, prefetch
from deepcf.models.layers.dropout import dropout
from deepcf.models.live.term_embeddings import Bags, TermEmbeddings

# An event's bucket is its role or, for a consumed event with a value, the size of that value. The
# edges tell the five stars of a rating apart, and small quantities from large ones.
VALUE_EDGES = np.array([1.5, 2.75, 3.75, 4.75, 8, 16, 48], dtype=np.float32)
N_ROLE_BUCKETS = Role.DISLIKED + 1
N_EVENT_BUCKETS = N_ROLE_BUCKETS + len(VALUE_EDGES) + 1
# Training corrects these. A bucket that it never met keeps its own.
INITIAL_GAINS: dict[int, float] = {Role.BROWSED: 0.5, Role.DISLIKED: -0.5}
# A smaller weight in a pool is lost in 32-bit rounding.
MIN_POOL_WEIGHT = 1e-7
HISTORY_SIDE: Final = 0
GMF_SIDE: Final = 1
ITEMS_PER_BATCH = 20_000  # bounds the memory of intermediate results


def event_buckets(events: Events) -> Ints:
    return _buckets(events.role, events.value)


class HistoryEncoder(nn.Module):
    usual_gain: Tensor
    # As of training: each item's vector from its text, and the fingerprint of that text.
    described: Tensor
    fingerprints: Tensor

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
        gains = [[INITIAL_GAINS.get(bucket, 1.0)] for bucket in range(N_EVENT_BUCKETS)]
        self.register_buffer("usual_gain", torch.tensor(gains))
        self.kind_gain = nn.Parameter(torch.zeros(N_EVENT_BUCKETS, 1))
        self.kind_shift = nn.Parameter(torch.zeros(N_EVENT_BUCKETS, width))
        self.mix = nn.Linear(pools * width, width)
        self.sizes = nn.Linear(pools, width, bias=False)
        self.gates = nn.ModuleList(nn.Linear(width, 2 * size) for size in config.gated_layers)
        self.downs = nn.ModuleList(nn.Linear(size, width) for size in config.gated_layers)
        self.norm = nn.LayerNorm(width)
        self.terms = TermEmbeddings(config.terms, width)
        self.register_buffer("described", torch.zeros(n_items if config.terms else 0, width + 1))
        self.register_buffer("fingerprints", torch.zeros(n_items, dtype=torch.int64))

    def sides(self, rows: Tensor, text: Tensor | None) -> tuple[Tensor, Tensor]:
        """What goes into a history, and the GMF side, which ends in the item's bias.

        They follow from rows of `items`, and from the same items' vectors from `terms`.
        """
        embedding, own = rows.tensor_split([self.config.gmf_size], -1)
        shared = functional.pad(embedding, (0, 1))
        if text is not None:
            shared = shared + text
        return _normed(shared[:, :-1]), own + shared

    @torch.no_grad()
    def all_of_side(self, side: Literal[0, 1], bags: Bags | None = None) -> Tensor:
        """One of every item's `sides`, with the text vectors of training unless it has `bags`."""
        n_items, text = len(self.items), None
        vectors = torch.empty(n_items, self.config.gmf_size + side)
        for start in range(0, n_items, ITEMS_PER_BATCH):
            rows = slice(start, start + ITEMS_PER_BATCH)
            if self.config.terms:
                text = self.described[rows] if bags is None else self.terms(bags.of(rows))
            vectors[rows] = self.sides(self.items[rows], text)[side]
        return vectors

    @torch.no_grad()
    def describe(self, bags: Bags) -> None:
        """To be called with every item's bag, whenever the terms' vectors have changed."""
        if self.config.terms:
            self.described = self.terms(bags)

    def inputs(self, normed: Tensor, buckets: Tensor) -> Tensor:
        """What each event adds to the pools."""
        gain = functional.embedding(buckets, self.usual_gain + self.kind_gain)
        shift = functional.embedding(buckets, self.kind_shift)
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

    def encode(self, histories: Histories, normed: Tensor, more: Tensor | None = None) -> Tensor:
        """One vector for each history, from those of its items that have one.

        `normed` is the first of the items' `sides`, and `more` goes on where that ends.
        """
        more = normed[:0] if more is None else more.contiguous()
        histories = histories.below(len(normed) + len(more))
        sums, mass = _pool(
            histories.offsets,
            histories.events.item,
            *self._buckets_and_weights(histories),
            normed.detach().numpy(),
            more.detach().numpy(),
            (self.usual_gain + self.kind_gain).detach().numpy(),
            self.kind_shift.detach().numpy(),
        )
        p = self.forward(torch.from_numpy(sums), torch.from_numpy(mass))
        if not histories.lengths.all():  # with nothing to go by, only the items' biases count
            p[torch.from_numpy(histories.lengths == 0), :-1] = 0
        return p

    def _buckets_and_weights(self, histories: Histories) -> tuple[Ints, Floats]:
        """Each event's bucket, and its weight in each pool.

        An encoder that was trained without views would give a user who has only browsed about the
        same vector as anyone else. So it reads a view as a purchase, which weighs less in the pools
        if the history has real purchases too.
        """
        buckets, weights = event_buckets(histories.events), histories.decay_weights(self.rates)
        browsed = buckets == Role.BROWSED.value
        if browsed.any() and not self.kind_shift[Role.BROWSED].any():
            has_more = histories.total(~browsed * histories.events.weight) > 0
            weights[:, browsed & has_more[histories.row]] *= INITIAL_GAINS[Role.BROWSED]
            buckets[browsed] = Role.CONSUMED
        return buckets, weights

    def _dropout(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.dropout * self.training)


def _normed(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])


def best_by_gmf(p: Floats, q: Floats, count: int, allowed: Bools | None = None) -> Ints:
    """The best `count` items for one user's vector [1, width], in no order."""
    items = np.arange(len(q)) if allowed is None else np.flatnonzero(allowed)
    if len(items) <= count:
        return items
    return items[np.argpartition(gmf_scores(p, q, items[None])[0], -count)[-count:]]


@kernel
def gmf_scores(p: Floats, q: Floats, items: Ints) -> Floats:
    """GMF's scores [rows, candidates], from the users' vectors and every item's."""
    scores = np.empty(items.shape, dtype=np.float32)
    for row in range(len(items)):
        for item in items[row]:
            prefetch(q, item)
        for at in range(items.shape[1]):
            item, total = np.uint32(items[row, at]), np.float32(0)
            for index in range(p.shape[1]):
                total += p[row, index] * q[item, index]
            scores[row, at] = total
    return scores


@kernel
def _buckets(roles: Ints, values: Floats) -> Ints:
    buckets = np.empty_like(roles)
    for at in range(len(roles)):
        size = N_ROLE_BUCKETS
        for edge in VALUE_EDGES:
            size += values[at] > edge
        valued = roles[at] == Role.CONSUMED and not np.isnan(values[at])
        buckets[at] = size if valued else roles[at] % N_ROLE_BUCKETS  # WEAK as BROWSED
    return buckets


@kernel
def _pool(
    offsets: Ints,
    items: Ints,
    buckets: Ints,
    weights: Floats,  # [pools, events]
    normed: Floats,
    more: Floats,
    gain: Floats,
    shift: Floats,
) -> tuple[Floats, Floats]:
    """The weighted sums of `inputs` over whole histories, and the sums of the weights."""
    rows, width = len(offsets) - 1, normed.shape[1]
    sums = np.zeros((rows, len(weights), width), dtype=np.float32)
    mass = np.zeros((rows, len(weights)), dtype=np.float32)
    for row in range(rows):
        for at in range(offsets[row], offsets[row + 1]):
            prefetch(normed, items[min(at + 4, len(items) - 1)])
            item, bucket = np.uint32(items[at]), np.uint8(buckets[at])
            vector = normed[item] if item < len(normed) else more[item - len(normed)]
            for pool in range(len(weights)):
                weight, size = weights[pool, at], gain[bucket, 0]
                if weight > MIN_POOL_WEIGHT:
                    mass[row, pool] += weight
                    for index in range(width):
                        sums[row, pool, index] += weight * (
                            size * vector[index] + shift[bucket, index]
                        )
    return sums, mass
