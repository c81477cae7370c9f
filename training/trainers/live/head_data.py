"""Training data for the head: each held-out step beside the candidates that it would really meet.

An example holds the targets, a sample of the user's own items, and the items at log-spaced ranks
among the rest, each weighted by how many items it represents. The ranks must lie close together:
with only the top and a random tail, the head learns that whatever lies between is a target.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Bools, Ints, positions_in_runs
from deepcf.models.live.model import DeepCFLive
from training.data.validation import ValidationCases

DEPTH, N_RANKS = 1000, 200
# Random items from anywhere, which teach the head to leave the rest of the catalogue below.
N_RANDOM_ITEMS = 6
PADDING_LOG_COUNT = -60.0


@dataclass(frozen=True)
class HeadExamples:
    p: Tensor  # [examples, width + 1]
    user: Tensor  # [examples, N_USER]
    items: Tensor  # [examples, size]
    features: Tensor  # [examples, size, N_FEATURES]
    log_count: Tensor  # [examples, size]
    target: Tensor  # [examples, size], each target's weight

    @classmethod
    def join(cls, parts: list["HeadExamples"]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(*(torch.cat([getattr(part, name) for part in parts]) for name in names))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


@torch.no_grad()
def sample_head_examples(
    model: DeepCFLive, cases: ValidationCases, trained: Bools, n_targets: int, n_own: int
) -> HeadExamples:
    """`trained` marks the items that the model has seen in training. The others take no part."""
    targets, n_items, rows = cases.targets, model.n_items, len(cases)
    targets = targets.where(trained[targets.events.item])
    query = model.encode(cases.histories)
    target_cells = targets.cells(n_items)
    own_cells = np.flatnonzero(query.batch_features.user_item_rows)
    had = torch.from_numpy(own_cells)
    own_cells = own_cells[trained[own_cells % n_items] & ~np.isin(own_cells, target_cells)]

    scores = model.score_all(query).masked_fill_(torch.from_numpy(~trained), -torch.inf)
    scores.view(-1)[had] = -torch.inf
    ranks = _log_spaced_ranks(min(DEPTH, n_items))
    top_scores, top = scores.topk(int(ranks[-1]))
    # A target below those ranks says nothing about the order at the top, which is all that shows.
    target_scores = scores.view(-1).numpy()[target_cells]
    reachable = (target_scores >= top_scores[:, -1].numpy()[targets.row]) | np.isinf(target_scores)
    target_items, target_counts = _sample(target_cells[reachable], n_items, rows, n_targets)
    own_items, own_counts = _sample(own_cells, n_items, rows, n_own)
    others = torch.cat([top[:, ranks[:-1]], torch.randint(n_items, (rows, N_RANDOM_ITEMS))], 1)
    scores.view(-1)[torch.from_numpy(target_cells)] = -torch.inf
    other_counts = (
        torch.cat([ranks.diff(), torch.ones(N_RANDOM_ITEMS)]) * scores.gather(1, others).isfinite()
    )

    items = torch.cat([target_items, own_items, others], 1)
    counts = torch.cat([target_counts, own_counts, other_counts], 1)
    # Every user counts the same, and a basket as the root of its size.
    weight = (
        targets.total(targets.events.weight) / targets.lengths.clip(1) ** 1.5 / cases.cases_per_user
    )
    target = torch.zeros_like(counts)
    target[:, :n_targets] = target_counts * torch.from_numpy(weight).float()[:, None]
    features = model.features(query, items).half()
    log_counts = counts.log().clamp(min=PADDING_LOG_COUNT)
    user = torch.from_numpy(query.batch_features.user)
    return HeadExamples(query.p, user, items, features, log_counts, target)[target.any(1)]


def _log_spaced_ranks(depth: int) -> Tensor:
    """Ranks from 0 to `depth`: all of them at first, and then further and further apart."""
    return torch.from_numpy(np.unique(np.geomspace(1, depth + 1, N_RANKS).round()) - 1).long()


def _sample(cells: Ints, n_items: int, rows: int, size: int) -> tuple[Tensor, Tensor]:
    """Up to `size` items of each row at random, and how many of its items each represents."""
    shuffled = cells[np.argsort(cells // n_items + torch.rand(len(cells)).numpy())]
    row, item = np.divmod(shuffled, n_items)
    place = positions_in_runs(row)
    kept = place < size
    items, counts = np.zeros((rows, size), np.int64), np.zeros((rows, size), np.float32)
    items[row[kept], place[kept]] = item[kept]
    counts[row[kept], place[kept]] = np.maximum(np.bincount(row) / size, 1)[row[kept]]
    return torch.from_numpy(items), torch.from_numpy(counts)
