"""Ranking metrics for each user, and their means with confidence intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from deepcf.arrays import Bools, Floats, Ints
from training.evaluation.results import HistoryBucket, MeanWithCI, RankingMetrics

HISTORY_BUCKETS = ((1, 4), (5, 19), (20, 99), (100, None))


def ndcg(hits: Bools, n_targets: Ints) -> Floats:
    """For each row of `hits` [lists, k]."""
    gains = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    return np.asarray(hits @ gains / gains.cumsum()[n_targets.clip(1, len(gains)) - 1])


def hits_after_ties(hit: Bools, scores: Floats, k: int, *, complete: bool) -> Bools:
    """The hits among the first k of a longer list, with every tie going against the hit.

    Unless the list is `complete`, a hit that ties with its end may tie with any number more.
    """
    scores = np.fmax(scores, -np.inf)  # in place of NaN
    if not complete:
        hit = hit & (scores > scores[-1])
    hit = hit[np.lexsort((hit, -scores))][:k]
    return np.pad(hit, (0, k - len(hit))) if len(hit) < k else hit


@dataclass(frozen=True)
class PerUserResults:
    """One row a user."""

    hits: Bools  # [users, k]
    shown: Ints  # [users, k], padded with -1
    n_targets: Ints
    history_lengths: Ints

    @classmethod
    def of(
        cls, hits: Sequence[Bools], shown: Sequence[Ints], n_targets: Ints, history_lengths: Ints
    ) -> Self:
        padded = np.full((len(hits), len(hits[0])), -1)
        for row, items in enumerate(shown):
            padded[row, : len(items)] = items
        return cls(np.stack(hits), padded, n_targets, history_lengths)

    @property
    def ndcg(self) -> Floats:
        return ndcg(self.hits, self.n_targets)

    def metrics(self, n_items: int, others: dict[str, "PerUserResults"]) -> RankingMetrics:
        scores = self.ndcg
        buckets = []
        for least, most in HISTORY_BUCKETS:
            inside = (self.history_lengths >= least) & (self.history_lengths <= (most or np.inf))
            if inside.any():
                name = f"{least}-{most}" if most else f"{least}+"
                buckets.append(
                    HistoryBucket(
                        history=name, users=inside.sum(), ndcg=mean_with_ci(scores[inside])
                    )
                )
        return RankingMetrics(
            users=len(scores),
            hit_rate=mean_with_ci(self.hits.sum(1) > 0),
            ndcg=mean_with_ci(scores),
            recall=mean_with_ci(self.hits.sum(1) / self.n_targets),
            coverage=self._coverage(n_items),
            by_history=buckets,
            ndcg_over={
                name: mean_with_ci(scores - other.ndcg, -1.0) for name, other in others.items()
            },
        )

    def _coverage(self, n_items: int) -> MeanWithCI:
        """The share of the catalogue shown to anyone, with a jackknife interval."""
        counts = np.bincount(self.shown.ravel() + 1)
        counts[0] = 0
        only_theirs = (counts[self.shown + 1] == 1).sum(1)
        error = np.sqrt((len(only_theirs) - 1) * only_theirs.var())
        return _with_ci(np.count_nonzero(counts) / n_items, error / n_items, len(only_theirs), 0.0)


def mean_with_ci(values: Floats | Bools, least: float = 0.0) -> MeanWithCI:
    error = np.sqrt(values.var() / max(len(values) - 1, 1))
    return _with_ci(float(values.mean()), error, len(values), least)


def _with_ci(value: float, error: float, n: int, least: float) -> MeanWithCI:
    margin = stdtrit(n - 1, 0.975) * error if n > 1 else np.inf
    return MeanWithCI(value=value, low=max(value - margin, least), high=min(value + margin, 1.0))
