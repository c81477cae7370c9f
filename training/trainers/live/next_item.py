"""The encoder's objective: predict each event from the history before it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deepcf.arrays import Bools, Floats, run_starts
from deepcf.data.events import Role
from deepcf.data.histories import Histories
from deepcf.models.live.encoder import HistoryEncoder, event_buckets
from deepcf.models.live.term_embeddings import Bags
from training.data.negatives import distinct_negatives, shuffled_rows
from training.engine import distributed
from training.engine.loop import HOLDOUT_WEIGHT, FitConfig, Objective
from training.trainers.live.losses import sampled_softmax
from training.trainers.live.prefix_scan import BLOCK, FORGET, running_sums

# A small data set is passed over several times an epoch.
MIN_STEPS = 20
# Positions in a batch are held in 16 bits.
MAX_BATCH = 2**14
# With more items, a CPU would spend most of a step on the rows that the batch does not use.
MAX_DENSE_ITEMS = 12 * MAX_BATCH
OWN_DROPOUT = 0.2
DENSE_RATE = 0.3  # of the embeddings' learning rate
# How much a target counts: one that the user had before (the repeat signals rank those), and one
# at the very end of its history, which is most like serving.
REPEAT_WEIGHT, END_WEIGHT, END_STEPS = 0.3, 4.0, 20.0


class NextItem(Objective):
    """Sampled softmax over a flat run of events, with negatives shared by the batch.

    An event is predicted from its user's earlier steps. In a user's first step there are none, so
    each member is predicted from the others: that is all there is where events have no order.
    """

    item: Tensor
    bucket: Tensor
    weight: Tensor
    gap_days: Tensor
    new_user: Tensor
    new_step: Tensor
    offsets: Tensor
    popularity: Tensor
    rates: Tensor
    holdout_rows: Tensor
    bag_offsets: Tensor
    bag_rows: Tensor
    bag_weights: Tensor

    def __init__(
        self,
        encoder: HistoryEncoder,
        bags: Bags,
        histories: Histories,
        was_holdout: Bools | None = None,
    ) -> None:
        """`bags` are every item's. `was_holdout` marks events that it has not been trained on."""
        events, config = histories.events, encoder.config
        self.size = -(-min(config.batch_size, len(events), MAX_BATCH) // BLOCK) * BLOCK
        super().__init__(encoder, steps=max(-(-len(events) // self.size), MIN_STEPS))
        self.encoder = encoder
        new_user, new_step = run_starts(histories.row), run_starts(histories.step)
        self.has_sets = config.as_sets > 0 or bool((new_user[:-1] & ~new_step[1:]).any())
        self.has_dislikes = bool((events.role == Role.DISLIKED).any())
        was_holdout = np.zeros(len(events), dtype=bool) if was_holdout is None else was_holdout
        counts = np.bincount(events.item, minlength=len(encoder.items))
        self.register_arrays(
            item=events.item,
            bucket=event_buckets(events),
            weight=_target_weights(histories, was_holdout),
            gap_days=histories.gap_days,
            new_user=new_user,
            new_step=new_step,
            offsets=histories.offsets,
            popularity=np.sqrt(counts + 1, dtype=np.float32),
            rates=encoder.rates,
            holdout_rows=histories.total(was_holdout) > 0,
            bag_offsets=bags.offsets.numpy(),
            bag_rows=bags.rows.numpy(),
            bag_weights=bags.weights.numpy(),
        )
        histories.clear_caches()

    def parameter_groups(self, fit_config: FitConfig) -> list[dict[str, Any]]:
        tables = [self.encoder.items, self.encoder.terms.vectors]
        dense = [one for one in self.encoder.parameters() if all(one is not t for t in tables)]
        return [
            {"params": tables},
            {"params": dense, "lr": fit_config.learning_rate * DENSE_RATE},
        ]

    def batches(self, epoch: int) -> Iterator[Tensor]:
        passes = []
        for _ in range(self.steps * self.size // len(self.item) or 1):
            keys = torch.rand(len(self.holdout_rows), device=self.item.device)
            if epoch == 0:  # a time limit may cut this epoch short, so what is fresh comes first
                keys -= self.holdout_rows.float()
            passes.append(shuffled_rows(self.offsets, keys.argsort(), len(self.item)))
        index = torch.cat(
            [*passes, passes[0][: max(self.steps * self.size - len(passes) * len(self.item), 0)]]
        )
        yield from (batch.long() for batch in index.view(self.steps, -1))

    def forward(self, batch: Tensor) -> Tensor:
        encoder, config, device = self.encoder, self.encoder.config, batch.device
        item, position = self.item[batch].long(), torch.arange(len(batch), device=device)
        new_user = self.new_user[batch] | (position == 0)
        user = new_user.cumsum(0) - 1
        in_order = (torch.rand(len(batch), device=device) >= config.as_sets)[user]
        new_step = (self.new_step[batch] & in_order) | new_user
        step = new_step.cumsum(0)
        step_start = torch.searchsorted(step, step)
        step_end = torch.searchsorted(step, step, right=True) - 1
        in_first_step = new_user[step_start]
        context = torch.where(in_first_step, step_end, step_start - 1)

        negatives, log_chance = distinct_negatives(self.popularity, config.negatives)
        normed, q = self._sides(torch.cat([item, negatives]))
        x = encoder.inputs(normed[: len(item)], self.bucket[batch].long())
        with torch.autocast("cuda", enabled=False):  # long sums need full precision
            moved = torch.stack([new_step.float(), self.gap_days[batch] * in_order], 1)
            sums, mass = running_sums(x.float(), moved @ self.rates.T + FORGET * new_user[:, None])

        rows = distributed.own_rows(len(batch))
        context, step_end, in_first_step = context[rows], step_end[rows], in_first_step[rows]
        if self.has_sets or len(context) < len(batch):
            own = in_first_step.float()[:, None]
            pools = sums.index_select(0, context) - (x[rows] * own).unsqueeze(1)
            p = encoder(pools, mass[context] - own)
        else:
            p = encoder(sums, mass).index_select(0, context)

        # What the user has had by the end of this step is no negative.
        first = self._first_positions(item, user, negatives).index_select(0, user[rows])
        counted = first > step_end.short()[:, None]
        targets, others = q.tensor_split([len(item)])
        losses = sampled_softmax(p, targets[rows], others, log_chance, counted)
        alone, weight = in_first_step & (step_start[rows] == step_end), self.weight[batch[rows]]
        if self.has_dislikes:
            # A disliked item should be less likely than one drawn at random.
            above_chance = functional.softplus(math.log(len(self.popularity)) - losses)
            losses = torch.where(weight < 0, -above_chance, losses)
        return (losses * weight * ~alone).mean()

    def _sides(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """Some described items lose their own embedding, so that the text learns to stand alone."""
        encoder = self.encoder
        if not encoder.config.terms:
            return encoder.sides(self._rows(items), None)
        items, places = items.unique(return_inverse=True)
        own, bags = self._rows(items), self._bags(items)
        kept = torch.rand(len(own), device=own.device) >= OWN_DROPOUT
        kept |= bags.offsets.diff() == 0
        own = torch.cat([own[:, :-1] * kept[:, None], own[:, -1:]], 1)  # but never their bias
        normed, q = encoder.sides(own, encoder.terms(bags))
        return normed.index_select(0, places), q.index_select(0, places)

    def _rows(self, items: Tensor) -> Tensor:
        table = self.encoder.items
        sparse = len(table) > MAX_DENSE_ITEMS and table.is_cpu and distributed.world_size() == 1
        return functional.embedding(items, table, sparse=sparse)

    def _bags(self, items: Tensor) -> Bags:
        starts = self.bag_offsets[items]
        lengths = self.bag_offsets[items + 1] - starts
        offsets = functional.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
        at = (starts - offsets[:-1]).repeat_interleave(lengths)
        at += torch.arange(len(at), dtype=torch.int32, device=at.device)
        return Bags(offsets, self.bag_rows[at], self.bag_weights[at])

    def _first_positions(self, item: Tensor, user: Tensor, negatives: Tensor) -> Tensor:
        """[users, negatives]: where in the batch each user first had each negative."""
        n, m, device = len(item), len(negatives), item.device
        # Counting the users would make the host wait for a GPU.
        users = int(user[-1]) + 1 if item.is_cpu else n
        column = torch.full_like(self.popularity, m, dtype=torch.int64)
        column[negatives] = torch.arange(m, device=device)
        first = torch.full((users * (m + 1),), n, dtype=torch.int16, device=device)
        position = torch.arange(n, dtype=torch.int16, device=device)
        first.scatter_reduce_(0, user * (m + 1) + column[item], position, "amin")
        return first.view(users, m + 1)[:, :m]


def _target_weights(histories: Histories, was_holdout: Bools) -> Floats:
    """Negative for a dislike."""
    events = histories.events
    step_sizes = np.bincount(histories.step).astype(np.float32)
    weight = events.weight - (events.role == Role.DISLIKED)
    weight *= (step_sizes**-0.5)[histories.step]
    weight *= 1 + (END_WEIGHT - 1) * np.exp(histories.steps_back / -END_STEPS)
    weight[histories.repeated] *= REPEAT_WEIGHT
    weight[was_holdout] *= HOLDOUT_WEIGHT
    return np.asarray(weight / abs(weight).mean(), dtype=np.float32)
