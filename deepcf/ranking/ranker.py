"""From scores to lists. Serving and evaluation both rank through this, so they cannot differ."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from deepcf.activity.state import PerItem
from deepcf.activity.trend import Trend
from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Floats, Ints
from deepcf.config import Source
from deepcf.data.events import Role
from deepcf.data.histories import Histories, SeenWindow
from deepcf.jit import kernel
from deepcf.models.base import Model
from deepcf.ranking.constraints import NO_ITEMS, Eligibility, Ranked, RankRequest
from deepcf.topk import IDENTITY_KEYS, top_k_indices

MIN_CANDIDATES, CANDIDATES_PER_K = 100, 3
# Rows times items scored at a time, which bounds memory on any catalogue.
CELLS_PER_BATCH = 1_000_000
ROWS_PER_BATCH, ANN_BATCH_ROWS = 48, 6  # more would no longer fit in the CPU's cache
# The model reads this many of a user's newest events. All of them count as seen.
MAX_HISTORY_LENGTH = 2_000


class Ranker:
    """Items here are the live state's keys, of which the model may know only some."""

    def __init__(self, model: Model[Any] | None, keys: Ints, trend: Trend) -> None:
        """`keys` has the key of each of the model's items."""
        self.model, self.trend, self.live = model, trend, LiveView(trend, keys)
        self.confirmed = PerItem(trend.activity, partial(_is_confirmed, model, self.live))
        self._runs: Ints = NO_ITEMS

    @property
    def keys(self) -> Ints:
        """Of the items that the model scores, by its index."""
        untrained = self.model is not None and self.model.scores_untrained
        return self.live.keys if untrained else self.live.keys[: self.live.n_trained]

    def index(self, keys: Ints) -> Ints:
        """The model's index of each key, or -1 for one that it cannot score, and for -1."""
        if not (size := len(self.keys)):
            return np.full(keys.shape, -1, dtype=np.int32)
        index = self.live.indices(keys)
        index[(keys < 0) | (index >= size)] = -1
        return index

    @torch.inference_mode()
    def top(
        self, histories: Histories, requests: Sequence[RankRequest], window: SeenWindow
    ) -> list[Ranked]:
        """For each history, the best min(k, eligible) items."""
        eligible = Eligibility(histories, window, self.trend)
        lists: dict[int, Ranked] = {}
        for model, rows, query in self._queries(histories):
            scores = None if model.retrieves(self.live) else model.score_all(query).numpy()
            batch_requests = [requests[row] for row in rows]
            own = list(map(eligible.items_of, rows))
            scored = _rank_with_post_filter(
                partial(self._scored, model, query, scores, batch_requests, own),
                batch_requests,
                list(map(eligible, rows, batch_requests)),
            )
            lists.update(zip(rows, scored, strict=True))
        for row, request in enumerate(requests):
            if row not in lists:
                (lists[row],) = _rank_with_post_filter(
                    partial(self._unscored, request), [request], [eligible(row, request)]
                )
        return [lists[row] for row in range(len(requests))]

    @torch.inference_mode()
    def rerank(self, histories: Histories, candidates: Sequence[Ints]) -> list[Ranked]:
        """Each history's candidates in order. `items` gives positions among those candidates."""
        lists: dict[int, Ranked] = {}
        width = max(map(len, candidates), default=0)
        for model, rows, query in self._queries(histories, width * 10):
            index = self.index(_stacked([candidates[row] for row in rows]))
            known = torch.from_numpy(np.maximum(index, 0, dtype=np.int64))
            scores = np.where(index < 0, np.nan, model.predict(query, known).numpy())
            for at, row in enumerate(rows):
                lists[row] = _in_order(scores[at, : len(candidates[row])], "model")
        return [lists.get(row) or self._by_trend(keys) for row, keys in enumerate(candidates)]

    def _by_index(self, mask: Bools) -> Bools:
        keys = self.keys
        if not len(self._runs) or self._runs[-1] != len(keys):
            # Where each run of consecutive keys starts, and then their end. Most runs are long.
            breaks = np.flatnonzero(keys[1:] - keys[:-1] != 1) + 1
            self._runs = np.concatenate([[0], breaks, [len(keys)]])
        return _taken(mask, keys, self._runs)

    def _queries(
        self, histories: Histories, cells: int = 0
    ) -> Iterator[tuple[Model[Any], list[int], Any]]:
        if self.model is None:
            return
        index = self.index(histories.events.item)
        index[histories.events.role == Role.UNDONE] = -1
        known = histories.with_items(index).latest(MAX_HISTORY_LENGTH)
        (rows,) = self.model.can_score(known).nonzero()
        count = min(max(CELLS_PER_BATCH // max(len(self.keys), cells), 1), ROWS_PER_BATCH)
        count = ANN_BATCH_ROWS if self.model.retrieves(self.live) else count
        for start in range(0, len(rows), count):
            part = rows[start : start + count]
            batch = known if len(part) == len(known) else known.take(part)
            yield self.model, part.tolist(), self.model.encode(batch, self.live)

    def _scored(
        self,
        model: Model[Any],
        query: Any,
        retrieval_scores: Floats | None,
        requests: list[RankRequest],
        own: list[Ints],
        masks: dict[int, Bools],
    ) -> list[Ranked]:
        """The lists of those of the query's rows that have a mask.

        An unconfirmed item is a candidate only for those who have had it themselves.
        """
        chosen, confirmed = [NO_ITEMS] * len(requests), self.confirmed()
        for at, mask in masks.items():
            scored = _confirmed_or_own(mask, confirmed, own[at])
            chosen[at] = (
                self._retrieve(model, query, at, scored, requests[at])
                if retrieval_scores is None
                else self._best_of_all(model, retrieval_scores[at], scored, requests[at])
            )
        candidates = _stacked(chosen)
        scores = model.predict(query, torch.from_numpy(candidates)).numpy()
        keys = self.keys.take(candidates)
        return [
            self._cut(
                keys[at, : len(chosen[at])], scores[at, : len(chosen[at])], mask, requests[at]
            )
            for at, mask in masks.items()
        ]

    def _unscored(self, request: RankRequest, masks: dict[int, Bools]) -> list[Ranked]:
        return [self._trending(mask, request) for mask in masks.values()]

    def _best_of_all(
        self, model: Model[Any], retrieval_scores: Floats, eligible: Bools, request: RankRequest
    ) -> Ints:
        size = _length(request) if model.score_all_is_exact else _n_candidates(request)
        keys = self.keys
        return top_k_indices(request.boosted_score(keys, retrieval_scores), keys, eligible, size)

    def _retrieve(
        self, model: Model[Any], query: Any, row: int, eligible: Bools, request: RankRequest
    ) -> Ints:
        groups = [eligible]
        if request.log_boost is not None:
            # Retrieval ignores boosts, so each sign gets its own candidates.
            groups = [
                eligible & compare(request.log_boost, 0)
                for compare in (np.less, np.equal, np.greater)
            ]
        return np.concatenate(
            [model.retrieve(query, row, self._by_index(group), request.k) for group in groups]
        )

    def _cut(self, keys: Ints, scores: Floats, eligible: Bools, request: RankRequest) -> Ranked:
        best = top_k_indices(request.boosted_score(keys, scores), keys, eligible, _length(request))
        keys, scores = keys[best], scores[best]
        if len(keys) < request.k:  # the model has no more, so items that it does not score follow
            rest = eligible.copy()
            rest[keys] = False
            keys = np.append(
                keys, self._trending(rest, request).items[: _length(request) - len(keys)]
            )
            scores = np.append(scores, np.full(len(keys) - len(scores), np.nan, np.float32))
        return Ranked(keys, scores, "model")

    def _trending(self, eligible: Bools, request: RankRequest) -> Ranked:
        """Unconfirmed items come last, however many events they have or are boosted by."""
        merit = trend = self.trend.scores() if request.merit is None else request.merit
        if request.log_boost is not None:
            merit = np.log1p(trend) + request.log_boost
        confirmed, length = self.confirmed(), _length(request)
        keys = top_k_indices(merit, IDENTITY_KEYS, eligible & confirmed, length)
        scores = np.log1p(trend[keys])
        if len(keys) < length:
            rest = top_k_indices(merit, IDENTITY_KEYS, eligible & ~confirmed, length - len(keys))
            keys = np.append(keys, rest)
            scores = np.append(scores, np.log1p(trend[rest]).clip(max=scores.min(initial=np.inf)))
        return Ranked(keys.astype(np.int32), scores, "trending")

    def _by_trend(self, keys: Ints) -> Ranked:
        scores = np.full(len(keys), np.nan, dtype=np.float32)
        scores[keys >= 0] = np.log1p(self.trend.scores()[keys[keys >= 0]])
        return _in_order(scores, "trending")


def _is_confirmed(model: Model[Any] | None, live: LiveView, keys: Ints) -> Bools:
    """Now, or else in training, which also knew of the people before the window."""
    confirmed, index = live.activity.confirmed(keys), live.indices(keys)
    if model is not None:
        trained = index < live.n_trained
        confirmed[trained] |= model.confirmed.numpy()[index[trained]]
    return confirmed


def _rank_with_post_filter(
    rank: Callable[[dict[int, Bools]], list[Ranked]],
    requests: list[RankRequest],
    eligible: list[Bools],
) -> list[Ranked]:
    """Ranks, and ranks again for as long as any post-filter asks for that."""
    masks, lists = dict(enumerate(eligible)), {}
    while masks:
        for at, ranked in zip(list(masks), rank(masks), strict=True):
            post_filter = requests[at].post_filter
            if isinstance(outcome := post_filter(ranked) if post_filter else ranked, Ranked):
                lists[at] = outcome
                del masks[at]
            else:
                masks[at][outcome] = False
    return [lists[at] for at in range(len(requests))]


def _n_candidates(request: RankRequest) -> int:
    return max(MIN_CANDIDATES, CANDIDATES_PER_K * request.k)


def _length(request: RankRequest) -> int:
    return _n_candidates(request) if request.post_filter else request.k


def _in_order(scores: Floats, source: Source) -> Ranked:
    order = np.argsort(-scores, kind="stable")  # NaN sorts last
    return Ranked(order, scores[order], source)


def _stacked(rows: Sequence[Ints]) -> Ints:
    """Padded with zeros, to one column at least."""
    stacked = np.zeros((len(rows), max(1, *map(len, rows))), dtype=np.int64)
    for at, row in enumerate(rows):
        stacked[at, : len(row)] = row
    return stacked


@kernel
def _confirmed_or_own(eligible: Bools, confirmed: Bools, own: Ints) -> Bools:
    mask = np.empty_like(eligible)
    for item in range(len(mask)):
        mask[item] = eligible[item] & confirmed[item]
    for item in own:
        mask[item] = eligible[item]
    return mask


@kernel
def _taken(mask: Bools, keys: Ints, runs: Ints) -> Bools:
    """mask[keys], copied a run at a time."""
    taken = np.empty(len(keys), dtype=np.bool_)
    for run in range(len(runs) - 1):
        source, target = mask[keys[runs[run]] :], taken[runs[run] : runs[run + 1]]
        for at in range(len(target)):
            target[at] = source[at]
    return taken
