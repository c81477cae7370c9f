"""From scores to lists. Serving and evaluation both rank through this, so they cannot differ."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch

from deepcf.arrays import Bools, Floats, Ints
from deepcf.data.events import Role
from deepcf.data.histories import Histories, SeenWindow
from deepcf.jit import kernel
from deepcf.models.base import Model
from deepcf.ranking.constraints import NO_ITEMS, Eligibility, Ranked, RankRequest
from deepcf.ranking.topk import IDENTITY_KEYS, top_k_indices

MIN_CANDIDATES, CANDIDATES_PER_K = 100, 3
# Rows times items scored at a time, which bounds memory on any catalogue.
CELLS_PER_BATCH = 1_000_000
ROWS_PER_BATCH, ANN_BATCH_ROWS = 48, 6  # more would no longer fit in the CPU's cache
# The model reads this many of a user's newest events. All of them count as seen.
MAX_HISTORY_LENGTH = 2_000


class Ranker:
    """Items here are the caller's keys, of which the model may know only some."""

    def __init__(self, model: Model[Any] | None, keys: Ints, trend: Callable[[], Floats]) -> None:
        """`keys` has the key of each of the model's items, and `trend` scores every key."""
        self.model, self.keys, self.trend = model, keys.astype(np.int32, copy=False), trend
        # One slot more than needed: a larger key, or -1, falls on it and reads as unknown.
        self._index = np.full(self.keys.max(initial=-1) + 2, -1, dtype=np.int32)
        self._index[self.keys] = np.arange(len(self.keys))

    def index(self, keys: Ints) -> Ints:
        """The model's index of each key, or -1."""
        return self._index.take(np.minimum(keys, len(self._index) - 1))

    @torch.inference_mode()
    def top(
        self, histories: Histories, requests: Sequence[RankRequest], window: SeenWindow
    ) -> list[Ranked]:
        """For each history, the best min(k, eligible) items."""
        eligible = Eligibility(histories, window)
        lists: dict[int, Ranked] = {}
        for model, rows, query in self._queries(histories):
            retrieval_scores = None if model.has_ann_index else model.score_all(query).numpy()
            batch_requests = [requests[row] for row in rows]
            masks = list(map(eligible, rows, batch_requests))
            scored = _rank_with_post_filter(
                partial(self._scored, model, query, retrieval_scores, batch_requests),
                batch_requests,
                masks,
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

    @cached_property
    def _runs(self) -> Ints:
        """Where each run of consecutive keys starts, and then their end. Most runs are long."""
        breaks = np.flatnonzero(self.keys[1:] - self.keys[:-1] != 1) + 1
        return np.concatenate([[0], breaks, [len(self.keys)]])

    def _queries(
        self, histories: Histories, cells: int = 0
    ) -> Iterator[tuple[Model[Any], list[int], Any]]:
        if self.model is None:
            return
        index = self.index(histories.events.item)
        index[histories.events.role == Role.UNDONE] = -1
        known = histories.with_items(index).latest(MAX_HISTORY_LENGTH)
        (rows,) = self.model.can_score(known).nonzero()
        count = min(max(CELLS_PER_BATCH // max(self.model.n_items, cells), 1), ROWS_PER_BATCH)
        count = ANN_BATCH_ROWS if self.model.has_ann_index else count
        for start in range(0, len(rows), count):
            part = rows[start : start + count]
            batch = known if len(part) == len(known) else known.take(part)
            yield self.model, part.tolist(), self.model.encode(batch)

    def _scored(
        self,
        model: Model[Any],
        query: Any,
        retrieval_scores: Floats | None,
        requests: list[RankRequest],
        masks: dict[int, Bools],
    ) -> list[Ranked]:
        """The lists of those of the query's rows that have a mask."""
        chosen = [NO_ITEMS] * len(requests)
        for at, mask in masks.items():
            chosen[at] = (
                self._retrieve(model, query, at, mask, requests[at])
                if retrieval_scores is None
                else self._best_of_all(model, retrieval_scores[at], mask, requests[at])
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
        return top_k_indices(
            request.boosted_score(self.keys, retrieval_scores), self.keys, eligible, size
        )

    def _retrieve(
        self, model: Model[Any], query: Any, row: int, eligible: Bools, request: RankRequest
    ) -> Ints:
        groups = [eligible]
        if (
            request.log_boost is not None
        ):  # retrieval ignores boosts, so each sign gets its own candidates
            groups = [
                eligible & compare(request.log_boost, 0)
                for compare in (np.less, np.equal, np.greater)
            ]
        return np.concatenate(
            [
                model.retrieve(query, row, _taken(group, self.keys, self._runs), request.k)
                for group in groups
            ]
        )

    def _cut(self, keys: Ints, scores: Floats, eligible: Bools, request: RankRequest) -> Ranked:
        best = top_k_indices(request.boosted_score(keys, scores), keys, eligible, _length(request))
        keys, scores = keys[best], scores[best]
        if len(keys) < request.k:  # the model has no more, so items that it does not know follow
            rest = eligible.copy()
            rest[keys] = False
            keys = np.append(
                keys, self._trending(rest, request).items[: _length(request) - len(keys)]
            )
            scores = np.append(scores, np.full(len(keys) - len(scores), np.nan, np.float32))
        return Ranked(keys, scores, "model")

    def _trending(self, eligible: Bools, request: RankRequest) -> Ranked:
        trend = self.trend()
        merit = trend if request.log_boost is None else np.log(trend + 1) + request.log_boost
        keys = top_k_indices(merit, IDENTITY_KEYS, eligible, _length(request)).astype(np.int32)
        return Ranked(keys, np.log1p(trend[keys]), "trending")

    def _by_trend(self, keys: Ints) -> Ranked:
        scores = np.full(len(keys), np.nan, dtype=np.float32)
        known = (keys >= 0) & (keys < len(self.trend()))
        scores[known] = np.log1p(self.trend()[keys[known]])
        return _in_order(scores, "trending")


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


def _in_order(scores: Floats, source: Literal["model", "trending"]) -> Ranked:
    order = np.argsort(-scores, kind="stable")  # NaN sorts last
    return Ranked(order, scores[order], source)


def _stacked(rows: Sequence[Ints]) -> Ints:
    """Padded with zeros, to one column at least."""
    stacked = np.zeros((len(rows), max(1, *map(len, rows))), dtype=np.int64)
    for at, row in enumerate(rows):
        stacked[at, : len(row)] = row
    return stacked


@kernel
def _taken(mask: Bools, keys: Ints, runs: Ints) -> Bools:
    """mask[keys], copied a run at a time."""
    taken = np.empty(len(keys), dtype=np.bool_)
    for run in range(len(runs) - 1):
        source, target = mask[keys[runs[run]] :], taken[runs[run] : runs[run + 1]]
        for at in range(len(target)):
            target[at] = source[at]
    return taken
