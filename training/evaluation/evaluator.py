"""Scores rankers on held-out events, through the same code that serves their lists."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from deepcf.arrays import Bools, Floats, Ints, run_starts
from deepcf.config import Seen
from deepcf.data.histories import Histories, SeenWindow
from deepcf.data.popularity import DailyCounts
from deepcf.ranking.constraints import Ranked, RankRequest
from deepcf.ranking.ranker import Ranker
from training.data.splits import Split
from training.evaluation.metrics import PerUserResults, hits_after_ties
from training.evaluation.results import Evaluation, ModelScores, View

K = 10
SEEN: dict[View, Seen] = {"new": "exclude", "all": "include", "repeats": "only"}
# With fewer repeats than this, the other views would say the same as the first.
NOTABLE_REPEATS = 0.01
USERS_PER_BATCH = 2048


@dataclass(frozen=True)
class SampledNegatives:
    """For the sampled protocol: the items that each user's held-out item is ranked among."""

    users: Ints  # sorted
    items: list[Ints]

    def of(self, user: int) -> Ints:
        return self.items[np.searchsorted(self.users, user)]


class Evaluator:
    """Histories, the trend and the catalogue all stand as they did before the held-out events."""

    def __init__(self, split: Split, n_items: int, users: Ints | None = None, k: int = K) -> None:
        """`users` narrows who is asked about."""
        self.split, self.k = split, k
        self.trend: Floats = DailyCounts.of(Histories.of(split.train)).trend(n_items)
        self.catalogue: Bools = np.bincount(split.train.item, split.train.weight, n_items) > 0
        self.clock = SeenWindow(int(split.train.moment.max()))
        holdout = (
            split.holdout if users is None else split.holdout[np.isin(split.holdout.user, users)]
        )
        targets = Histories.of(holdout)
        targets = targets.where(targets.events.weight > 0)
        histories = Histories.of(
            split.train[np.isin(split.train.user, targets.users)], targets.users, returns=True
        )
        returning = histories.total(histories.events.weight) > 0
        self.new_users = int(np.count_nonzero(~returning))
        self.histories = histories.take(np.flatnonzero(returning))

        pairs, had = np.unique(targets.events.pair), self.histories.events.pair
        pairs = pairs[np.isin(pairs >> 32, self.histories.users)]
        repeats = pairs[np.isin(pairs, had[self.histories.events.consumed])]
        self.targets: dict[View, Ints] = {
            "new": pairs[~np.isin(pairs, had[self.histories.seen(self.clock)])]
        }
        if len(repeats) > NOTABLE_REPEATS * len(pairs):
            self.targets |= {"all": pairs, "repeats": repeats}
        self._all_targets = pairs

    def evaluate(
        self, ranker: Ranker, negatives: SampledNegatives | None = None
    ) -> dict[View, PerUserResults]:
        views: dict[View, Ints] = {} if negatives is None else {"sampled": self._all_targets}
        views |= self.targets
        return {
            view: self._per_user(ranker, view, pairs, negatives)
            for view, pairs in views.items()
            if len(pairs)
        }

    def summarize(self, results: Mapping[str, dict[View, PerUserResults]]) -> Evaluation:
        n_items = int(self.catalogue.sum())
        models = {
            name: ModelScores(
                views={
                    view: per_user.metrics(
                        n_items, {other: results[other][view] for other in results if other != name}
                    )
                    for view, per_user in views.items()
                }
            )
            for name, views in results.items()
        }
        return Evaluation(
            split=self.split.method,
            k=self.k,
            train_events=len(self.split.train),
            test_events=len(self.split.holdout),
            new_users=self.new_users,
            models=models,
        )

    def _per_user(
        self, ranker: Ranker, view: View, pairs: Ints, negatives: SampledNegatives | None
    ) -> PerUserResults:
        starts = np.flatnonzero(run_starts(pairs >> 32))
        targets = np.split(pairs & 0xFFFFFFFF, starts[1:])
        rows = np.searchsorted(self.histories.users, pairs[starts] >> 32)
        hits, shown = [], []
        for wanted, ranked in zip(
            targets, self._lists(ranker, view, rows, targets, negatives), strict=True
        ):
            hit = (ranked.items[:, None] == wanted).any(1)
            complete = view == "sampled" or len(hit) < 2 * self.k
            hits.append(hits_after_ties(hit, ranked.scores, self.k, complete=complete))
            shown.append(ranked.items[: self.k])
        return PerUserResults.of(
            hits, shown, np.diff(starts, append=len(pairs)), self.histories.lengths[rows]
        )

    def _lists(
        self,
        ranker: Ranker,
        view: View,
        rows: Ints,
        targets: list[Ints],
        negatives: SampledNegatives | None,
    ) -> Iterator[Ranked]:
        for start in range(0, len(rows), USERS_PER_BATCH):
            batch = self.histories.take(rows[start : start + USERS_PER_BATCH])
            if view in SEEN or negatives is None:
                # Twice as long as needed, to see the ties at the cut.
                ask = RankRequest(2 * self.k, self.catalogue, SEEN[view])
                yield from ranker.top(batch, [ask] * len(batch), self.clock)
                continue
            candidate_sets = [
                np.union1d(negatives.of(user), wanted)
                for user, wanted in zip(batch.users, targets[start:], strict=False)
            ]
            for items, ranked in zip(
                candidate_sets, ranker.rerank(batch, candidate_sets), strict=True
            ):
                yield Ranked(items[ranked.items], ranked.scores, ranked.source)
