"""The quick validation score that decides how long to train."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Floats
from deepcf.histories import Histories
from deepcf.ranking import CELLS_AT_ONCE
from training.metrics import ndcg
from training.splits import Questions

# NDCG this far down the list moves with NDCG@10, and is much less noisy.
DEPTH = 100
MOST_QUESTIONS, MOST_CELLS = 8000, 100_000_000


class Quiz:
    """NDCG@100 over the whole catalogue, for held-out items that the user has not had before."""

    def __init__(self, questions: Questions, n_items: int, most: int = MOST_QUESTIONS) -> None:
        self.n_items = n_items
        questions = questions[: min(most, MOST_CELLS // n_items)]
        self.parts = [
            (part.histories, part.answers) for part in questions.chunks(CELLS_AT_ONCE // n_items)
        ]

    @torch.no_grad()
    def score(self, survey: Callable[[Histories], Tensor]) -> float:
        scores: list[Floats] = [np.zeros(0)]
        for histories, answers in self.parts:
            had = histories.cells(self.n_items)
            wanted = answers.cells(self.n_items)
            wanted = wanted[~np.isin(wanted, had)]
            rough = survey(histories).view(-1).index_fill_(0, torch.from_numpy(had), -torch.inf)
            top = rough.view(-1, self.n_items).topk(min(DEPTH, self.n_items)).indices.numpy()
            hits = np.isin(top + np.arange(len(top))[:, None] * self.n_items, wanted)
            counts = np.bincount(wanted // self.n_items, minlength=len(top))
            scores.append(ndcg(hits, counts)[counts > 0])
        joined = np.concatenate(scores)
        return float(joined.mean()) if len(joined) else 0.0
