"""The quick validation scores that decide how long to train."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Floats
from deepcf.models.id_based.base import IdBasedModel
from deepcf.ranking.ranker import CELLS_PER_BATCH
from training.data.negatives import unobserved_items
from training.data.pairs import Pairs
from training.data.validation import ValidationCases
from training.evaluation.metrics import ndcg

# NDCG this far down the list moves with NDCG@10, and is much less noisy.
DEPTH = 100
MAX_CASES, MAX_CELLS = 8000, 100_000_000
SAMPLED_ITEMS, MAX_SAMPLED_TARGETS = 99, 15_000


class ValidationNdcg:
    """NDCG@100 over the whole catalogue, for held-out items that are new to the user."""

    def __init__(self, cases: ValidationCases, n_items: int) -> None:
        self.n_items = n_items
        cases = cases[: min(MAX_CASES, MAX_CELLS // n_items)]
        parts = list(cases.chunks(CELLS_PER_BATCH // n_items))
        self.histories = [part.histories.below(n_items) for part in parts]
        self._targets = [part.targets.below(n_items) for part in parts]

    @torch.no_grad()
    def score(self, all_scores: Iterable[Tensor]) -> float:
        """From every item's scores for each batch of `histories`."""
        scores: list[Floats] = [np.zeros(0)]
        for histories, targets, own in zip(self.histories, self._targets, all_scores, strict=True):
            had = histories.cells(self.n_items)
            wanted = targets.cells(self.n_items)
            wanted = wanted[~np.isin(wanted, had)]
            retrieval_scores = own.view(-1).index_fill_(0, torch.from_numpy(had), -torch.inf)
            top = (
                retrieval_scores.view(-1, self.n_items)
                .topk(min(DEPTH, self.n_items))
                .indices.numpy()
            )
            hits = np.isin(top + np.arange(len(top))[:, None] * self.n_items, wanted)
            counts = np.bincount(wanted // self.n_items, minlength=len(top))
            scores.append(ndcg(hits, counts)[counts > 0])
        joined = np.concatenate(scores)
        return float(joined.mean()) if len(joined) else 0.0


class SampledValidationNdcg:
    """NDCG@10 of each held-out item among 99 unobserved ones.

    For a network that scores every pair in full, the whole catalogue would leave time for so few
    cases that noise would stop the training.
    """

    def __init__(self, model: IdBasedModel, pairs: Pairs, cases: ValidationCases) -> None:
        targets = cases.targets
        self.users = model.encode(targets)[targets.row[:MAX_SAMPLED_TARGETS]]
        offsets, gaps = torch.from_numpy(pairs.offsets), torch.from_numpy(pairs.gaps)
        others, _ = unobserved_items(self.users, offsets, gaps, model.n_items, SAMPLED_ITEMS)
        wanted = torch.from_numpy(targets.events.item[:MAX_SAMPLED_TARGETS, None])
        self.candidates = torch.cat([wanted, others], 1)

    @torch.no_grad()
    def score(self, model: IdBasedModel) -> float:
        model.prepare_for_pairs()
        parts = zip(self.users.split(64), self.candidates.split(64), strict=True)
        scores = torch.cat([model.predict(users, candidates) for users, candidates in parts])
        ranks = (scores[:, 1:] >= scores[:, :1]).sum(1)
        return float(((ranks < 10) / (ranks + 2).log2()).sum()) / max(len(ranks), 1)
