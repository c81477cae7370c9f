"""Replays the held-out events in time order: it asks for a list before a step, then reveals it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from deepcf.activity.state import Activity
from deepcf.activity.tables import N_COUNTS
from deepcf.arrays import Bools, Ints, positions_in_runs, run_starts
from deepcf.config import Seen
from deepcf.data.events import Events
from deepcf.data.histories import Histories, SeenWindow
from deepcf.ranking.constraints import Eligibility, Ranked, RankRequest
from deepcf.topk import IDENTITY_KEYS, top_k_indices
from training.data.splits import Split
from training.data.timeline import Timeline
from training.evaluation.evaluator import SEEN, Entrant, Evaluator, K, Results, cells_of, views_of
from training.evaluation.metrics import ListResults, Lists
from training.evaluation.results import POPULAR, View

QUESTIONS = 8_000
# Of the steps that are sampled: first visits as a share of the others, and the most of one user.
FIRST_VISIT_SHARE, MAX_PER_USER = 0.3, 100
NO_CELLS = np.zeros(0, dtype=np.int64)


class Question(NamedTuple):
    moment: int
    user: int


class ReplayEvaluator(Evaluator):
    def __init__(
        self,
        split: Split,
        n_items: int,
        users: Ints | None = None,
        k: int = K,
        most: int = QUESTIONS,
    ) -> None:
        """It asks before a sample of `most` steps, of these `users` only if they are given."""
        super().__init__(split, n_items, k)
        holdout = split.holdout
        holdout = holdout if users is None else holdout[np.isin(holdout.user, users)]
        self._events = Events.join([split.train[np.isin(split.train.user, holdout.user)], holdout])
        self.questions = _sample_steps(self._events, holdout, most)
        self._lengths = np.zeros(len(self.questions), dtype=np.int64)
        wanted, first, seen, consumed = ([NO_CELLS] for _ in range(4))
        for at, question in enumerate(self.questions):
            history = self._history(question)
            step = Histories.of(holdout[slice(*_bounds(holdout, question)[1:])])
            self._lengths[at], row = len(history.events), at << 32
            kind = wanted if history.events.weight.any() else first
            kind.append(row | cells_of(step, step.events.weight > 0))
            seen.append(row | cells_of(history, history.seen(SeenWindow(question.moment))))
            consumed.append(row | cells_of(history, history.events.consumed))
        views = views_of(*(np.concatenate(cells) for cells in (wanted, seen, consumed)))
        known = self.trained[views["new"] & 0xFFFFFFFF]
        if known.any() and not known.all():
            views |= {"known-items": views["new"][known], "new-items": views["new"][~known]}
        views["first-visits"] = np.concatenate(first)
        self.targets = {view: cells for view, cells in views.items() if len(cells)}

    def evaluate(self, entrants: Mapping[str, Entrant], *, with_popular: bool = False) -> Results:
        timeline = Timeline(self.split, self.n_items)
        trend, activity = timeline.trend, timeline.trend.activity
        rankers = {name: self.ranker(entrant, trend) for name, entrant in entrants.items()}
        live = next(iter(rankers.values())).live
        lists = defaultdict[tuple[str | int, Seen], Lists](
            lambda: Lists(len(self._lengths), self.k)
        )
        for at, settings in self._seen_settings().items():
            timeline.reveal_before(*(question := self.questions[at]))
            existing = self.listable | (activity.tables.people[: self.n_items] > 0)
            requests = [RankRequest(self.k, existing, seen, spare=self.k) for seen in settings]
            history, window = self._history(question), SeenWindow(question.moment)
            copies = Histories.join([history] * len(requests))
            for name, ranker in rankers.items():
                for seen, ranked in zip(
                    settings, ranker.top(copies, requests, window), strict=True
                ):
                    lists[name, seen][at] = ranked
            for request in requests if with_popular else ():
                eligible = Eligibility(history, window, live)(0, request)
                for column, ranked in enumerate(_most_popular(activity, eligible, 2 * self.k)):
                    lists[column, request.seen][at] = ranked

        users = np.array([question.user for question in self.questions])

        def judged(name: str | int, view: View) -> ListResults:
            own = lists[name, SEEN.get(view, "exclude")]
            return own.judged(self.targets[view], users, self._lengths)

        results = {name: {view: judged(name, view) for view in self.targets} for name in entrants}
        if with_popular:
            # Chosen with hindsight, and for each view, so no half-life would have done better.
            results[POPULAR] = {
                view: max(
                    (judged(column, view) for column in range(N_COUNTS)),
                    key=lambda one: one.ndcg.mean(),
                )
                for view in self.targets
            }
        return results

    def _seen_settings(self) -> dict[int, list[Seen]]:
        """The lists to ask for at each question, in order."""
        settings = defaultdict[int, set[Seen]](set)
        for view, cells in self.targets.items():
            for at in np.unique(cells >> 32).tolist():
                settings[at].add(SEEN.get(view, "exclude"))
        return {at: sorted(settings[at]) for at in sorted(settings)}

    def _history(self, question: Question) -> Histories:
        first, start, _ = _bounds(self._events, question)
        user = np.array([question.user], dtype=np.int32)
        return Histories.of(self._events[first:start], user, returns=True)


def _sample_steps(events: Events, holdout: Events, most: int) -> list[Question]:
    """In time order. `events` has all the events of the holdout's users."""
    liked = holdout[holdout.weight > 0]
    steps, rng = liked[run_starts(liked.user, liked.moment)], np.random.default_rng(0)
    steps = steps[np.argsort(steps.user + rng.random(len(steps)))]
    steps = steps[rng.permutation(np.flatnonzero(positions_in_runs(steps.user) < MAX_PER_USER))]
    first = events.moment[events.user.searchsorted(steps.user)] == steps.moment
    visits = np.flatnonzero(first)[: round(FIRST_VISIT_SHARE * most)]
    steps = steps[np.append(np.flatnonzero(~first)[:most], visits)]
    return sorted(map(Question, steps.moment.tolist(), steps.user.tolist(), strict=True))


def _bounds(events: Events, question: Question) -> tuple[int, int, int]:
    """Where the user's events start, and where the step starts and ends."""
    first, last = events.user.searchsorted(np.array([0, 1], np.int32) + question.user)
    start, end = events.moment[first:last].searchsorted([question.moment, question.moment + 1])
    return first, first + start, first + end


def _most_popular(activity: Activity, eligible: Bools, k: int) -> Iterator[Ranked]:
    """At each half-life."""
    for counts in activity.tables.counts[: len(activity)].T.astype(np.float32, order="C"):
        best = top_k_indices(counts, IDENTITY_KEYS, eligible, k)
        yield Ranked(best, counts[best], "trending")
