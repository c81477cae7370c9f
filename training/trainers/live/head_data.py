"""Training data for the head: each held-out step beside the candidates that it would really meet.

An example holds the targets, a sample of the user's own items, and the items at log-spaced ranks
among the rest, each weighted by how many items it represents. The ranks must lie close together:
with only the top and a random tail, the head learns that whatever lies between is a target.
"""

from dataclasses import dataclass, fields
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Ints, positions_in_runs
from deepcf.models.live.model import DeepCFLive
from deepcf.ranking.ranker import MAX_HISTORY_LENGTH, Ranker
from training.data.validation import ValidationCases
from training.trainers.live.launches import Launches

# Only the top of a list shows, so a small catalogue is not sampled to its bottom.
DEPTH, MIN_DEPTH, N_RANKS = 1000, 40, 140
# Random items from anywhere, which teach the head to leave the rest of the catalogue below.
N_RANDOM_ITEMS = 6
PADDING_LOG_COUNT = -60.0


class ExampleShape(NamedTuple):
    targets: int
    own_items: int
    # The share of candidates that are shown as untrained, so that the head learns to rank such
    # items even where none appeared during validation.
    item_dropout: float


@dataclass(frozen=True)
class HeadExamples:
    owner: Tensor  # [examples], the user's key
    p: Tensor  # [examples, width + 1]
    user: Tensor  # [examples, N_USER]
    items: Tensor  # [examples, size]
    features: Tensor  # [examples, size, N_FEATURES]
    log_count: Tensor  # [examples, size]
    target: Tensor  # [examples, size], each target's weight

    @classmethod
    def join(cls, parts: list[HeadExamples]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(*(torch.cat([getattr(part, name) for part in parts]) for name in names))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


@torch.no_grad()
def sample_head_examples(
    model: DeepCFLive,
    ranker: Ranker,
    cases: ValidationCases,
    shape: ExampleShape,
    launches: Launches | None,
) -> HeadExamples:
    """From the ranker's live state as it now stands. Unconfirmed items take no part."""
    n_items, rows, confirmed = len(ranker.live), len(cases), ranker.confirmed()
    histories, targets = cases.histories.latest(MAX_HISTORY_LENGTH), cases.targets
    if launches:
        histories, targets = launches.swapped(histories), launches.swapped(targets)
        confirmed = launches.present(confirmed)
    targets = targets.where(confirmed[targets.events.item])
    query = model.encode(histories, ranker.live, for_all=True)
    target_cells = targets.cells(n_items)
    own_cells = np.flatnonzero(query.batch_features.user_item_rows)
    had = torch.from_numpy(own_cells)
    own_cells = own_cells[confirmed[own_cells % n_items] & ~np.isin(own_cells, target_cells)]

    scores = model.score_all(query).masked_fill_(torch.from_numpy(~confirmed), -torch.inf)
    scores.view(-1)[had] = -torch.inf
    ranks = _log_spaced_ranks(min(DEPTH, max(n_items // 3, MIN_DEPTH), n_items))
    top_scores, top = scores.topk(int(ranks[-1]))
    # A target below those ranks says nothing about the order at the top, which is all that shows.
    target_scores = scores.view(-1).numpy()[target_cells]
    reachable = (target_scores >= top_scores[:, -1].numpy()[targets.row]) | np.isinf(target_scores)
    target_items, target_counts = _sample(target_cells[reachable], n_items, rows, shape.targets)
    own_items, own_counts = _sample(own_cells, n_items, rows, shape.own_items)
    others = torch.cat([top[:, ranks[:-1]], torch.randint(n_items, (rows, N_RANDOM_ITEMS))], 1)
    scores.view(-1)[torch.from_numpy(target_cells)] = -torch.inf
    other_counts = (
        torch.cat([ranks.diff(), torch.ones(N_RANDOM_ITEMS)]) * scores.gather(1, others).isfinite()
    )

    items = torch.cat([target_items, own_items, others], 1)
    counts = torch.cat([target_counts, own_counts, other_counts], 1)
    # A basket counts as the root of its size.
    weight = targets.total(targets.events.weight) / targets.lengths.clip(1) ** 1.5 * cases.weights
    target = torch.zeros_like(counts)
    target[:, : shape.targets] = target_counts * torch.from_numpy(weight).float()[:, None]
    untrained = (items >= model.n_items) | (torch.rand(items.shape) < shape.item_dropout)
    features = model.features(query, items.numpy(), untrained.numpy()).half()
    return HeadExamples(
        torch.from_numpy(cases.users),
        query.p,
        torch.from_numpy(query.batch_features.user),
        items.masked_fill_(untrained, model.n_items),
        features,
        counts.log().clamp(min=PADDING_LOG_COUNT),
        target,
    )[target.any(1)]


@cache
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
