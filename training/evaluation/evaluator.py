"""Scores rankers on held-out events, through the same code that serves their lists."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from deepcf.arrays import Bools, Floats, Ints, run_starts
from deepcf.config import Seen
from deepcf.data.histories import Clock, Histories
from deepcf.data.popularity import DailyCounts
from deepcf.ranking.constraints import Ask, Ranked
from deepcf.ranking.ranker import Ranker
from training.data.splits import Split
from training.evaluation.metrics import Outcomes, hits_after_ties
from training.evaluation.results import Evaluation, ModelScores, View

K = 10
SEEN: dict[View, Seen] = {"new": "exclude", "all": "include", "repeats": "only"}
# With fewer repeats than this, the other views would say the same as the first.
NOTABLE_REPEATS = 0.01
USERS_AT_ONCE = 2048


@dataclass(frozen=True)
class Candidates:
    """For the sampled protocol: the items that each user's held-out item is ranked among."""

    users: Ints  # sorted
    items: list[Ints]

    def of(self, user: int) -> Ints:
        return self.items[np.searchsorted(self.users, user)]


class Exam:
    """Histories, the trend and the catalogue all stand as they did before the held-out events."""

    def __init__(self, split: Split, n_items: int, users: Ints | None = None, k: int = K) -> None:
        """`users` narrows who is asked about."""
        self.split, self.k = split, k
        self.trend: Floats = DailyCounts.of(Histories.of(split.train)).trend(n_items)
        self.catalogue: Bools = np.bincount(split.train.item, split.train.weight, n_items) > 0
        self.clock = Clock(int(split.train.moment.max()))
        held = split.held if users is None else split.held[np.isin(split.held.user, users)]
        answers = Histories.of(held)
        answers = answers.where(answers.events.weight > 0)
        histories = Histories.of(
            split.train[np.isin(split.train.user, answers.users)], answers.users, returns=True
        )
        returning = histories.total(histories.events.weight) > 0
        self.new_users = int(np.count_nonzero(~returning))
        self.histories = histories.take(np.flatnonzero(returning))

        pairs, had = np.unique(answers.events.pair), self.histories.events.pair
        pairs = pairs[np.isin(pairs >> 32, self.histories.users)]
        repeats = pairs[np.isin(pairs, had[self.histories.events.consumed])]
        self.answers: dict[View, Ints] = {
            "new": pairs[~np.isin(pairs, had[self.histories.seen(self.clock)])]
        }
        if len(repeats) > NOTABLE_REPEATS * len(pairs):
            self.answers |= {"all": pairs, "repeats": repeats}
        self._all_answers = pairs

    def take(self, ranker: Ranker, candidates: Candidates | None = None) -> dict[View, Outcomes]:
        views: dict[View, Ints] = {} if candidates is None else {"sampled": self._all_answers}
        views |= self.answers
        return {
            view: self._outcomes(ranker, view, pairs, candidates)
            for view, pairs in views.items()
            if len(pairs)
        }

    def mark(self, taken: Mapping[str, dict[View, Outcomes]]) -> Evaluation:
        n_items = int(self.catalogue.sum())
        models = {
            name: ModelScores(
                views={
                    view: outcomes.figures(
                        n_items, {other: taken[other][view] for other in taken if other != name}
                    )
                    for view, outcomes in views.items()
                }
            )
            for name, views in taken.items()
        }
        return Evaluation(
            split=self.split.method,
            k=self.k,
            train_events=len(self.split.train),
            test_events=len(self.split.held),
            new_users=self.new_users,
            models=models,
        )

    def _outcomes(
        self, ranker: Ranker, view: View, pairs: Ints, candidates: Candidates | None
    ) -> Outcomes:
        starts = np.flatnonzero(run_starts(pairs >> 32))
        answers = np.split(pairs & 0xFFFFFFFF, starts[1:])
        rows = np.searchsorted(self.histories.users, pairs[starts] >> 32)
        hits, shown = [], []
        for wanted, ranked in zip(
            answers, self._lists(ranker, view, rows, answers, candidates), strict=True
        ):
            hit = (ranked.items[:, None] == wanted).any(1)
            complete = view == "sampled" or len(hit) < 2 * self.k
            hits.append(hits_after_ties(hit, ranked.scores, self.k, complete=complete))
            shown.append(ranked.items[: self.k])
        return Outcomes.of(
            hits, shown, np.diff(starts, append=len(pairs)), self.histories.lengths[rows]
        )

    def _lists(
        self,
        ranker: Ranker,
        view: View,
        rows: Ints,
        answers: list[Ints],
        candidates: Candidates | None,
    ) -> Iterator[Ranked]:
        for start in range(0, len(rows), USERS_AT_ONCE):
            batch = self.histories.take(rows[start : start + USERS_AT_ONCE])
            if view in SEEN or candidates is None:
                # Twice as long as needed, to see the ties at the cut.
                ask = Ask(2 * self.k, self.catalogue, SEEN[view])
                yield from ranker.top(batch, [ask] * len(batch), self.clock)
                continue
            slates = [
                np.union1d(candidates.of(user), wanted)
                for user, wanted in zip(batch.users, answers[start:], strict=False)
            ]
            for slate, ranked in zip(slates, ranker.rerank(batch, slates), strict=True):
                yield Ranked(slate[ranked.items], ranked.scores, ranked.source)
