"""From scores to lists. Serving and evaluation both rank through this, so they cannot differ."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from deepcf.activity.state import PerItem
from deepcf.activity.trend import Trend
from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Floats, Ints
from deepcf.config import Source
from deepcf.content.descriptions import Content
from deepcf.data.events import Role
from deepcf.data.histories import Histories, SeenWindow
from deepcf.jit import kernel
from deepcf.models.base import NO_VECTORS, Model, Scorer
from deepcf.models.related.similar import TextFallback
from deepcf.ranking.constraints import NO_ITEMS, Eligibility, Ranked, RankRequest
from deepcf.ranking.selection import Selection, n_candidates
from deepcf.topk import IDENTITY_KEYS, top_k_indices

# Rows times items scored at a time, which bounds memory on any catalogue.
CELLS_PER_BATCH = 1_000_000
ROWS_PER_BATCH, ANN_BATCH_ROWS = 48, 6  # more would no longer fit in the CPU's cache
# The model reads this many of a user's newest events. All of them count as seen.
MAX_HISTORY_LENGTH = 2_000


class Ranker:
    """Items here are the live state's keys, of which the model may know only some."""

    def __init__(
        self, model: Model[Any] | None, keys: Ints, trend: Trend, content: Content | None = None
    ) -> None:
        """`keys` has the key of each of the model's items."""
        self.model, self.trend = model, trend
        self.live = live = LiveView(trend, keys, content)
        self.confirmed = PerItem(trend.activity, partial(_is_confirmed, model, live))
        vectors = model.trained_vectors if model else NO_VECTORS
        self._selection, self._fallback = (
            Selection(live, vectors, self.confirmed),
            TextFallback(live),
        )
        self._runs: Ints = NO_ITEMS
        self._encoded: dict[bytes, Any] | None = None

    @contextmanager
    def reusing_encodings(self) -> Iterator[None]:
        """Meanwhile the model encodes a batch of histories only once, so nothing may change."""
        self._encoded = {}
        try:
            yield
        finally:
            self._encoded = None

    def scorers(self, chosen: Scorer[Any] | None = None) -> list[Scorer[Any]]:
        """By default the model scores the rows that it can, and the catalogue's text the others."""
        fallback = self._fallback if self.live.content.has_text else None
        return [one for one in ((chosen,) if chosen else (self.model, fallback)) if one is not None]

    def indexed(self, histories: Histories, scorer: Scorer[Any]) -> Histories:
        """As the scorer reads them: by its indices, and without returns and fees."""
        events, fees = histories.events, self.live.content.fees
        index = self._index(scorer, events.item)
        index[events.role == Role.UNDONE] = -1
        if len(fees):
            index[fees.take(fees.searchsorted(events.item), mode="clip") == events.item] = -1
        return histories.with_items(index).latest(MAX_HISTORY_LENGTH)

    @torch.inference_mode()
    def top(
        self,
        histories: Histories,
        requests: Sequence[RankRequest],
        window: SeenWindow,
        about: tuple[Scorer[Any] | None, Histories] | None = None,
    ) -> list[Ranked]:
        """For each history, the best min(k, eligible) items.

        With `about`, another scorer orders each list, and reads these histories for that.
        """
        eligible = Eligibility(histories, window, self.live)
        lists: dict[int, Ranked] = {}
        for scorer, rows, query in self._queries(*(about or (None, histories))):
            scores = None if scorer.retrieves(self.live) else scorer.score_all(query).numpy()
            batch_requests = [requests[row] for row in rows]
            own = list(map(eligible.items_of, rows))
            scored = self._selection.lists(
                partial(self._scored, scorer, query, scores, batch_requests, own),
                batch_requests,
                list(map(eligible, rows, batch_requests, strict=True)),
            )
            lists.update(zip(rows, scored, strict=True))
        for row, request in enumerate(requests):
            if row not in lists:
                (lists[row],) = self._selection.lists(
                    partial(self._unscored, request), [request], [eligible(row, request)]
                )
        return [lists[row] for row in range(len(requests))]

    @torch.inference_mode()
    def rerank(
        self, histories: Histories, candidates: Sequence[Ints], chosen: Scorer[Any] | None = None
    ) -> list[Ranked]:
        """Each history's candidates in order. `items` gives positions among those candidates."""
        lists: dict[int, Ranked] = {}
        width = max(map(len, candidates), default=0)
        for scorer, rows, query in self._queries(chosen, histories, width * 10):
            index = self._index(scorer, _stacked([candidates[row] for row in rows]))
            known = torch.from_numpy(np.maximum(index, 0, dtype=np.int64))
            scores = np.where(index < 0, np.nan, scorer.predict(query, known).numpy())
            for at, row in enumerate(rows):
                lists[row] = in_order(scores[at, : len(candidates[row])], scorer.source)
        return [lists.get(row) or self._by_trend(keys) for row, keys in enumerate(candidates)]

    def _keys(self, scorer: Scorer[Any]) -> Ints:
        """Of the items that it scores, by index."""
        return self.live.keys if scorer.scores_untrained else self.live.keys[: self.live.n_trained]

    def _index(self, scorer: Scorer[Any], keys: Ints) -> Ints:
        """Of each key, or -1 for one that it cannot score, and for -1."""
        if not (size := len(self._keys(scorer))):
            return np.full(keys.shape, -1, dtype=np.int32)
        index = self.live.indices(keys)
        index[(keys < 0) | (index >= size)] = -1
        return index

    def _by_index(self, mask: Bools) -> Bools:
        keys = self.live.keys
        if not len(self._runs) or self._runs[-1] != len(keys):
            # Where each run of consecutive keys starts, and then their end. Most runs are long.
            breaks = np.flatnonzero(keys[1:] - keys[:-1] != 1) + 1
            self._runs = np.concatenate([[0], breaks, [len(keys)]])
        return _taken(mask, keys, self._runs)

    def _queries(
        self, chosen: Scorer[Any] | None, histories: Histories, cells: int = 0
    ) -> Iterator[tuple[Scorer[Any], list[int], Any]]:
        left = np.ones(len(histories), dtype=bool)
        for scorer in self.scorers(chosen):
            if not left.any():
                break
            known = self.indexed(histories, scorer)
            (rows,) = (scorer.can_score(known) & left).nonzero()
            left[rows], width = False, max(len(self._keys(scorer)), cells, 1)
            count = min(max(CELLS_PER_BATCH // width, 1), ROWS_PER_BATCH)
            count = ANN_BATCH_ROWS if scorer.retrieves(self.live) else count
            for start in range(0, len(rows), count):
                part = rows[start : start + count]
                batch = known if len(part) == len(known) else known.take(part)
                yield scorer, part.tolist(), self._encode(scorer, batch)

    def _encode(self, scorer: Scorer[Any], batch: Histories) -> Any:
        if self._encoded is None or scorer is not self.model:
            return scorer.encode(batch, self.live)
        key = b"".join(one.tobytes() for one in (batch.users, batch.offsets, batch.events.item))
        if key not in self._encoded:
            self._encoded[key] = scorer.encode(batch, self.live)
        return self._encoded[key]

    def _scored(
        self,
        scorer: Scorer[Any],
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
                self._retrieve(scorer, query, at, scored, requests[at])
                if retrieval_scores is None
                else self._best_of_all(scorer, retrieval_scores[at], scored, requests[at])
            )
        candidates = _stacked(chosen)
        scores = scorer.predict(query, torch.from_numpy(candidates)).numpy()
        keys, sizes = self.live.keys.take(candidates), list(map(len, chosen))
        return [
            self._cut(
                Ranked(keys[at, : sizes[at]], scores[at, : sizes[at]], scorer.source),
                mask,
                requests[at],
            )
            for at, mask in masks.items()
        ]

    def _unscored(self, request: RankRequest, masks: dict[int, Bools]) -> list[Ranked]:
        if (order := request.order) is None:
            return [self._trending(mask, request) for mask in masks.values()]
        parts = (order[mask[order]][: self._selection.length(request)] for mask in masks.values())
        return [Ranked(keys, np.full(len(keys), np.nan, np.float32), "history") for keys in parts]

    def _best_of_all(
        self, scorer: Scorer[Any], retrieval_scores: Floats, eligible: Bools, request: RankRequest
    ) -> Ints:
        exact, keys = scorer.score_all_is_exact, self._keys(scorer)
        size = self._selection.length(request) if exact else n_candidates(request)
        return top_k_indices(request.boosted_score(keys, retrieval_scores), keys, eligible, size)

    def _retrieve(
        self, scorer: Scorer[Any], query: Any, row: int, eligible: Bools, request: RankRequest
    ) -> Ints:
        groups = [eligible]
        if request.log_boost is not None:
            # Retrieval ignores boosts, so each sign gets its own candidates.
            groups = [
                eligible & compare(request.log_boost, 0)
                for compare in (np.less, np.equal, np.greater)
            ]
        return np.concatenate(
            [scorer.retrieve(query, row, self._by_index(group), request.k) for group in groups]
        )

    def _cut(self, scored: Ranked, eligible: Bools, request: RankRequest) -> Ranked:
        (keys, scores, source), length = scored, self._selection.length(request)
        best = top_k_indices(request.boosted_score(keys, scores), keys, eligible, length)
        keys, scores = keys[best], scores[best]
        if len(keys) < request.k + request.spare:  # there are no more, so unscored items follow
            rest = eligible.copy()
            rest[keys] = False
            keys = np.append(keys, self._trending(rest, request).items[: length - len(keys)])
            scores = np.append(scores, np.full(len(keys) - len(scores), np.nan, np.float32))
        return Ranked(keys, scores, source)

    def _trending(self, eligible: Bools, request: RankRequest) -> Ranked:
        """Unconfirmed items come last, however many events they have or are boosted by."""
        merit = trend = self.trend.scores() if request.merit is None else request.merit
        if request.log_boost is not None:
            merit = np.log1p(trend) + request.log_boost
        confirmed, length = self.confirmed(), self._selection.length(request)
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
        return in_order(scores, "trending")


def _is_confirmed(model: Model[Any] | None, live: LiveView, keys: Ints) -> Bools:
    """Now, or else in training, which also knew of the people before the window."""
    confirmed, index = live.activity.confirmed(keys), live.indices(keys)
    if model is not None:
        trained = index < live.n_trained
        confirmed[trained] |= model.confirmed.numpy()[index[trained]]
    return confirmed


def in_order(scores: Floats, source: Source) -> Ranked:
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
