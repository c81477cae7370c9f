"""The quick validation scores that decide how long to train."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Floats
from deepcf.data.histories import Histories
from deepcf.models.id_based.base import ById
from deepcf.ranking.ranker import CELLS_AT_ONCE
from training.data.negatives import unobserved_items
from training.data.pairs import Pairs
from training.data.validation import Questions
from training.evaluation.metrics import ndcg

# NDCG this far down the list moves with NDCG@10, and is much less noisy.
DEPTH = 100
MOST_QUESTIONS, MOST_CELLS = 8000, 100_000_000
SAMPLED_ITEMS, MOST_SAMPLED_ANSWERS = 99, 15_000


class Quiz:
    """NDCG@100 over the whole catalogue, for held-out items that the user has not had before."""

    def __init__(self, questions: Questions, n_items: int) -> None:
        self.n_items = n_items
        questions = questions[: min(MOST_QUESTIONS, MOST_CELLS // n_items)]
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


class SampledQuiz:
    """NDCG@10 of each held-out item among 99 unobserved ones.

    For a network that scores every pair in full, the whole catalogue would leave time for so few
    questions that noise would stop the training.
    """

    def __init__(self, model: ById, pairs: Pairs, questions: Questions) -> None:
        answers = questions.answers
        self.users = model.encode(answers)[answers.row[:MOST_SAMPLED_ANSWERS]]
        offsets, gaps = torch.from_numpy(pairs.offsets), torch.from_numpy(pairs.gaps)
        others, _ = unobserved_items(self.users, offsets, gaps, model.n_items, SAMPLED_ITEMS)
        wanted = torch.from_numpy(answers.events.item[:MOST_SAMPLED_ANSWERS, None])
        self.candidates = torch.cat([wanted, others], 1)

    @torch.no_grad()
    def score(self, model: ById) -> float:
        model.prepare_for_pairs()
        parts = zip(self.users.split(64), self.candidates.split(64), strict=True)
        scores = torch.cat([model.predict(users, candidates) for users, candidates in parts])
        ranks = (scores[:, 1:] >= scores[:, :1]).sum(1)
        return float(((ranks < 10) / (ranks + 2).log2()).sum()) / max(len(ranks), 1)
