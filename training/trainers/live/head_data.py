"""Training data for the head: each held-out step beside the candidates that it would really meet.

A slate holds the answers, a sample of the user's own items, and a ladder down the ranking of the
rest, each weighted by how many items it stands for. The ladder's rungs must lie close together:
with only the top and a random tail, the head learns that whatever lies between is an answer.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Bools, Ints, places
from deepcf.models.live.model import Live
from training.data.validation import Questions

DEPTH, RUNGS = 1000, 200
# Random items from anywhere, which teach the head to leave the rest of the catalogue below.
TAIL = 6
ABSENT = -60.0


@dataclass(frozen=True)
class Slates:
    p: Tensor  # [slates, width + 1]
    user: Tensor  # [slates, USER]
    items: Tensor  # [slates, size]
    features: Tensor  # [slates, size, FEATURES]
    log_count: Tensor  # [slates, size]
    answer: Tensor  # [slates, size], each answer's weight

    @classmethod
    def join(cls, parts: list["Slates"]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(*(torch.cat([getattr(part, name) for part in parts]) for name in names))

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


@torch.no_grad()
def draw_slates(
    model: Live, questions: Questions, trained: Bools, n_answers: int, n_own: int
) -> Slates:
    """`trained` marks the items that the model has seen in training. The others take no part."""
    answers, n_items, rows = questions.answers, model.n_items, len(questions)
    answers = answers.where(trained[answers.events.item])
    query = model.encode(questions.histories)
    answer_cells, own_cells = answers.cells(n_items), np.flatnonzero(query.evidence.own_at)
    had = torch.from_numpy(own_cells)
    own_cells = own_cells[trained[own_cells % n_items] & ~np.isin(own_cells, answer_cells)]

    scores = model.survey(query).masked_fill_(torch.from_numpy(~trained), -torch.inf)
    scores.view(-1)[had] = -torch.inf
    ladder = _ladder(min(DEPTH, n_items))
    top_scores, top = scores.topk(int(ladder[-1]))
    # An answer below the ladder says nothing about the order at the top, which is all that shows.
    answer_scores = scores.view(-1).numpy()[answer_cells]
    reachable = (answer_scores >= top_scores[:, -1].numpy()[answers.row]) | np.isinf(answer_scores)
    answer_items, answer_counts = _sample(answer_cells[reachable], n_items, rows, n_answers)
    own_items, own_counts = _sample(own_cells, n_items, rows, n_own)
    others = torch.cat([top[:, ladder[:-1]], torch.randint(n_items, (rows, TAIL))], 1)
    scores.view(-1)[torch.from_numpy(answer_cells)] = -torch.inf
    other_counts = (
        torch.cat([ladder.diff(), torch.ones(TAIL)]) * scores.gather(1, others).isfinite()
    )

    items = torch.cat([answer_items, own_items, others], 1)
    counts = torch.cat([answer_counts, own_counts, other_counts], 1)
    # Every user counts the same, and a basket as the root of its size.
    worth = (
        answers.total(answers.events.weight) / answers.lengths.clip(1) ** 1.5 / questions.siblings
    )
    answer = torch.zeros_like(counts)
    answer[:, :n_answers] = answer_counts * torch.from_numpy(worth).float()[:, None]
    features, log_counts = model.features(query, items).half(), counts.log().clamp(min=ABSENT)
    user = torch.from_numpy(query.evidence.user)
    return Slates(query.p, user, items, features, log_counts, answer)[answer.any(1)]


def _ladder(depth: int) -> Tensor:
    """Ranks from 0 to `depth`: all of them at first, and then further and further apart."""
    return torch.from_numpy(np.unique(np.geomspace(1, depth + 1, RUNGS).round()) - 1).long()


def _sample(cells: Ints, n_items: int, rows: int, size: int) -> tuple[Tensor, Tensor]:
    """Up to `size` items of each row at random, and how many of its items each stands for."""
    shuffled = cells[np.argsort(cells // n_items + torch.rand(len(cells)).numpy())]
    row, item = np.divmod(shuffled, n_items)
    place = places(row)
    kept = place < size
    items, counts = np.zeros((rows, size), np.int64), np.zeros((rows, size), np.float32)
    items[row[kept], place[kept]] = item[kept]
    counts[row[kept], place[kept]] = np.maximum(np.bincount(row) / size, 1)[row[kept]]
    return torch.from_numpy(items), torch.from_numpy(counts)
