"""From scores to lists. Serving and evaluation both rank through this, so they cannot differ."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch

from deepcf.arrays import Bools, Floats, Ints
from deepcf.data.events import Role
from deepcf.data.histories import Clock, Histories
from deepcf.jit import compiled
from deepcf.models.base import Model
from deepcf.ranking.constraints import NO_ITEMS, Ask, Eligibility, Ranked
from deepcf.ranking.topk import OWN_KEYS, best_places

SHORTLIST, SHORTLIST_PER_K = 100, 3
# Rows times items scored at a time, which bounds memory on any catalogue.
CELLS_AT_ONCE = 1_000_000
ROWS_AT_ONCE, NOMINATING_ROWS = 48, 6  # more would no longer fit in the CPU's cache
# The model reads this many of a user's newest events. All of them count as seen.
LONGEST_HISTORY = 2_000


class Ranker:
    """Items here are the caller's keys, of which the model may know only some."""

    def __init__(self, model: Model[Any] | None, keys: Ints, trend: Callable[[], Floats]) -> None:
        """`keys` has the key of each of the model's items, and `trend` scores every key."""
        self.model, self.keys, self.trend = model, keys.astype(np.int32, copy=False), trend
        self._index = _inverse(self.keys)

    def index(self, keys: Ints) -> Ints:
        """The model's index of each key, or -1."""
        return self._index.take(np.minimum(keys, len(self._index) - 1))

    @torch.inference_mode()
    def top(self, histories: Histories, asks: Sequence[Ask], clock: Clock) -> list[Ranked]:
        """For each history, the best min(k, eligible) items."""
        eligible = Eligibility(histories, clock)
        lists: dict[int, Ranked] = {}
        for model, rows, query in self._queries(histories):
            rough = None if model.nominates else model.survey(query).numpy()
            asked = [asks[row] for row in rows]
            masks = list(map(eligible, rows, asked))
            scored = _sifted(partial(self._scored, model, query, rough, asked), asked, masks)
            lists.update(zip(rows, scored, strict=True))
        for row, ask in enumerate(asks):
            if row not in lists:
                (lists[row],) = _sifted(partial(self._unscored, ask), [ask], [eligible(row, ask)])
        return [lists[row] for row in range(len(asks))]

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
        known = histories.with_items(index).latest(LONGEST_HISTORY)
        (rows,) = self.model.knows(known).nonzero()
        count = min(max(CELLS_AT_ONCE // max(self.model.n_items, cells), 1), ROWS_AT_ONCE)
        count = NOMINATING_ROWS if self.model.nominates else count
        for start in range(0, len(rows), count):
            part = rows[start : start + count]
            batch = known if len(part) == len(known) else known.take(part)
            yield self.model, part.tolist(), self.model.encode(batch)

    def _scored(
        self,
        model: Model[Any],
        query: Any,
        rough: Floats | None,
        asks: list[Ask],
        masks: dict[int, Bools],
    ) -> list[Ranked]:
        """The lists of those of the query's rows that have a mask."""
        chosen = [NO_ITEMS] * len(asks)
        for at, mask in masks.items():
            chosen[at] = (
                self._nominees(model, query, at, mask, asks[at])
                if rough is None
                else self._shortlist(model, rough[at], mask, asks[at])
            )
        candidates = _stacked(chosen)
        scores = model.predict(query, torch.from_numpy(candidates)).numpy()
        keys = self.keys.take(candidates)
        return [
            self._cut(keys[at, : len(chosen[at])], scores[at, : len(chosen[at])], mask, asks[at])
            for at, mask in masks.items()
        ]

    def _unscored(self, ask: Ask, masks: dict[int, Bools]) -> list[Ranked]:
        return [self._trending(mask, ask) for mask in masks.values()]

    def _shortlist(self, model: Model[Any], rough: Floats, eligible: Bools, ask: Ask) -> Ints:
        size = _length(ask) if model.survey_is_exact else _shortlisted(ask)
        return best_places(ask.merit(self.keys, rough), self.keys, eligible, size)

    def _nominees(self, model: Model[Any], query: Any, row: int, eligible: Bools, ask: Ask) -> Ints:
        groups = [eligible]
        if ask.bonus is not None:  # the model knows no bonus, so each sign gets its own chance
            groups = [
                eligible & compare(ask.bonus, 0) for compare in (np.less, np.equal, np.greater)
            ]
        return np.concatenate(
            [
                model.nominate(query, row, _taken(group, self.keys, self._runs), ask.k)
                for group in groups
            ]
        )

    def _cut(self, keys: Ints, scores: Floats, eligible: Bools, ask: Ask) -> Ranked:
        best = best_places(ask.merit(keys, scores), keys, eligible, _length(ask))
        keys, scores = keys[best], scores[best]
        if len(keys) < ask.k:  # the model has no more, so items that it does not know follow
            rest = eligible.copy()
            rest[keys] = False
            keys = np.append(keys, self._trending(rest, ask).items[: _length(ask) - len(keys)])
            scores = np.append(scores, np.full(len(keys) - len(scores), np.nan, np.float32))
        return Ranked(keys, scores, "model")

    def _trending(self, eligible: Bools, ask: Ask) -> Ranked:
        trend = self.trend()
        merit = trend if ask.bonus is None else np.log(trend + 1) + ask.bonus
        keys = best_places(merit, OWN_KEYS, eligible, _length(ask)).astype(np.int32)
        return Ranked(keys, np.log1p(trend[keys]), "trending")

    def _by_trend(self, keys: Ints) -> Ranked:
        scores = np.full(len(keys), np.nan, dtype=np.float32)
        known = (keys >= 0) & (keys < len(self.trend()))
        scores[known] = np.log1p(self.trend()[keys[known]])
        return _in_order(scores, "trending")


def _sifted(
    rank: Callable[[dict[int, Bools]], list[Ranked]], asks: list[Ask], eligible: list[Bools]
) -> list[Ranked]:
    """Ranks, and ranks again for as long as any sieve asks for that."""
    masks, lists = dict(enumerate(eligible)), {}
    while masks:
        for at, ranked in zip(list(masks), rank(masks), strict=True):
            sieve = asks[at].sieve
            if isinstance(outcome := sieve(ranked) if sieve else ranked, Ranked):
                lists[at] = outcome
                del masks[at]
            else:
                masks[at][outcome] = False
    return [lists[at] for at in range(len(asks))]


def _shortlisted(ask: Ask) -> int:
    return max(SHORTLIST, SHORTLIST_PER_K * ask.k)


def _length(ask: Ask) -> int:
    return _shortlisted(ask) if ask.sieve else ask.k


def _in_order(scores: Floats, source: Literal["model", "trending"]) -> Ranked:
    order = np.argsort(-scores, kind="stable")  # NaN sorts last
    return Ranked(order, scores[order], source)


def _stacked(rows: Sequence[Ints]) -> Ints:
    """Padded with zeros, to one column at least."""
    stacked = np.zeros((len(rows), max(1, *map(len, rows))), dtype=np.int64)
    for at, row in enumerate(rows):
        stacked[at, : len(row)] = row
    return stacked


@compiled
def _inverse(keys: Ints) -> Ints:
    # One slot more than needed: a larger key, or -1, falls on it and reads as unknown.
    index = np.full((keys.max() if len(keys) else -1) + 2, -1, dtype=np.int32)
    for at, key in enumerate(keys):
        index[key] = at
    return index


@compiled
def _taken(mask: Bools, keys: Ints, runs: Ints) -> Bools:
    """mask[keys], copied a run at a time."""
    taken = np.empty(len(keys), dtype=np.bool_)
    for run in range(len(runs) - 1):
        source, target = mask[keys[runs[run]] :], taken[runs[run] : runs[run + 1]]
        for at in range(len(target)):
            target[at] = source[at]
    return taken
