"""Ranking metrics for each list, and their means with confidence intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from deepcf.arrays import Bools, Floats, Ints
from deepcf.ranking.constraints import Ranked
from training.evaluation.results import HistoryBucket, MeanWithCI, RankingMetrics
from training.evaluation.variety import Variety

HISTORY_BUCKETS = ((1, 4), (5, 19), (20, 99), (100, None))


def ndcg(hits: Bools, n_targets: Ints) -> Floats:
    """For each row of `hits` [lists, k]."""
    gains = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    return np.asarray(hits @ gains / gains.cumsum()[n_targets.clip(1, len(gains)) - 1])


def hits_after_ties(hit: Bools, scores: Floats, listed: Bools, k: int) -> Bools:
    """The hits among the first k of each longer list, with every tie going against the hit.

    Where a list is full, a hit that ties with its end may tie with any number more.
    """
    scores = np.fmax(scores, -np.inf)  # in place of NaN
    hit = hit & ((scores > scores[:, -1:]) | ~listed[:, -1:])
    return np.take_along_axis(hit, np.lexsort((hit, -scores, ~listed)), 1)[:, :k]


class Lists:
    """A list for each of some questions. They are twice as long as needed, to show ties."""

    def __init__(self, questions: int, k: int) -> None:
        self.k, self.items = k, np.full((questions, 2 * k), -1)
        self.scores = np.full(self.items.shape, -np.inf, dtype=np.float32)

    def __setitem__(self, question: int, ranked: Ranked) -> None:
        size = min(len(ranked.items), 2 * self.k)
        self.items[question, :size] = ranked.items[:size]
        self.scores[question, :size] = ranked.scores[:size]

    def judged(self, wanted: Ints, users: Ints, history_lengths: Ints) -> ListResults:
        """For the questions with anything `wanted`, which holds question << 32 | item."""
        rows, n_targets = np.unique(wanted >> 32, return_counts=True)
        items = self.items[rows]
        hit = np.isin(rows[:, None] << 32 | items, wanted)
        hits = hits_after_ties(hit, self.scores[rows], items >= 0, self.k)
        return ListResults(hits, items[:, : self.k], n_targets, users[rows], history_lengths[rows])


@dataclass(frozen=True)
class ListResults:
    """One row for each list. A user may have several."""

    hits: Bools  # [lists, k]
    shown: Ints  # [lists, k], padded with -1
    n_targets: Ints
    users: Ints
    history_lengths: Ints

    @property
    def ndcg(self) -> Floats:
        return ndcg(self.hits, self.n_targets)

    @property
    def n_users(self) -> int:
        return len(np.unique(self.users))

    def lead_over(self, other: ListResults) -> MeanWithCI:
        return mean_with_ci(self.ndcg - other.ndcg, self.users, least=-1.0)

    def metrics(
        self, n_items: int, variety: Variety, others: dict[str, ListResults]
    ) -> RankingMetrics:
        varied = variety.of(self.shown)
        scores, users, buckets = self.ndcg, self.users, []
        for least, most in HISTORY_BUCKETS:
            inside = (self.history_lengths >= least) & (self.history_lengths <= (most or np.inf))
            if inside.any():
                buckets.append(
                    HistoryBucket(
                        history=f"{least}-{most}" if most else f"{least}+",
                        users=len(np.unique(users[inside])),
                        ndcg=mean_with_ci(scores[inside], users[inside]),
                    )
                )
        return RankingMetrics(
            users=self.n_users,
            lists=len(scores),
            hit_rate=mean_with_ci(self.hits.sum(1) > 0, users),
            ndcg=mean_with_ci(scores, users),
            recall=mean_with_ci(self.hits.sum(1) / self.n_targets, users),
            coverage=self._coverage(n_items),
            variety=None if varied is None else mean_with_ci(varied, users),
            long_tail=mean_with_ci(variety.long_tail(self.shown), users),
            by_history=buckets,
            ndcg_over={name: self.lead_over(other) for name, other in others.items()},
        )

    def _coverage(self, n_items: int) -> MeanWithCI:
        """The share of the catalogue shown to anyone, with a jackknife interval."""
        counts = np.bincount(self.shown.ravel() + 1)
        counts[0] = 0
        only_theirs = (counts[self.shown + 1] == 1).sum(1)
        error = np.sqrt((len(only_theirs) - 1) * only_theirs.var())
        return _with_ci(np.count_nonzero(counts) / n_items, error / n_items, len(only_theirs), 0.0)


def mean_with_ci(values: Floats | Bools, users: Ints, least: float = 0.0) -> MeanWithCI:
    """One user's values are not independent, so the standard error is clustered by user."""
    mean = float(values.mean())
    residuals = np.bincount(np.unique(users, return_inverse=True)[1], values - mean)
    n = len(residuals)
    error = np.sqrt(residuals @ residuals * n / max(n - 1, 1)) / len(values)
    return _with_ci(mean, float(error), n, least)


def _with_ci(value: float, error: float, n: int, least: float) -> MeanWithCI:
    margin = stdtrit(n - 1, 0.975) * error if n > 1 else np.inf
    return MeanWithCI(value=value, low=max(value - margin, least), high=min(value + margin, 1.0))
