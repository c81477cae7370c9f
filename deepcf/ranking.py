"""From scores to lists. Serving and evaluation both rank through this, so they cannot differ."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch

from deepcf.arrays import Bools, Floats, Ints
from deepcf.events import Role
from deepcf.histories import Clock, Histories
from deepcf.models.base import Model
from deepcf.seen import Seen

SHORTLIST, SHORTLIST_PER_K = 100, 3
# Rows times items scored at a time, which bounds memory on any catalogue.
CELLS_AT_ONCE = 1_000_000
# The model reads this many of a user's newest events. All of them count as seen.
LONGEST_HISTORY = 2_000
NO_ITEMS = np.zeros(0, dtype=np.int64)


@dataclass(frozen=True)
class Ask:
    """What one list may hold."""

    k: int
    allowed: Bools  # [items]
    seen: Seen = "exclude"
    excluded: Ints = field(default_factory=lambda: NO_ITEMS)
    bonus: Floats | None = None  # [items], added to the scores for ordering only

    def merit(self, keys: Ints, scores: Floats) -> Floats:
        return scores if self.bonus is None else scores + self.bonus[keys]


@dataclass(frozen=True)
class Ranked:
    """Best first. An item that the model cannot score has NaN."""

    items: Ints
    scores: Floats
    source: Literal["model", "trending"]


class Ranker:
    """Items here are the caller's keys, of which the model may know only some."""

    def __init__(self, model: Model[Any] | None, keys: Ints, trend: Callable[[], Floats]) -> None:
        """`keys` has the key of each of the model's items, and `trend` scores every key."""
        self.model, self.keys, self.trend = model, keys, trend
        # One slot more than needed: a larger key, or -1, falls on it and reads as unknown.
        self._index = np.full(keys.max(initial=-1) + 2, -1, dtype=np.int32)
        self._index[keys] = np.arange(len(keys))

    def index(self, keys: Ints) -> Ints:
        """The model's index of each key, or -1."""
        return self._index[np.minimum(keys, len(self._index) - 1)]

    @torch.inference_mode()
    def top(self, histories: Histories, asks: Sequence[Ask], clock: Clock) -> list[Ranked]:
        """For each history, the best min(k, eligible) items."""
        eligible = _Eligibility(histories, asks, clock)
        lists: dict[int, Ranked] = {}
        for model, rows, query in self._queries(histories):
            masks = [eligible(row) for row in rows]
            sizes = [asks[row].k for row in rows]
            if not model.survey_is_exact:
                sizes = [max(SHORTLIST, SHORTLIST_PER_K * size) for size in sizes]
            allowed = np.stack([mask[self.keys] for mask in masks])
            rough = model.survey(query).masked_fill_(torch.from_numpy(~allowed), -torch.inf)
            for at, row in enumerate(rows):
                if (bonus := asks[row].bonus) is not None:
                    rough[at] += torch.from_numpy(bonus[self.keys])
            candidates = rough.topk(min(max(sizes), model.n_items)).indices
            scores, keys = model.predict(query, candidates).numpy(), self.keys[candidates.numpy()]
            for at, (row, size) in enumerate(
                zip(rows, np.minimum(sizes, allowed.sum(1)), strict=True)
            ):
                lists[row] = self._cut(keys[at, :size], scores[at, :size], masks[at], asks[row])
        return [
            lists.get(row) or self._trending(eligible(row), ask) for row, ask in enumerate(asks)
        ]

    @torch.inference_mode()
    def rerank(self, histories: Histories, candidates: Sequence[Ints]) -> list[Ranked]:
        """Each history's candidates in order. `items` gives positions among those candidates."""
        lists: dict[int, Ranked] = {}
        width = max(map(len, candidates), default=0)
        for model, rows, query in self._queries(histories, width * 10):
            index = np.full((len(rows), width), -1, dtype=np.int64)
            for at, row in enumerate(rows):
                index[at, : len(candidates[row])] = self.index(candidates[row])
            scores = model.predict(query, torch.from_numpy(index.clip(0))).numpy()
            scores = np.where(index < 0, np.nan, scores)
            for at, row in enumerate(rows):
                lists[row] = _in_order(scores[at, : len(candidates[row])], "model")
        return [lists.get(row) or self._by_trend(keys) for row, keys in enumerate(candidates)]

    def _queries(
        self, histories: Histories, cells: int = 0
    ) -> Iterator[tuple[Model[Any], list[int], Any]]:
        if self.model is None:
            return
        known = histories.with_items(self.index(histories.events.item)).latest(LONGEST_HISTORY)
        rows = np.flatnonzero(self.model.knows(known))
        count = min(max(CELLS_AT_ONCE // max(self.model.n_items, cells), 1), 256)
        for start in range(0, len(rows), count):
            part = rows[start : start + count]
            batch = known if len(part) == len(known) else known.take(part)
            yield self.model, part.tolist(), self.model.encode(batch)

    def _cut(self, keys: Ints, scores: Floats, eligible: Bools, ask: Ask) -> Ranked:
        best = np.lexsort((keys, -ask.merit(keys, scores)))[: ask.k]
        keys, scores = keys[best], scores[best]
        if len(keys) < ask.k:  # the model has no more, so items that it does not know follow
            eligible[self.keys] = False
            keys = np.append(keys, self._trending(eligible, ask).items[: ask.k - len(keys)])
            scores = np.append(scores, np.full(len(keys) - len(scores), np.nan, np.float32))
        return Ranked(keys, scores, "model")

    def _trending(self, eligible: Bools, ask: Ask) -> Ranked:
        keys = np.flatnonzero(eligible)
        merit = ask.merit(keys, np.log1p(self.trend()[keys]))
        if len(keys) > ask.k:
            contenders = merit >= np.partition(merit, -ask.k)[-ask.k]
            keys, merit = keys[contenders], merit[contenders]
        keys = keys[np.argsort(-merit, kind="stable")[: ask.k]]
        return Ranked(keys, np.log1p(self.trend()[keys]), "trending")

    def _by_trend(self, keys: Ints) -> Ranked:
        scores = np.full(len(keys), np.nan, dtype=np.float32)
        known = (keys >= 0) & (keys < len(self.trend()))
        scores[known] = np.log1p(self.trend()[keys[known]])
        return _in_order(scores, "trending")


def _in_order(scores: Floats, source: Literal["model", "trending"]) -> Ranked:
    order = np.argsort(-scores, kind="stable")  # NaN sorts last
    return Ranked(order, scores[order], source)


class _Eligibility:
    def __init__(self, histories: Histories, asks: Sequence[Ask], clock: Clock) -> None:
        self.histories, self.asks, self.seen = histories, asks, histories.seen(clock)

    def __call__(self, row: int) -> Bools:
        ask, events = self.asks[row], self.histories.events
        span = slice(*self.histories.offsets[row : row + 2])
        items = events.item[span]
        if ask.seen == "only":
            had = items[events.role[span] == Role.CONSUMED]
            mask = np.zeros_like(ask.allowed)
            mask[had] = ask.allowed[had]
        else:
            mask = ask.allowed.copy()
        if ask.seen == "exclude":
            mask[items[self.seen[span]]] = False
        mask[items[events.role[span] == Role.DISLIKED]] = False
        mask[ask.excluded] = False
        return mask
