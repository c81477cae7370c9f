"""Asks each user for one list, and scores it against all of their held-out events."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from deepcf.arrays import Ints
from deepcf.data.histories import Histories, SeenWindow
from deepcf.ranking.constraints import Ranked, RankRequest
from deepcf.ranking.ranker import Ranker
from training.data.splits import Split
from training.data.timeline import Timeline
from training.evaluation.evaluator import SEEN, Entrant, Evaluator, K, Results, cells_of, views_of
from training.evaluation.metrics import ListResults, Lists
from training.evaluation.results import View

USERS_PER_BATCH = 2048


@dataclass(frozen=True)
class SampledNegatives:
    """For the sampled protocol: the items that each user's held-out item is ranked among."""

    users: Ints  # sorted
    items: list[Ints]

    def of(self, user: int) -> Ints:
        return self.items[np.searchsorted(self.users, user)]


class HoldoutEvaluator(Evaluator):
    """Histories, the live state and the catalogue all stand as before the held-out events."""

    def __init__(
        self,
        split: Split,
        n_items: int,
        users: Ints | None = None,
        k: int = K,
        negatives: SampledNegatives | None = None,
    ) -> None:
        """`users` narrows who is asked about."""
        super().__init__(split, n_items, k)
        self.trend, self._negatives = Timeline(split, n_items).trend, negatives
        self._window, holdout = SeenWindow(int(split.train.moment.max())), split.holdout
        targets = Histories.of(holdout if users is None else holdout[np.isin(holdout.user, users)])
        before = split.train[np.isin(split.train.user, targets.users)]
        histories = Histories.of(before, targets.users, returns=True)
        returning = np.flatnonzero(histories.total(histories.events.weight) > 0)
        self.new_users = len(histories) - len(returning)
        self.histories = histories = histories.take(returning)
        targets = targets.take(returning)
        wanted = cells_of(targets, targets.events.weight > 0)
        seen, consumed = histories.seen(self._window), histories.events.consumed
        views: dict[View, Ints] = {} if negatives is None else {"sampled": wanted}
        views |= views_of(wanted, cells_of(histories, seen), cells_of(histories, consumed))
        self.targets = {view: cells for view, cells in views.items() if len(cells)}

    def evaluate(self, entrants: Mapping[str, Entrant], *, with_popular: bool = False) -> Results:
        rankers = {name: self.ranker(entrant, self.trend) for name, entrant in entrants.items()}
        return {
            name: {view: self._results(ranker, view) for view in self.targets}
            for name, ranker in rankers.items()
        }

    def _results(self, ranker: Ranker, view: View) -> ListResults:
        histories, wanted = self.histories, self.targets[view]
        lists, asked = Lists(len(histories), self.k), np.unique(wanted >> 32)
        for start in range(0, len(asked), USERS_PER_BATCH):
            rows = asked[start : start + USERS_PER_BATCH]
            for row, ranked in zip(rows, self._lists(ranker, view, rows), strict=True):
                lists[row] = ranked
        return lists.judged(wanted, histories.users, histories.lengths)

    def _lists(self, ranker: Ranker, view: View, rows: Ints) -> Iterator[Ranked]:
        batch, wanted = self.histories.take(rows), self.targets[view]
        if view in SEEN or self._negatives is None:
            request = RankRequest(self.k, self.listable, SEEN[view], spare=self.k)
            yield from ranker.top(batch, [request] * len(batch), self._window)
            return
        starts, ends = wanted.searchsorted([rows << 32, rows + 1 << 32])
        candidate_sets = [
            np.union1d(self._negatives.of(user), wanted[start:end] & 0xFFFFFFFF)
            for user, start, end in zip(batch.users, starts, ends, strict=True)
        ]
        for items, ranked in zip(candidate_sets, ranker.rerank(batch, candidate_sets), strict=True):
            yield Ranked(items[ranked.items], ranked.scores, ranked.source)
